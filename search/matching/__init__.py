"""Finding the very picture or object: visual words propose images, and geometry verifies them."""
