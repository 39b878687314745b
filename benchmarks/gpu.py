"""Checks and times the `paper` presets on a CUDA GPU, with no network and no data: `python -m benchmarks.gpu`."""

import argparse
import json
import math
import os
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.speed import measure
from benchmarks.workloads import Workload, paper_size
from zoo.cli.main import run
from zoo.layers.devices import fast_at_bf16, to_device
from zoo.models.loading import load_module
from zoo.training.csv_log import read_log

CPU, GPU = torch.device("cpu"), torch.device("cuda")
# Random weights leave near ties, which the last bits of another kernel's sums can turn.
LEAST_AGREEMENT = 0.75
_LOSS_TOLERANCES = {torch.float32: 2e-3, torch.bfloat16: 5e-2}


def train(workload: Workload, folder: Path, steps: int) -> dict[str, Any]:
    """Through the command itself, with its workers, checkpoints and validation."""
    flags = {f"model.{key}": value for key, value in workload.settings.items()}
    flags |= {f"data.{key}": value for key, value in workload.data.items()}
    flags |= {"model": workload.model, "preset": "paper", "run_dir": folder, "trainer.devices": 1}
    flags |= {"trainer.max_steps": steps, "trainer.limit_val_batches": 2, "trainer.log_every_n_steps": 1}
    torch.cuda.reset_peak_memory_stats()
    with redirect_stdout(sys.stderr):
        if run(["fit", *(f"--{key}={'null' if value is None else value}" for key, value in flags.items())]):
            raise SystemExit(f"`zoo fit` failed for {workload.model}")
    losses = [row["train/loss"] for row in read_log(folder / "metrics.csv") if "train/loss" in row]
    return {
        "loss": f"{losses[0]:.2f} to {losses[-1]:.2f}",
        "peak_gb": round(torch.cuda.max_memory_allocated() / 2**30, 1),
    }


def compare_with_cpu(workload: Workload, folder: Path) -> dict[str, Any]:
    """The trained model's loss and answers. The answers are compared in full precision."""
    model = load_module(folder)
    data, pipeline = workload.open_data(model), model.pipeline
    (training,), (evaluation,) = data.training, data.evaluation
    # One of SDNet's records is a whole conversation.
    count = 1 if workload.model == "sdnet" else 4
    features = [training.table.features(i) for i in range(count)]
    records = [training.table.record(i) for i in range(count)]
    inputs = training.preparation.featuriser.collate(records, features, np.random.default_rng(0))
    questions = evaluation.preparation.batch(evaluation.records()[:count])

    def outcome(device: torch.device, dtype: torch.dtype) -> tuple[float, list[str]]:
        pipeline.place(device, dtype)
        pipeline.weights_changed()
        with torch.no_grad(), pipeline.autocast():
            loss = model.losses(to_device(questions._replace(records=records, inputs=inputs), device))["loss"]
        return float(loss), [answer.text for answer in pipeline.answer(questions)]

    expected_loss, expected_answers = outcome(CPU, torch.float32)
    report: dict[str, Any] = {"agrees": True}
    for dtype in [torch.float32, *[torch.bfloat16] * fast_at_bf16(GPU)]:
        loss, answers = outcome(GPU, dtype)
        report[f"loss_gap_{str(dtype).removeprefix('torch.')}"] = float(f"{abs(loss - expected_loss):.1e}")
        report["agrees"] &= math.isclose(loss, expected_loss, rel_tol=_LOSS_TOLERANCES[dtype], abs_tol=1e-3)
        if dtype == torch.float32:
            same = sum(ours == theirs for ours, theirs in zip(answers, expected_answers, strict=True))
            report["same_answers"] = f"{same} of {len(answers)}"
            report["agrees"] &= same >= LEAST_AGREEMENT * len(answers)
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="tiny backbones and records: the times then mean nothing")
    parser.add_argument("--only", choices=["sae", "dpr", "eft", "sdnet"])
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("torch sees no CUDA GPU. On a CPU, use `python -m benchmarks.speed`")
    start, rows = time.perf_counter(), []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOO_CACHE"] = str(Path(scratch, "cache"))
        for workload in paper_size(Path(scratch), args.tiny):
            if args.only in (None, workload.model):
                folder = Path(scratch, "runs", workload.model)
                row = {"model": workload.model, **train(workload, folder, 2 if args.tiny else 8)}
                row |= compare_with_cpu(workload, folder)
                for timing in measure(workload, 1 if args.tiny else 3, None):
                    job = timing["job"]
                    row |= {f"{job}_ratio": timing["ratio"], f"{job}_per_second": timing["records_per_second"]}
                rows.append(row)
                line = "  ".join(f"{key} {value}" for key, value in row.items())
                print(line, file=sys.stderr if args.json else sys.stdout, flush=True)
    summary = {
        "gpu": torch.cuda.get_device_name(),
        "torch": torch.__version__,
        "seconds": round(time.perf_counter() - start),
    }
    print(
        json.dumps(summary | {"models": rows}, indent=1)
        if args.json
        else ", ".join(f"{k} {v}" for k, v in summary.items())
    )
    if wrong := [row["model"] for row in rows if not row["agrees"]]:
        raise SystemExit(f"The GPU disagrees with the CPU for {', '.join(wrong)}")


if __name__ == "__main__":
    main()
