"""Scores on resampled records. A metric's state is a sum over records, so each is scored only once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from zoo.datasets.base import DataSet

RESAMPLES = 1_000


def resampled_scores(
    dataset: DataSet, records: Sequence[Any], answers: Sequence[Any], resamples: int = RESAMPLES
) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """The scores, and each one's value on every resample. Runs on the same records get the same resamples."""
    metric, by_id = dataset.metric(), {answer.id: answer for answer in answers}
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
        # torchmetrics wraps the instance's `compute` to cache and copy each score, which is slower than scoring.
        samples.append(type(metric).compute(metric))
    return scores, {name: np.array([float(sample.get(name, np.nan)) for sample in samples]) for name in scores}


def paired_p_value(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Two-sided, from two systems' scores on the same resamples: twice the share in which the gap closes or turns."""
    # Sums taken in another order differ in their last bits, which is no gap.
    gaps = np.round(ours - theirs, 9)
    gaps = gaps[~np.isnan(gaps)]
    against = min((gaps <= 0).sum(), (gaps >= 0).sum())
    return float(min(1.0, 2 * (against + 1) / (len(gaps) + 1)))
