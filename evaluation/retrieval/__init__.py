"""Precision, recall and mAP of searches. Start at `evaluating.py`."""
