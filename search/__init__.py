"""Searching an index: candidates from Qdrant, ranked by exact distances."""

from .hits import Duplicate, Hit, Hits, Match, Matches
from .searcher import Searcher
from .texts import Text
from .vectors import Vector

__all__ = ["Duplicate", "Hit", "Hits", "Match", "Matches", "Searcher", "Text", "Vector"]
