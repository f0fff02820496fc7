"""Ways to reorder a query's nearest images. Each is one file, and one line in `table.py`."""
