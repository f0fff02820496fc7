"""Measuring retrieval and classification, and rerunning the papers' experiments."""

from .retrieval import evaluate
from .scores import Score, Scores

__all__ = ["Score", "Scores", "evaluate"]
