"""Turns one `--data` (a data set, `demo`, a YAML description, a folder or a file) into files and their data set."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from zoo import registry
from zoo.datasets.base import DataSet
from zoo.datasets.reading import detect
from zoo.downloads import Download, fetch, sha256_of
from zoo.errors import UserError, first_problem
from zoo.files import cache_folder
from zoo.recipes.yaml_files import is_yaml, read_yaml
from zoo.rows import SUFFIXES
from zoo.tasks.base import Task

DEMO = "demo"
_DEMO_FOLDER = Path(__file__).parents[1] / DEMO
_SPLIT_WORDS = {"train": {"train", "training"}, "dev": {"dev", "val", "valid", "validation"}, "test": {"test"}}
# Public data in layouts that we read, which is credited when it is found by its name under $ZOO_DATA.
_CREDITS = {
    DEMO: "model-written demo records, MIT",
    "condaqa": "CondaQA (Ravichander et al. 2022), Apache 2.0",
    "covid_qa": "COVID-QA (Möller et al. 2020), Apache 2.0",
    "doc2dial": "doc2dial (Feng et al. 2020), CC BY 3.0",
    "hotpotqa_extra": "HotpotQA (Yang et al. 2018), CC BY-SA 4.0",
    "natural_questions": "Natural Questions (Kwiatkowski et al. 2019), CC BY-SA 3.0",
}


class Description(BaseModel):
    """A data set defined in a YAML file. Its paths are relative to that file."""

    model_config = ConfigDict(extra="forbid")

    name: str | None = None
    credit: str = ""
    format: str | None = None
    docs: str | list[str] = []
    """Files and folders to answer from, where the records are bare questions."""
    train: str | list[str] = []
    dev: str | list[str] = []
    test: str | list[str] = []


@dataclass(frozen=True)
class Split:
    """Files, or the `held` share or the `rest` of them when no validation file was given."""

    source: "Source"
    files: tuple[Path, ...]
    part: Literal["all", "held", "rest"] = "all"

    @cached_property
    def detected(self) -> DataSet | None:
        """None for the plain form."""
        return self.source.declared or detect(self.files[0], needs_text=not self.source.task.uses_collection)

    @cached_property
    def dataset(self) -> DataSet:
        """What reads and scores the files."""
        task = self.source.task
        dataset = self.detected or registry.dataset(task.benchmark)
        if dataset.task and dataset.task.uses_collection != task.uses_collection:
            models = [name for name, model in registry.MODELS.items() if _can_read(model.benchmark, dataset)]
            raise UserError(f"{self.source.given}: this is {dataset.name} data, for --model {' or '.join(models)}")
        return (dataset.with_companion(self.companion) if self.companion else dataset).for_task(task)

    @property
    def companion(self) -> Path | None:
        name = self.detected.companion if self.detected else ""
        return path if name and (path := self.files[0].with_name(name)).exists() else None

    def is_official(self, split: str) -> bool:
        """Whether these are the data set's own files for the split, all of them, by checksum."""
        if self.detected is None or self.part != "all":
            return False
        known = [
            {file.sha256 for file in group.get(split, [])}
            for group in (self.detected.downloads, self.detected.originals)
        ]
        return any(known) and set(map(sha256_of, self.files)) in known


def _can_read(benchmark: str, dataset: DataSet) -> bool:
    own = registry.dataset(benchmark).task
    return own is not None and dataset.task is not None and own.uses_collection == dataset.task.uses_collection


def credit_of(name: str) -> str:
    """The authors and licence of a source that we know by name."""
    return registry.dataset(name).credit if name in registry.DATASETS else _CREDITS.get(name, "")


def data_root() -> Path:
    return Path(os.environ.get("ZOO_DATA") or cache_folder("data")).expanduser().absolute()


def is_named(source: str) -> bool:
    """Whether a source is a name, and not a path: `demo`, a data set, its class, or a folder under $ZOO_DATA."""
    if source.lower() in (DEMO, *registry.DATASETS) or registry.is_class_path(source):
        return True
    if os.path.exists(os.path.expanduser(source)) or not re.fullmatch(r"[\w-]+", source):
        return False
    return source.lower() in registry.dataset_names() or (data_root() / source.lower()).is_dir()


