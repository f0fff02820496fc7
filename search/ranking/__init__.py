"""From a query's vectors to its nearest images. Start at `nearest.py`."""
