"""Small pieces that several networks use."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

NEVER = -1e4
"""The score of something that must not be chosen. It is finite, so a row with no choice gives no NaN."""


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


def longs(values: Sequence[int] | np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(values, dtype=np.int64))


class Ragged(NamedTuple):
    """Moves between a flat run of items and padded rows, without asking the device for a size."""

    real: Tensor
    """(rows, longest): false on padding."""
    slots: Tensor
    """Where each item lies in the flattened padded form."""

    @classmethod
    def of(cls, lengths: Sequence[int] | np.ndarray, step: int = 1) -> "Ragged":
        counts = np.asarray(lengths)
        real = np.arange(-(-max(1, counts.max()) // step) * step) < counts[:, None]
        return cls(torch.from_numpy(real), longs(np.flatnonzero(real)))

    def pad(self, flat: Tensor, fill: float = 0.0) -> Tensor:
        padded = flat.new_full((self.real.numel(), *flat.shape[1:]), fill)
        return padded.index_copy_(0, self.slots, flat).unflatten(0, self.real.shape)

    def flatten(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.slots)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Zero for an empty mask, and still part of the graph, as distributed training needs."""
    return (values * mask).sum() / mask.sum().clamp(min=1)


def group_means(rows: Tensor, groups: Tensor, count: int) -> Tensor:
    """The mean of the rows of each group, in full precision; zero for a group with none."""
    totals = rows.new_zeros(count, *rows.shape[1:], dtype=torch.float32).index_add_(0, groups, rows.float())
    sizes = totals.new_zeros(count).index_add_(0, groups, totals.new_ones(len(groups))).clamp(min=1)
    return totals / sizes.view(-1, *[1] * (rows.dim() - 1))


def group_softmax(scores: Tensor, groups: Tensor, count: int) -> Tensor:
    """The softmax of each score among those of its group."""
    highest = scores.new_full((count,), -torch.inf).scatter_reduce_(0, groups, scores.detach(), "amax")
    weights = (scores - highest.index_select(0, groups)).exp()
    return weights / weights.new_zeros(count).index_add_(0, groups, weights).index_select(0, groups)


def span_scores(start: Tensor, end: Tensor, longest: int) -> Tensor:
    """(batch, positions, longest): the score of the span from position i to i + j."""
    return start[:, :, None] + following(end, longest, NEVER)


def following(values: Tensor, count: int, fill: float) -> Tensor:
    """(batch, positions, count): each value and those after it."""
    return functional.pad(values, (0, count - 1), value=fill).unfold(1, count, 1)


def log_odds(probability: float) -> float:
    bounded = min(max(probability, 1e-4), 1 - 1e-4)
    return float(np.log(bounded / (1 - bounded)))
