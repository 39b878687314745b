"""Which records form each batch: a function of the seed and the epoch alone, so that a run can resume anywhere."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from torch.utils.data import Dataset, DistributedSampler

from zoo.data.cache import FeatureTable
from zoo.data.features import Batch, Featuriser


def global_seed() -> int:
    """What `seed_everything` was given, which all processes agree on. Lightning's own samplers use it too."""
    return int(os.environ.get("PL_GLOBAL_SEED", 0))


class Share(NamedTuple):
    """One source's part in the batches."""

    table: FeatureTable
    featuriser: Featuriser
    indices: np.ndarray
    drawn: int
    """How many records an epoch draws from `indices`."""


def plan_batches(
    order: np.ndarray, sizes: np.ndarray, batch_size: int, sort_window: int, rng: np.random.Generator | None
) -> list[list[int]]:
    """Batches of like-sized records. They are shuffled if there is an `rng`, and otherwise keep to `order`."""
    order = rng.permutation(order) if rng else order
    if sort_window:
        window = np.arange(len(order)) // (batch_size * sort_window)
        order = order[np.lexsort((sizes[order], window))]
    batches = [order[start : start + batch_size].tolist() for start in range(0, len(order), batch_size)]
    return [batches[i] for i in rng.permutation(len(batches))] if rng else batches


def draw(indices: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` of the indices, as evenly as can be: each as often as fits, and a random few once more."""
    rounds, rest = divmod(count, len(indices))
    return np.concatenate([np.tile(indices, rounds), rng.choice(indices, rest, replace=False)])


class Batches(Dataset[Batch]):
    """Item `epoch * len(self) + i` is batch i of that epoch. The length is a multiple of the number of processes.

    In training (`seed` given) the last round is filled with the epoch's first batches. In evaluation it is filled
    with empty ones, so that each record counts once and batches are the same for any number of processes.
    """

    def __init__(
        self, shares: Sequence[Share], batch_size: int, sort_window: int, seed: int | None, world_size: int = 1
    ) -> None:
        self.shares, self.batch_size, self.sort_window = shares, batch_size, sort_window
        self.seed, self.world_size = seed, world_size
        # Records are numbered on through the sources' tables.
        self._starts = np.cumsum([0, *(len(share.table) for share in shares)])
        self._sizes = np.concatenate([share.table.numbers("size") for share in shares])
        self._planned: tuple[int, list[list[int]]] | None = None

    def __len__(self) -> int:
        records = sum(share.drawn for share in self.shares)
        return -(-records // (self.batch_size * self.world_size)) * self.world_size

    def __iter__(self) -> Iterator[Batch]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, number: int) -> Batch:
        epoch, place = divmod(number, len(self))
        batches = self.plan(epoch)
        if self.seed is None and place >= len(batches):
            return Batch([], None)
        indices = batches[place % len(batches)]
        owners = (np.searchsorted(self._starts, indices, "right") - 1).tolist()
        rows = [
            (self.shares[owner].table, int(i - self._starts[owner])) for owner, i in zip(owners, indices, strict=True)
        ]
        records, features = [table.record(i) for table, i in rows], [table.features(i) for table, i in rows]
        rng = None if self.seed is None else np.random.default_rng((self.seed, epoch, place))
        return Batch(records, self.shares[owners[0]].featuriser.collate(records, features, rng))

    def plan(self, epoch: int) -> list[list[int]]:
        if self._planned is None or self._planned[0] != epoch:
            rng = None if self.seed is None else np.random.default_rng((self.seed, epoch))
            drawn = [
                start + draw(share.indices, share.drawn, np.random.default_rng((self.seed or 0, epoch, 0, source)))
                for source, (share, start) in enumerate(zip(self.shares, self._starts, strict=False), 1)
            ]
            self._planned = (
                epoch,
                plan_batches(np.concatenate(drawn), self._sizes, self.batch_size, self.sort_window, rng),
            )
        return self._planned[1]


class Position(NamedTuple):
    epoch: int = 0
    batch: int = 0
    """How many of that epoch's batches each process has taken."""


class EpochSampler(DistributedSampler[int]):
    """Deals an epoch's batches to the processes. As a `DistributedSampler`, Lightning sets its epoch and adds none."""

    def __init__(self, batches: Batches, rank: int, start: Position) -> None:
        super().__init__(batches, batches.world_size, rank, shuffle=False)
        # When a run resumes, Lightning starts reading before it sets the epoch.
        self.epoch, self.start = start.epoch, start

    def __iter__(self) -> Iterator[int]:
        done = self.start.batch if self.epoch == self.start.epoch else 0
        return iter([self.epoch * self.total_size + place for place in islice(super().__iter__(), done, None)])
