"""What is wrong with a collection: one check a file."""
