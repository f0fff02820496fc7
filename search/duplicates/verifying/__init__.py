"""Comparing two files on their pixels. Start at `comparison.py`."""
