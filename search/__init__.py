"""Searching an index: candidates from Qdrant, ranked by exact distances."""

from .hits import Hit, Hits
from .searcher import Searcher

__all__ = ["Hit", "Hits", "Searcher"]
