"""Measuring retrieval and classification, and rerunning the papers' experiments."""

from .classification import CrossValidation, Prediction, classify, cross_validate
from .papers import Reproduction, reproduce
from .retrieval import evaluate
from .scores import Score, Scores
from .task import NothingToEvaluateError

__all__ = [
    "CrossValidation",
    "NothingToEvaluateError",
    "Prediction",
    "Reproduction",
    "Score",
    "Scores",
    "classify",
    "cross_validate",
    "evaluate",
    "reproduce",
]
