"""Pieces shared by the official metrics."""

import re
import string
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torchmetrics import Metric

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")


def answer_words(text: str) -> list[str]:
    """The official normal form: lower case, without ASCII punctuation or articles."""
    return _ARTICLE.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()


class Overlap(NamedTuple):
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return harmonic_mean(self.precision, self.recall)


def harmonic_mean(first: float, second: float) -> float:
    return 2 * first * second / (first + second) if first + second else 0.0


def overlap(predicted: Sequence[object], gold: Sequence[object]) -> Overlap:
    shared = (Counter(predicted) & Counter(gold)).total()
    return Overlap(shared / len(predicted), shared / len(gold)) if shared else Overlap(0.0, 0.0)


class Averages(Metric):
    """Named means on a 0-100 scale. A name that received no value is left out of the result."""

    full_state_update = False
    sums: torch.Tensor
    counts: torch.Tensor

    def __init__(self, names: Sequence[str]) -> None:
        # Answers are gathered from all processes before they are scored.
        super().__init__(sync_on_compute=False)
        self.names = list(names)
        for state in ("sums", "counts"):
            self.add_state(state, torch.zeros(len(names), dtype=torch.float64), dist_reduce_fx="sum")

    def add(self, values: Mapping[str, float]) -> None:
        self.sums += self.sums.new_tensor([values.get(name, 0.0) for name in self.names])
        self.counts += self.counts.new_tensor([name in values for name in self.names])

    def compute(self) -> dict[str, torch.Tensor]:
        means = 100 * self.sums / self.counts
        return {name: means[i] for i, name in enumerate(self.names) if self.counts[i]}
