"""Descriptors of outline and form."""
