"""Labelling pictures, and measuring how well. Start at `classifying.py`."""
