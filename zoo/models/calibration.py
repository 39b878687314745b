"""Turns a model's raw signs of confidence into the expected quality of its answer."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from zoo.tasks.types import Answer

KEPT_QUALITY = 0.9
"""The threshold is the highest that still lets this share of the right answers through."""
_RIDGE, _NEWTON_STEPS, _BINS = 1.0, 25, 10


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2


class Calibration(BaseModel):
    """A logistic regression on an answer's signals."""

    weights: list[float]
    bias: float
    threshold: float = 0.0

    @classmethod
    def fit(cls, signals: np.ndarray, quality: np.ndarray) -> "Calibration":
        mean, spread = signals.mean(0), signals.std(0) + 1e-3
        x = np.column_stack([(signals - mean) / spread, np.ones(len(signals))])
        theta = np.zeros(x.shape[1])
        for _ in range(_NEWTON_STEPS):
            p = _sigmoid(x @ theta)
            curvature = x.T * (p * (1 - p)) @ x + _RIDGE * np.eye(len(theta))
            theta -= np.linalg.solve(curvature, x.T @ (p - quality) + _RIDGE * theta)
        scores = _sigmoid(x @ theta)
        order = np.argsort(scores)
        given_up = np.searchsorted(np.cumsum(quality[order]), (1 - KEPT_QUALITY) * quality.sum())
        weights = theta[:-1] / spread
        return cls(
            weights=weights.tolist(), bias=theta[-1] - weights @ mean, threshold=min(0.5, scores[order[given_up]])
        )

    def scores(self, signals: np.ndarray) -> np.ndarray:
        return _sigmoid(signals @ self.weights + self.bias)

    def apply(self, answers: Sequence[Answer]) -> None:
        for answer in answers:
            if len(answer.signals) == len(self.weights):
                answer.score = float(self.scores(np.array(answer.signals)))
                answer.answered &= answer.score >= self.threshold


def calibration_error(scores: np.ndarray, quality: np.ndarray) -> float:
    """The mean gap between score and quality, over ten equal-width bins weighted by size."""
    bins = np.minimum((scores * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, scores - quality)).sum() / len(scores))
