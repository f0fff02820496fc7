"""Qdrant's own engine in this process, with the care of its files, locks and graphs."""
