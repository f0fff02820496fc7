"""Measuring retrieval and classification, and rerunning the papers' experiments."""

from .classification.classifying import CrossValidation, Prediction, classify, cross_validate
from .papers import Reproduction, reproduce
from .retrieval.evaluating import evaluate
from .retrieval.results import Scores
from .retrieval.scores import Score
from .retrieval.task import NothingToEvaluateError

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
