"""Turns `--data` (a benchmark, `demo`, a folder or a file) into files."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from zoo import registry
from zoo.downloads import Download, fetch
from zoo.errors import UserError
from zoo.files import cache_folder
from zoo.tasks.base import Task
from zoo.tasks.reading import read_records
from zoo.tasks.types import Collection, Record

DEMO = "demo"
_DEMO_FOLDER = Path(__file__).parents[1] / DEMO
_SPLIT_WORDS = {"train": {"train", "training"}, "dev": {"dev", "val", "valid", "validation"}, "test": {"test"}}
_EXTENSIONS = {".json", ".jsonl", ".ndjson", ".parquet"}
_HOLD_EVERY, _HOLD_AT_MOST = 10, 1_000


@dataclass(frozen=True)
class Split:
    """Files, or the `held` tenth or the `rest` of them when no validation file was given."""

    files: tuple[Path, ...]
    part: Literal["all", "held", "rest"] = "all"

    def records(self, task: Task, collection: Collection, labelled: bool, training: bool = False) -> Iterator[Record]:
        records = read_records(task, self.files, labelled, lambda record: task.check(record, collection, training))
        count = 0
        for count, record in enumerate(records, 1):
            held = count % _HOLD_EVERY == 2 and count < _HOLD_EVERY * _HOLD_AT_MOST
            if self.part == "all" or held == (self.part == "held"):
                yield record
        if self.part != "all" and count < 2:
            raise UserError(f"{self.files[0]}: one record is too few to train and validate on; give --data.dev")


def is_named(source: str) -> bool:
    return source.lower() in (DEMO, *registry.BENCHMARKS)


class Source:
    def __init__(self, task: Task, source: str) -> None:
        self.benchmark, name = task.benchmark, source.lower()
        self.downloads = name == self.benchmark.name
        if name == DEMO:
            self.path = _DEMO_FOLDER / self.benchmark.name
        elif self.downloads:
            self.path = Path(os.environ.get("ZOO_DATA") or cache_folder("data")).expanduser().absolute() / name
        elif name in registry.BENCHMARKS:
            raise UserError(f"{name} is for --model {registry.model_for(name)}; this model reads {self.benchmark.name}")
        else:
            self.path = Path(source).expanduser()
            if not self.path.exists():
                raise UserError(f"--data {source}: no such file or folder; or use {self.benchmark.name} or {DEMO}")

    def split(self, name: str) -> Split:
        """A file given directly stands for whichever split is asked for."""
        if files := self._find(name):
            return Split(files)
        if self.downloads:
            raise UserError(f"{self.benchmark.name} has no labelled {name} split; use `zoo validate` or give a file")
        raise UserError(f"{self.path}: no JSON, JSON Lines or parquet file with '{name}' in its name")

    def training_splits(self, dev: str | None) -> tuple[Split, Split]:
        train = self.split("train")
        if dev:
            return train, Split((Path(dev),))
        if self.path.is_dir() and (files := self._find("dev")):
            return train, Split(files)
        return Split(train.files, "rest"), Split(train.files, "held")

    def collection_file(self) -> Path | None:
        """The benchmark's collection, if the task has one and it lies beside the data."""
        if (download := self.benchmark.collection) is None:
            return None
        if self.downloads:
            return self._fetch(download)
        beside = (self.path.parent if self.path.is_file() else self.path) / download.name
        return beside if beside.exists() else None

    def _find(self, split: str) -> tuple[Path, ...]:
        if self.path.is_file():
            return (self.path,)
        if (original := self.benchmark.originals.get(split)) and (self.path / original).exists():
            return (self.path / original,)
        if self.downloads:
            return tuple(map(self._fetch, self.benchmark.splits.get(split, [])))
        return tuple(
            path
            for path in sorted(self.path.iterdir())
            if path.suffix.lower() in _EXTENSIONS
            and not path.name.startswith(".")
            and _SPLIT_WORDS[split] & set(re.findall("[a-z]+", path.stem.lower()))
        )

    def _fetch(self, download: Download) -> Path:
        try:
            return fetch(download, self.path)
        except OSError as error:
            wanted = [file for files in self.benchmark.splits.values() for file in files]
            names = ", ".join(file.name for file in (*wanted, self.benchmark.collection) if file)
            if self.benchmark.originals:
                names += f" (or {' and '.join(self.benchmark.originals.values())})"
            raise UserError(
                f"could not download {download.url} ({error}). Put {names} in {self.path}, "
                f"or point ZOO_DATA at a folder that holds {self.benchmark.name}/. `--data {DEMO}` needs no download"
            ) from error
