"""Descriptors that depend on a codebook or a trained model."""
