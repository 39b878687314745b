"""Fits a recipe to the number of devices, and to the limits that a user sets on a run's length."""

import math
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, NamedTuple

LIMITS = ("max_epochs", "max_steps", "max_time", "limit_train_batches", "limit_val_batches", "fast_dev_run")
SHARED_DATA = ("source", "format", "docs", "dev", "rules", "weights", "caps", "workers")
"""The data settings that a stage takes from its run."""


class BatchSplit(NamedTuple):
    per_device: int
    accumulation: int
    devices: int

    @property
    def total(self) -> int:
        """The records behind one optimiser step: the batch size that a paper reports."""
        return self.per_device * self.accumulation * self.devices

    def __str__(self) -> str:
        return f"{self.total} ({self.per_device} a device x {self.accumulation} accumulated x {self.devices} devices)"


def split_batch(batch_size: int, accumulation: int, devices: int) -> BatchSplit:
    """Deals one device's batch to several, as near to the same total as can be, and in no more memory each."""
    share = max(1, round(batch_size * accumulation / devices))
    # Accumulation is given up first, since large steps keep a GPU busier.
    per_device = max(size for size in range(1, batch_size + 1) if share % size == 0)
    return BatchSplit(per_device, share // per_device, devices)


def tighter_limits(own: Mapping[str, Any], limits: Mapping[str, Any]) -> dict[str, Any]:
    """The `limits` on a run that also bind a stage with these Trainer arguments: they shorten it, never lengthen it."""
    return {key: value for key, value in limits.items() if _length(key, value) < _length(key, own.get(key))}


def _length(key: str, value: Any) -> float:
    """How much training a limit allows, in its own unit."""
    if value is None or value is False or value == -1:
        return math.inf
    if key == "max_time":
        if isinstance(value, str):
            value = dict(zip(("days", "hours", "minutes", "seconds"), map(int, value.split(":")), strict=False))
        return (timedelta(**value) if isinstance(value, dict) else value).total_seconds()
    return value
