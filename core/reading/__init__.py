"""Where an image is, and getting its bytes: files, URLs, archives and rows of tables."""
