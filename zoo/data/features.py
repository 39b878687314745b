"""The contract between a model and the DataModule."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from zoo.retrieval.step import RetrievalStep
from zoo.tasks.base import TaskRecord

Features = dict[str, np.ndarray]
"""Flat arrays by name. `size` is the record's cost, and `unusable` counts its labels that give no training signal."""


class Batch(NamedTuple):
    records: list[Any]
    inputs: Any


class Opaque[T]:
    """Carries a value in a batch without its contents being searched for tensors."""

    def __init__(self, value: T) -> None:
        self.value = value


class Featuriser[R: TaskRecord](ABC):
    """Owned by the model, so that a tokenizer cannot disagree with its weights."""

    unusable_reason = "give no training signal"

    @abstractmethod
    def key(self) -> Any:
        """Every setting that `prepare` depends on, as JSON."""

    @abstractmethod
    def prepare(self, records: Sequence[R], training: bool) -> list[Features]:
        """The work that is done once per record and cached."""

    @abstractmethod
    def collate(self, records: Sequence[R], features: Sequence[Features], rng: np.random.Generator | None) -> Any:
        """The network's inputs. `rng` is given in training only, and is its sole source of randomness."""


class Preparation(NamedTuple):
    """Everything between a record and a batch: retrieval, then features."""

    retrieval: RetrievalStep
    featuriser: Featuriser

    def batch(self, records: Sequence[Any], rng: np.random.Generator | None = None) -> Batch:
        """Without the cache."""
        training = rng is not None
        records = self.retrieval(records, training)
        features = self.featuriser.prepare(records, training)
        return Batch(list(records), self.featuriser.collate(records, features, rng))


def ints(*values: Any) -> np.ndarray:
    """Numbers, lists and arrays as one flat feature."""
    return np.concatenate([np.empty(0, np.int32), *(np.asarray(value, np.int32).ravel() for value in values)])


def unflatten(values: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    return np.split(values, np.cumsum(lengths))[:-1]
