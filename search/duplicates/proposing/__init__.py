"""Finding the pairs that may be copies, from the index alone. Start at `candidates.py`."""
