"""Which records form each batch: a function of the seed and the epoch alone, so that a run can resume anywhere."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch.utils.data import Dataset, Sampler

from zoo.data.cache import FeatureFile
from zoo.data.features import Batch, Featuriser


class Ticket(NamedTuple):
    indices: list[int]
    seed: tuple[int, ...] | None


class BatchPlan(Sampler[Ticket]):
    """Batches of like-sized records, dealt to processes so that all take the same number of steps.

    In training (`seed` given) the last round is filled with the epoch's first batches. In evaluation it is filled
    with empty ones, so that each record counts once and batches are the same for any number of processes.
    """

    def __init__(
        self,
        indices: np.ndarray,
        sizes: np.ndarray,
        batch_size: int,
        sort_window: int,
        seed: int | None = None,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        self.indices, self.sizes, self.batch_size, self.sort_window = indices, sizes, batch_size, sort_window
        self.seed, self.rank, self.world_size = seed, rank, world_size
        self.epoch = self.position = 0

    def __len__(self) -> int:
        return -(-len(self.indices) // (self.batch_size * self.world_size))

    def __iter__(self) -> Iterator[Ticket]:
        batches = self._batches()
        rounds = range(self.position * self.world_size + self.rank, len(self) * self.world_size, self.world_size)
        if self.seed is None:
            return iter([Ticket(batches[i] if i < len(batches) else [], None) for i in rounds])
        return iter([Ticket(batches[i % len(batches)], (self.seed, self.epoch, i)) for i in rounds])

    def _batches(self) -> list[list[int]]:
        rng = None if self.seed is None else np.random.default_rng((self.seed, self.epoch))
        order = rng.permutation(self.indices) if rng else self.indices
        window = np.arange(len(order)) // (self.batch_size * self.sort_window)
        order = order[np.lexsort((self.sizes[order], window))]
        batches = [order[start : start + self.batch_size].tolist() for start in range(0, len(order), self.batch_size)]
        return [batches[i] for i in rng.permutation(len(batches))] if rng else batches


class Batches(Dataset[Batch]):
    def __init__(self, file: FeatureFile, featuriser: Featuriser) -> None:
        self.file, self.featuriser = file, featuriser

    def __getitem__(self, ticket: Ticket) -> Batch:
        if not ticket.indices:
            return Batch([], None)
        records = [self.file.record(i) for i in ticket.indices]
        features = [self.file.features(i) for i in ticket.indices]
        rng = None if ticket.seed is None else np.random.default_rng(ticket.seed)
        return Batch(records, self.featuriser.collate(records, features, rng))
