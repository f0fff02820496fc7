"""Descriptors of colour."""
