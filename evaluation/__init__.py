"""Measuring retrieval and classification, and rerunning the papers' experiments."""

from .classification import classify, cross_validate
from .papers import reproduce
from .retrieval import evaluate
from .scores import Score, Scores
from .task import NothingToEvaluateError

__all__ = [
    "NothingToEvaluateError",
    "Score",
    "Scores",
    "classify",
    "cross_validate",
    "evaluate",
    "reproduce",
]
