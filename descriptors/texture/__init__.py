"""Descriptors of local intensity structure."""
