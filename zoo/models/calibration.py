"""Turns a model's raw signs of confidence into the expected quality of its answer."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel

from zoo.tasks.types import Answer

KEPT_QUALITY = 0.9
"""The threshold is the highest that still lets this share of the right answers through."""
_RIDGE, _NEWTON_STEPS, _BINS = 1.0, 25, 10
_TINY = 1e-12

Signals = Sequence[Mapping[str, float]]


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2


def _logistic_regression(x: np.ndarray, quality: np.ndarray, offset: np.ndarray | float = 0.0) -> np.ndarray:
    theta = np.zeros(x.shape[1])
    for _ in range(_NEWTON_STEPS):
        p = _sigmoid(x @ theta + offset)
        curvature = x.T * (p * (1 - p)) @ x + _RIDGE * np.eye(len(theta))
        # A full step can overshoot where the offset has made the curvature tiny.
        theta -= np.clip(np.linalg.solve(curvature, x.T @ (p - quality) + _RIDGE * theta), -1, 1)
    return theta


class Calibration(BaseModel):
    """A logistic regression on an answer's signals, by name."""

    weights: dict[str, float]
    bias: float
    threshold: float = 0.0

    @classmethod
    def fit(cls, signals: Signals, quality: np.ndarray) -> "Calibration":
        names = list(signals[0])
        values = np.array([[row[name] for name in names] for row in signals], float)
        mean, spread = values.mean(0), values.std(0) + 1e-3
        theta = _logistic_regression(np.column_stack([(values - mean) / spread, np.ones(len(values))]), quality)
        weights = theta[:-1] / spread
        fitted = cls(weights=dict(zip(names, weights.tolist(), strict=True)), bias=theta[-1] - weights @ mean)
        return fitted._with_threshold(signals, quality)

    def shifted(self, signals: Signals, quality: np.ndarray) -> "Calibration":
        """For answers too few to fit the weights again: only the bias and the threshold follow them."""
        (shift,) = _logistic_regression(np.ones((len(signals), 1)), quality, self._logits(signals))
        return self.model_copy(update={"bias": self.bias + float(shift)})._with_threshold(signals, quality)

    def _with_threshold(self, signals: Signals, quality: np.ndarray) -> "Calibration":
        if not quality.any():
            return self
        scores = self.scores(signals)
        order = np.argsort(scores)
        given_up = np.searchsorted(np.cumsum(quality[order]), (1 - KEPT_QUALITY) * quality.sum())
        # A hair lower, so that rounding cannot decline the very answer that set it.
        return self.model_copy(update={"threshold": min(0.5, float(scores[order[given_up]]) - 1e-6)})

    def _logits(self, signals: Signals) -> np.ndarray:
        return (
            np.array([sum(weight * row[name] for name, weight in self.weights.items()) for row in signals]) + self.bias
        )

    def scores(self, signals: Signals) -> np.ndarray:
        return _sigmoid(self._logits(signals))

    def rescore(self, answer: Answer) -> None:
        score = float(self.scores([answer.signals])[0])
        for item in answer.alternatives:
            item.score *= score / max(answer.score, _TINY)
        answer.score = score


def judge(answers: Sequence[Answer], calibration: Calibration | None, threshold: float | None) -> None:
    """Gives each answer its final score, and declines those below `threshold`: by default the calibration's own."""
    for answer in answers:
        least = threshold or 0.0
        if calibration and calibration.weights.keys() <= answer.signals.keys():
            calibration.rescore(answer)
            least = calibration.threshold if threshold is None else threshold
        was_given = answer.answered or answer.scored_too_low
        answer.scored_too_low = was_given and answer.score < least
        answer.answered = was_given and not answer.scored_too_low


def calibration_error(scores: np.ndarray, quality: np.ndarray) -> float:
    """The mean gap between score and quality, over ten equal-width bins weighted by size."""
    bins = np.minimum((scores * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, scores - quality)).sum() / len(scores))
