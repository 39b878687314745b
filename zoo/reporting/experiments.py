"""Finds finished runs, and groups those that differ only in their seed into the rows of tables."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np

from zoo import migrations, registry
from zoo.config import assemble
from zoo.config.changes import CHANGES, changes_from_preset
from zoo.config.parsing import FREE_ON_RESUME, leaves
from zoo.config.request import Request
from zoo.datasets.base import DataSet, Judged
from zoo.errors import UserError
from zoo.files import digest
from zoo.models.saved import read_manifest
from zoo.recipes.presets import Recipes
from zoo.recipes.yaml_files import read_yaml
from zoo.reporting.bootstrap import paired_p_value, resampled_scores
from zoo.training.csv_log import read_log
from zoo.training.results_file import TEST_FOLDER, VALIDATION, Stored, read_results

log = logging.getLogger("zoo")

ERRORS_SHOWN = 10
_NO_BEARING = ("seed_everything", "default_root_dir", *FREE_ON_RESUME)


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
    p_value: float | None
    """Against the first row of the table, where both were scored on the same records."""


@dataclass
class Experiment:
    """One row: the runs of one recipe, scored on one set of records."""

    settings: dict[str, Any]
    label: str
    data: str
    is_full_benchmark: bool
    records_key: str
    runs: list[Run] = field(default_factory=list)

    def resampled(self, name: str) -> np.ndarray | None:
        """The mean over runs, on each resample."""
        found = [run.resampled[name] for run in self.runs if name in run.resampled]
        return np.mean(found, 0) if len(found) == len(self.runs) else None


@dataclass
class Comparison:
    """One table: an architecture's experiments on one split of one data set."""

    architecture: str
    split: str
    source: str
    """Named only for one source of a mixture."""
    dataset: DataSet
    rows: list[Experiment] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.architecture}, {self.split} scores" + (f" on {self.source}" if self.source else "")

    def estimate(self, row: Experiment, name: str) -> Estimate | None:
        """The mean and sample deviation over runs, and the mean's 95% interval over records."""
        if (samples := row.resampled(name)) is None:
            return None
        scores, first = [run.scores[name] for run in row.runs], self.rows[0]
        baseline = first.resampled(name) if row is not first and row.records_key == first.records_key else None
        low, high = np.nanpercentile(samples, [2.5, 97.5])
        deviation = float(np.std(scores, ddof=1)) if len(scores) > 1 else None
        p_value = None if baseline is None else paired_p_value(samples, baseline)
        return Estimate(float(np.mean(scores)), deviation, float(low), float(high), p_value)

    def published(self, row: Experiment) -> dict[str, Any]:
        """The paper's `scores` for this variant, and the `split` that they are from."""
        ours = registry.MODELS.get(self.architecture)
        if ours is None or ours.benchmark != self.dataset.name:
            return {}
        figures = Recipes.of(self.architecture).notes("published")
        if ablation := "+".join(row.settings["ablation"]):
            return figures.get(ablation, {})
        return figures.get(row.settings["preset"], figures.get("paper", {}))


def comparisons_in(paths: Sequence[Path]) -> list[Comparison]:
    tables: dict[tuple[str, ...], Comparison] = {}
    rows: dict[str, Experiment] = {}
    for folder in {folder.resolve(): folder for path in paths for folder in _finished(path)}.values():
        config = migrations.config(read_yaml(folder / "config.yaml"), folder)
        settings = {key: value for key, value in leaves(config) if not key.endswith(_NO_BEARING)}
        card, label, curves = (
            read_manifest(folder / "model").card,
            _label(folder, config),
            read_log(folder / "metrics.csv"),
        )
        for split, source, stored in _results_in(folder, config):
            _, dataset, records, answers = stored.result
            place = (config["architecture"], split, source, dataset.name)
            table = tables.setdefault(place, Comparison(*place[:3], dataset))
            records_key = digest([[record.id, record.questions(), record.references()] for record in records])
            key = digest(place, settings, card["training_records"], records_key)
            if key not in rows:
                rows[key] = Experiment(settings, label, *_describe_data(card, stored), records_key)
                table.rows.append(rows[key])
            wrong = [item for item in dataset.judged(records, answers) if item.quality < 1]
            errors = sorted(wrong, key=lambda item: (item.quality, -item.answer.score))[:ERRORS_SHOWN]
            rows[key].runs.append(Run(folder, *resampled_scores(dataset, records, answers), curves, errors))
    if not tables:
        raise UserError("none of these is a finished run; give run folders, or a folder that holds them")
    for table in tables.values():
        table.rows.sort(key=lambda row: bool(row.settings["ablation"]))
        _tell_apart(table.rows)
    return sorted(tables.values(), key=lambda table: (table.architecture, table.split != "validation"))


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


def _results_in(folder: Path, config: dict[str, Any]) -> Iterator[tuple[str, str, Stored]]:
    """Each with its split, and with its source's name where the split has several."""
    tests = [item for path in sorted((folder / TEST_FOLDER).glob("*.json.gz")) for item in read_results(path, config)]
    for split, found in (("validation", read_results(folder / VALIDATION, config)), ("test", tests)):
        for item in found:
            if item.result.records:
                yield split, item.result.name if len(found) > 1 else "", item


def _describe_data(card: dict[str, Any], stored: Stored) -> tuple[str, bool]:
    """With whether it is the full benchmark: its official files, and nothing else, for training and for scoring."""
    trained = card["data"]
    if stored.is_official and card.get("official_training") and len(trained) == 1:
        return f"full {stored.result.dataset.name}", True
    sources = " + ".join(trained) + ("" if stored.label in trained else f", scored on {stored.label}")
    return (
        f"not the full benchmark: {sources}, {card['training_records']:,} / {len(stored.result.records):,} records",
        False,
    )


def _label(folder: Path, config: dict[str, Any]) -> str:
    """The preset, the ablations, the model that it started from, and every other change."""
    if (folder / CHANGES).exists():
        changes = json.loads((folder / CHANGES).read_bytes())
    else:
        try:
            changes = changes_from_preset(
                assemble.for_training(Request(configs=[folder / "config.yaml"]), announce=False)
            )
        except UserError:
            # The model that it started from may be gone.
            changes = {"changes": "not known"}
    start = [f"from {PurePath(config['init_from']).name}"] if config["init_from"] else []
    return ", ".join([str(config["preset"]), *config["ablation"], *start, *map(_as_flag, changes.items())])


def _as_flag(setting: tuple[str, Any]) -> str:
    key, value = setting
    return f"{key}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"


def _tell_apart(rows: Sequence[Experiment]) -> None:
    """Adds any further setting, such as the precision, in which rows with the same label and data differ."""
    namesakes = defaultdict(list)
    for row in rows:
        namesakes[row.label, row.data].append(row)
    for same in namesakes.values():
        differing = [key for key in same[0].settings if len({str(row.settings.get(key)) for row in same}) > 1]
        for row in same:
            row.label = ", ".join([row.label, *(_as_flag((key, row.settings.get(key))) for key in differing)])
