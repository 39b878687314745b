"""Finds finished runs, and groups those that differ only in their seed."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zoo.errors import UserError
from zoo.files import digest
from zoo.models.saved import model_type, read_manifest
from zoo.tasks.base import Judged, Task
from zoo.training.config import FREE_ON_RESUME, leaves, read_yaml
from zoo.training.csv_log import read_log
from zoo.training.presets import notes
from zoo.training.report.bootstrap import resampled_scores
from zoo.training.validation_file import read_validation

log = logging.getLogger("zoo")

ERRORS_SHOWN = 10
_NO_BEARING = ("seed_everything", *FREE_ON_RESUME)


class Run(NamedTuple):
    folder: Path
    scores: dict[str, float]
    resampled: dict[str, np.ndarray]
    curves: list[dict[str, float]]
    errors: list[Judged]


class Estimate(NamedTuple):
    mean: float
    deviation: float | None
    low: float
    high: float


@dataclass
class Experiment:
    task: Task
    settings: dict[str, Any]
    training_records: int
    validation_records: int
    runs: list[Run] = field(default_factory=list)
    label: str = ""

    @property
    def architecture(self) -> str:
        return self.settings["architecture"]

    def estimate(self, name: str) -> Estimate | None:
        """The mean and sample deviation over runs, and the mean's 95% interval over validation records."""
        if not all(name in run.scores for run in self.runs):
            return None
        scores = [run.scores[name] for run in self.runs]
        low, high = np.nanpercentile(np.mean([run.resampled[name] for run in self.runs], 0), [2.5, 97.5])
        return Estimate(float(np.mean(scores)), float(np.std(scores, ddof=1)) if scores[1:] else None, low, high)

    def published(self) -> dict[str, Any]:
        """The paper's `scores` for this variant, and the `split` that they are from."""
        figures = notes(self.architecture, "published")
        if ablation := "+".join(self.settings["ablation"]):
            return figures.get(ablation, {})
        return figures.get(self.settings["preset"], figures.get("paper", {}))

    def is_full_benchmark(self) -> bool:
        return (self.training_records, self.validation_records) == self.task.benchmark.full_size

    def data(self) -> str:
        if self.is_full_benchmark():
            return f"full {self.task.benchmark.name}"
        source = Path(self.settings["data.source"]).name
        return f"not the full benchmark: {source}, {self.training_records:,} / {self.validation_records:,} records"


def experiments_in(paths: Sequence[Path]) -> list[Experiment]:
    groups: dict[str, Experiment] = {}
    for folder in {folder.resolve(): folder for path in paths for folder in _finished(path)}.values():
        settings = {
            key: value for key, value in leaves(read_yaml(folder / "config.yaml")) if not key.endswith(_NO_BEARING)
        }
        manifest = read_manifest(folder / "model")
        task = model_type(manifest.architecture).task
        records, answers = read_validation(folder, task)
        found = Experiment(task, settings, manifest.card["training_records"], len(records))
        key = digest(settings, found.training_records, [record.identity() for record in records])
        wrong = [item for item in task.judged(records, answers) if item.quality < 1]
        errors = sorted(wrong, key=lambda item: (item.quality, -item.answer.score))[:ERRORS_SHOWN]
        groups.setdefault(key, found).runs.append(
            Run(folder, *resampled_scores(task, records, answers), read_log(folder / "metrics.csv"), errors)
        )
    if not groups:
        raise UserError("none of these is a finished run; give run folders, or a folder that holds them")
    experiments = sorted(groups.values(), key=lambda item: (item.architecture, bool(item.settings["ablation"])))
    _label(experiments)
    return experiments


def _finished(path: Path, look_inside: bool = True) -> Iterator[Path]:
    if not path.exists():
        raise UserError(f"{path}: no such folder")
    if (path / "config.yaml").is_file():
        if (path / "metrics.json").is_file():
            yield path
        else:
            log.warning(f"{path} has not finished, and is left out")
    elif look_inside and path.is_dir():
        for child in sorted(path.glob("*/")):
            yield from _finished(child, look_inside=False)


def _label(experiments: Sequence[Experiment]) -> None:
    """The preset and the ablation, and any setting that tells otherwise equal names apart."""
    namesakes = defaultdict(list)
    for item in experiments:
        namesakes[item.architecture, ", ".join([str(item.settings["preset"]), *item.settings["ablation"]])].append(item)
    for (_, name), items in namesakes.items():
        differing = [key for key in items[0].settings if len({str(item.settings.get(key)) for item in items}) > 1]
        for item in items:
            item.label = ", ".join([name, *(f"{key}={item.settings.get(key)}" for key in differing)])
