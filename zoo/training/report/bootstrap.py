"""Scores on resampled validation records. A metric's state is a sum over records, so each is scored only once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from zoo.tasks.base import Task

RESAMPLES = 1_000


def resampled_scores(
    task: Task, records: Sequence[Any], answers: Sequence[Any], resamples: int = RESAMPLES
) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """The scores, and each one's value on every resample. Runs on the same records get the same resamples."""
    metric, by_id = task.metric(), {answer.id: answer for answer in answers}
    metric.compute_with_cache = False
    totals: dict[str, list[Any]] = {name: [state.clone()] for name, state in metric.metric_state.items()}  # type: ignore[union-attr]
    for record in records:
        metric.update(record, by_id)
        for name, running in totals.items():
            running.append(getattr(metric, name).clone())
    scores = {name: float(value) for name, value in metric.compute().items()}

    shares = {name: torch.stack(running).diff(dim=0).double() for name, running in totals.items()}
    rng, samples = np.random.default_rng(0), []
    for _ in range(resamples):
        counts = np.bincount(rng.integers(len(records), size=len(records)), minlength=len(records))
        for name, share in shares.items():
            setattr(metric, name, torch.tensordot(torch.from_numpy(counts).double(), share, 1))
        samples.append(metric.compute())
    return scores, {name: np.array([float(sample.get(name, np.nan)) for sample in samples]) for name in scores}