class Source:
    def __init__(self, task: Task, given: str, layout: str | None = None) -> None:
        """`layout` names the data set that reads the files, where the source itself does not."""
        self.task, self.given = task, given
        self.declared: DataSet | None = None
        self.docs: list[Path] = []
        self._named: DataSet | None = None
        self._listed: dict[str, tuple[Path, ...]] | None = None
        if is_named(given):
            self._open_named(given)
        else:
            self.path = Path(given).expanduser()
            if not self.path.exists():
                raise UserError(f"--data {given}: no such file or folder; or use {task.benchmark} or {DEMO}")
            self.name = self.path.resolve().stem if self.path.is_file() else self.path.resolve().name
            # A card may be published, so it names no folder.
            self.label, self.credit = self.path.resolve().name, ""
            if is_yaml(given):
                self._open_description()
            self.declared = self.declared or (registry.dataset(layout) if layout else None)

    @property
    def is_named_data_set(self) -> bool:
        return self._named is not None

    def _open_named(self, given: str) -> None:
        self.name = given.lower()
        self.credit = credit_of(self.name)
        if self.name == DEMO:
            self.path = _DEMO_FOLDER / self.task.benchmark
        elif registry.is_class_path(given) or self.name in registry.dataset_names():
            self.declared = self._named = dataset = registry.dataset(given)
            self.name, self.credit = dataset.name, dataset.credit
            self.path = Path(dataset.folder or data_root() / dataset.name)
        else:
            self.path = data_root() / self.name
        self.label = self.name

    def _open_description(self) -> None:
        try:
            description = Description.model_validate(read_yaml(self.path))
        except ValidationError as error:
            raise UserError(f"{self.path}: {first_problem(error)}") from error
        self.name = self.label = description.name or self.name
        self.credit = description.credit

        def paths(names: str | list[str]) -> list[Path]:
            return [self.path.parent / name for name in ([names] if isinstance(names, str) else names)]

        self.docs = paths(description.docs)
        if self.docs and (self.task.uses_collection or description.format not in (None, "questions")):
            raise UserError(f"{self.path}: docs is for bare questions, and for models that look up no rules")
        layout = "questions" if self.docs else description.format
        self.declared = registry.dataset(layout) if layout else None
        self._listed = {split: tuple(paths(getattr(description, split))) for split in _SPLIT_WORDS}

    def split(self, name: str) -> Split:
        """A file given directly stands for whichever split is asked for."""
        if files := self._find(name):
            return Split(self, files)
        if self._named and self._named.downloads:
            raise UserError(f"{self.name} has no labelled {name} split; use `zoo validate` or give a file")
        missing = f"{self.path}: no JSON, JSON Lines, CSV, parquet or Arrow file for the '{name}' split"
        homepage = self._named.homepage if self._named else ""
        raise UserError(f"{missing}; get {self.name} from {homepage} and put its files there" if homepage else missing)

    def training_splits(self) -> tuple[Split, Split]:
        train = self.split("train")
        if (files := self._find("dev")) and files != train.files:
            return train, Split(self, files)
        return Split(self, train.files, "rest"), Split(self, train.files, "held")

    def collection_file(self) -> Path | None:
        """The texts that a task looks up, if they are the data set's own or lie beside the data."""
        if self._named and self._named.collection:
            return self._fetch(self._named, self._named.collection)
        if not self.task.uses_collection or (download := registry.dataset(self.task.benchmark).collection) is None:
            return None
        listed = [file.parent for files in (self._listed or {}).values() for file in files]
        folders = [self.path.parent if self.path.is_file() else self.path, *listed]
        return next((folder / download.name for folder in folders if (folder / download.name).exists()), None)

    def files_present(self) -> list[Path]:
        """Every file of every split that is already there. Nothing is downloaded."""
        if self._listed is not None or not self.path.is_dir():
            return [self.path, *self.docs, *(path for files in (self._listed or {}).values() for path in files)]
        return [path for split in _SPLIT_WORDS for path in _files_of_split(self.path, split)]

    def would_read(self, path: Path) -> bool:
        """Whether a file at this absolute path would count as part of a split."""
        in_folder = self.path.is_dir() and path.parent == self.path.resolve() and path.suffix.lower() in SUFFIXES
        return in_folder and any(_is_named_for(path, split) for split in _SPLIT_WORDS)

    def _find(self, split: str) -> tuple[Path, ...]:
        if self._listed is not None:
            return self._listed[split]
        if self.path.is_file():
            return (self.path,)
        for dataset in filter(None, [self._named, registry.dataset(self.task.benchmark)]):
            originals = tuple(self.path / file.name for file in dataset.originals.get(split, []))
            if originals and all(path.exists() for path in originals):
                return originals
        if self._named and self._named.downloads:
            return tuple(self._fetch(self._named, file) for file in self._named.downloads.get(split, []))
        return _files_of_split(self.path, split) if self.path.is_dir() else ()

    def _fetch(self, dataset: DataSet, download: Download) -> Path:
        try:
            return fetch(download, self.path)
        except OSError as error:
            wanted = [file for files in dataset.downloads.values() for file in files]
            names = ", ".join(file.name for file in (*wanted, dataset.collection) if file)
            if dataset.originals:
                names += f" (or {' and '.join(files[0].name for files in dataset.originals.values())})"
            raise UserError(
                f"could not download {download.url} ({error}). Put {names} in {self.path}, "
                f"or point ZOO_DATA at a folder that holds {dataset.name}/. `--data {DEMO}` needs no download"
            ) from error


def _files_of_split(folder: Path, split: str) -> tuple[Path, ...]:
    """Files with the split's word in their name. `datasets` saves each split as a folder of Arrow files."""
    if (folder / "state.json").exists() and (shards := _shards(folder)):
        return shards
    found: list[Path] = []
    for path in sorted(folder.iterdir()):
        if _is_named_for(path, split):
            found += _shards(path) if path.is_dir() else [path] * (path.suffix.lower() in SUFFIXES)
    # The hub's repositories keep their parquet files one folder down.
    return tuple(found) or (_files_of_split(folder / "data", split) if (folder / "data").is_dir() else ())


def _is_named_for(path: Path, split: str) -> bool:
    return not (path.name.startswith(".") or _SPLIT_WORDS[split].isdisjoint(re.findall("[a-z]+", path.stem.lower())))


def _shards(folder: Path) -> tuple[Path, ...]:
    return tuple(sorted([*folder.glob("data-*.arrow"), *folder.glob("*.parquet")]))
