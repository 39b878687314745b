"""Times each model against a plain `transformers` implementation: `python -m benchmarks.speed [--quick] [--json]`."""

import argparse
import json
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.plain import plain_copy
from benchmarks.workloads import BASE, SMALL, Workload, paper_size
from zoo.data.features import Batch
from zoo.data.module import DataModule
from zoo.layers.devices import default_device, fast_at_bf16, to_device
from zoo.layers.parallel import serially
from zoo.models.module import ZooModule
from zoo.models.sdnet.module import SDNet
from zoo.models.sdnet.state_cache import StateCache

DEVICE = default_device()
DTYPE = torch.bfloat16 if fast_at_bf16(DEVICE) else torch.float32


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def matrix_peak() -> float:
    size = 8192 if DEVICE.type == "cuda" else 2048
    matrix = torch.randn(size, size, device=DEVICE).to(DTYPE)
    return 2 * size**3 / min(seconds(lambda: matrix @ matrix) for _ in range(8))


class Side:
    """One implementation, doing the two jobs."""

    def __init__(self, model: ZooModule, data: DataModule) -> None:
        self.model, self.pipeline = model, model.pipeline
        (self.training,), (self.evaluation,) = data.training, data.evaluation
        # The full cost of a step is paid, but the weights stay equal on both sides.
        self.optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=0.0, fused=True)

    def training_batch(self, indices: Sequence[int]) -> Batch:
        file = self.training.table
        records, features = [file.record(i) for i in indices], [file.features(i) for i in indices]
        inputs = self.training.preparation.featuriser.collate(records, features, np.random.default_rng(indices))
        return to_device(Batch(records, inputs), DEVICE)

    def loss(self, indices: Sequence[int]) -> torch.Tensor:
        with self.pipeline.autocast():
            return self.model.losses(self.training_batch(indices))["loss"]

    def train(self, batches: Sequence[Sequence[int]]) -> None:
        self.model.train()
        for indices in batches:
            self.loss(indices).backward()
            self.optimizer.step()
            self.optimizer.zero_grad()

    def predict(self, batches: Sequence[Sequence[int]]) -> list[str]:
        self.model.eval()
        # A story that an earlier round read must not be remembered.
        self.pipeline.weights_changed()
        groups = ([self.evaluation.table.record(i) for i in indices] for indices in batches)
        prepared = map(self.evaluation.preparation.batch, groups)
        return [answer.text for batch in prepared for answer in self.pipeline.answer(batch)]


def check_agreement(ours: Side, plain: Side) -> None:
    """In full precision, where rounding cannot turn a near tie."""
    for side in (ours, plain):
        side.pipeline.place(DEVICE, torch.float32)
    answers = [side.predict([[0, 1]]) for side in (ours, plain)]
    with torch.no_grad():
        losses = [float(side.loss([0, 1])) for side in (ours, plain)]
    if answers[0] != answers[1] or not math.isclose(*losses, rel_tol=1e-3):
        raise SystemExit(f"The two sides disagree: losses {losses}, answers {answers}")
    for side in (ours, plain):
        side.pipeline.place(DEVICE, DTYPE)


def training_seconds(side: Side, batches: Sequence[Sequence[int]], epochs: int) -> float:
    """Per epoch. With a cache of encoder states, the epoch that fills it is shared among the preset's epochs."""
    model = side.model
    if not (isinstance(model, SDNet) and model.network.encoding.cache):
        return seconds(partial(side.train, batches))
    first, later = (seconds(partial(side.train, batches)) for _ in range(2))
    return (first + later * (epochs - 1)) / epochs


def measure(workload: Workload, rounds: int, peak: float | None) -> Iterator[dict[str, Any]]:
    torch.manual_seed(0)
    model = workload.build()
    model.pipeline.place(DEVICE, DTYPE)
    data, rng = workload.open_data(model), np.random.default_rng(0)
    ours = Side(model, data)
    ours.optimizer.param_groups[0]["lr"] = model.settings.lr
    ours.train(rng.integers(len(ours.training.table), size=(workload.warm_steps, data.settings.batch_size)).tolist())
    ours.optimizer.param_groups[0]["lr"] = 0.0
    plain = Side(plain_copy(model), data)
    check_agreement(ours, plain)
    if isinstance(model, SDNet) and model.caches_states():
        model.network.encoding.cache = StateCache("benchmark", 10, needed=0)
    epochs = model.recipe["trainer"]["max_epochs"]

    for job, file, size in (
        ("train", ours.training.table, data.settings.batch_size),
        ("predict", ours.evaluation.table, data.settings.eval_batch_size),
    ):
        # SDNet's training stories here are shorter than real ones, and a round should hold like work.
        count = workload.batches * (3 if job == "train" and isinstance(model, SDNet) else 1)
        order = (
            np.resize(rng.permutation(len(file)), (rounds + 1) * count * size).reshape(rounds + 1, count, size).tolist()
        )
        if job == "predict" and isinstance(model, SDNet):
            model.network.encoding.cache = None

        def timed(side: Side, batches: Sequence[Sequence[int]], job: str = job) -> float:
            return (
                training_seconds(side, batches, epochs) if job == "train" else seconds(partial(side.predict, batches))
            )

        # The first full batch pays for memory that later ones reuse.
        for side in (ours, plain):
            timed(side, order[0][:1] if job == "train" else [order[0][0][:2]])
        times = [(timed(ours, batches), timed(plain, batches)) for batches in order[1:]]
        row = {
            "model": workload.model,
            "size": workload.size,
            "job": job,
            "ratio": round(median(theirs / mine for mine, theirs in times), 2),
            "records_per_second": round(count * size / median(mine for mine, _ in times), 2),
        }
        if peak:
            row |= _apart(ours, partial(getattr(ours, job), order[1]), peak)
        yield row


def _apart(ours: Side, work: Callable[[], object], peak: float) -> dict[str, float]:
    """Figures that are no part of the ratio. They are taken with no cache of encoder states."""
    if isinstance(ours.model, SDNet):
        ours.model.network.encoding.cache = None
    # The counter sees only this thread, and in inference mode it would bypass autocast.
    with serially(), patch("torch.inference_mode", torch.no_grad), FlopCounterMode(display=False) as counter:
        work()
    fast = seconds(work)
    ours.pipeline.place(DEVICE, torch.float32)
    slow = seconds(work)
    ours.pipeline.place(DEVICE, DTYPE)
    return {"share_of_peak": round(counter.get_total_flops() / fast / peak, 2), "bf16_gain": round(slow / fast, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the six ratios of the small presets")
    parser.add_argument("--paper", action="store_true", help="the paper presets on random weights and records")
    parser.add_argument("--only", help="one model, or one size")
    parser.add_argument("--rounds", type=int, default=3, help="alternating rounds, of which the median counts")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOO_CACHE"] = scratch
        workloads = paper_size(Path(scratch)) if args.paper else SMALL if args.quick else SMALL + BASE
        for workload in workloads:
            if args.only in (None, workload.model, workload.size.split(",")[0]):
                wants_peak = not args.quick and workload not in BASE
                for row in measure(workload, args.rounds, matrix_peak() if wants_peak else None):
                    print(
                        "  ".join(f"{key} {value}" for key, value in row.items()),
                        file=sys.stderr if args.json else sys.stdout,
                        flush=True,
                    )
                    rows.append(row)
    if args.json:
        print(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
