"""The sources of one run, opened for one model."""

import logging
from collections import Counter
from functools import cached_property
from pathlib import Path

import numpy as np

from zoo.data.prepared import PreparedSplit, Preparer, Purpose
from zoo.data.sampling import Share
from zoo.data.settings import DataSettings
from zoo.data.sources import Source, Split
from zoo.errors import UserError
from zoo.retrieval.encoders import SearchModels
from zoo.retrieval.library import Library, sources
from zoo.retrieval.rule_files import read_rules
from zoo.retrieval.search import search_for
from zoo.tasks.base import Task
from zoo.tasks.types import Collection

log = logging.getLogger("zoo")

_FILES_BESIDE_DATA = ("id2snippet.json", "id_aliases.json")


class Mixture:
    """Finding the files, which may download them, is apart from preparing them."""

    def __init__(self, settings: DataSettings, task: Task, models: SearchModels | None = None) -> None:
        self.settings, self.task, self._models = settings, task, models
        if settings.rules and not task.uses_collection:
            raise UserError(f"--data.rules does not apply to {task.benchmark}'s models; give their text as --docs")
        if settings.docs and settings.rules:
            raise UserError("give the rules as --docs or as --data.rules, and not both")
        if settings.docs and not (settings.sources or settings.dev):
            raise UserError("--docs needs a file of questions; give it as --data")
        self.sources = _by_name([self._source(given) for given in settings.sources or [task.benchmark]])
        for flag, values in (("weights", settings.weights), ("caps", settings.caps)):
            if unknown := values.keys() - self.sources.keys():
                raise UserError(f"--data.{flag}: no source '{min(unknown)}'; there are {', '.join(self.sources)}")
        if settings.format and all(source.is_named_data_set for source in self.sources.values()) and not settings.dev:
            raise UserError("--data.format is for files and folders, and a named data set has its own layout")

    def _source(self, given: str) -> Source:
        """Beside named data sets, it is the files that --docs and --data.format are meant for."""
        return Source(self.task, given, self.settings.format or ("questions" if self.settings.docs else None))

    def splits(self, stage: str) -> tuple[dict[str, Split], dict[str, Split]]:
        """The splits to train on and to evaluate on, by source."""
        if self.settings.dev and stage in ("fit", "validate"):
            if not Path(self.settings.dev).expanduser().exists():
                raise UserError(f"--data.dev {self.settings.dev}: no such file")
            dev = self._source(self.settings.dev)
            train = {name: source.split("train") for name, source in self.sources.items()} if stage == "fit" else {}
            return train, {dev.name: dev.split("dev")}
        if stage != "fit":
            return {}, {name: item.split("test" if stage == "test" else "dev") for name, item in self.sources.items()}
        pairs = {name: source.training_splits() for name, source in self.sources.items()}
        return {name: pair[0] for name, pair in pairs.items()}, {name: pair[1] for name, pair in pairs.items()}

    def input_paths(self) -> list[Path]:
        """The files and folders that hold the data, of any split."""
        given = [
            Path(path).expanduser() for path in (self.settings.dev, self.settings.rules, *self.settings.docs) if path
        ]
        files = [path for source in self.sources.values() for path in source.files_present()]
        beside = [path.with_name(name) for path in (*given, *files) for name in _FILES_BESIDE_DATA]
        return [*given, *files, *beside]

    @cached_property
    def library(self) -> Library | None:
        docs = [Path(path) for path in self.settings.docs]
        return Library(search_for(self.task), sources(docs), self._models) if docs else None

    def collection_files(self) -> list[Path]:
        if self.settings.rules:
            return [Path(self.settings.rules).expanduser()]
        dev = [self._source(self.settings.dev)] if self.settings.dev else []
        found = (source.collection_file() for source in (*self.sources.values(), *dev))
        return [] if self.settings.docs else list(dict.fromkeys(filter(None, found)))

    def collection(self, saved: Collection) -> Collection:
        """The texts that the model looks up. `saved` are those that it was trained with."""
        if not self.task.uses_collection:
            return {}
        if self.library:
            return self.library.collection
        collections = [read_rules(path) for path in self.collection_files()]
        merged = {name: rule for collection in collections for name, rule in collection.items()}
        if any(merged[name] != rule for collection in collections for name, rule in collection.items()):
            raise UserError("the sources give different rules the same id; put all the rules in one --data.rules")
        return merged or saved

    def prepare(
        self, splits: dict[str, Split], purpose: Purpose, model: Preparer, collection: Collection
    ) -> list[PreparedSplit]:
        prepared = []
        for name, split in splits.items():
            library = self.library if split.dataset.name == "questions" or not split.dataset.task else None
            if split.source.docs:
                library = Library(search_for(self.task), sources(split.source.docs), self._models)
            if (
                purpose == "scoring"
                and not split.source.is_named_data_set
                and split.dataset.name != self.task.benchmark
            ):
                log.info(f"{split.source.label} is read and scored as {split.dataset.name} data")
            prepared.append(PreparedSplit(name, split, purpose, model, collection, library))
        if self.library and prepared and all(split.dataset.task for split in splits.values()):
            raise UserError("--docs is for a file of bare questions, and these records bring their own text")
        return prepared

    def share(self, split: PreparedSplit) -> Share:
        count = len(split.indices)
        if split.purpose == "training":
            count = max(1, round(count * self.settings.weights.get(split.name, 1)))
            count = min(count, self.settings.caps.get(split.name, count))
        return Share(split.table, split.preparation.featuriser, split.indices, count)

    def report(self, training: list[PreparedSplit], validation: list[PreparedSplit]) -> None:
        counts = [sum(len(split.indices) for split in splits) for splits in (training, validation)]
        origin = " held out from them" if all(split.split.part == "held" for split in validation) else ""
        log.info(f"{counts[0]:,} training records, {counts[1]:,} validation records{origin}")
        if len(training) > 1 or self.share(training[0]).drawn != counts[0]:
            log.info("An epoch draws " + ", ".join(f"{self.share(item).drawn:,} from {item.name}" for item in training))
        if unusable := sum(int(split.table.numbers("unusable").sum()) for split in training):
            log.info(f"{unusable:,} training answers {training[0].preparation.featuriser.unusable_reason}")
        trained, validated = (np.concatenate([item.hashes()[0] for item in side]) for side in (training, validation))
        if repeated := int(np.isin(validated, trained).sum()):
            log.warning(f"{repeated:,} validation records are also in training; `zoo validate` will leave them out")


def _by_name(found: list[Source]) -> dict[str, Source]:
    """Files of the same name, such as two called train.json, are told apart by their folders."""
    if len({source.path.resolve() for source in found}) < len(found):
        raise UserError("the same --data is given twice; --data.weights repeats a source")
    counts = Counter(source.name for source in found)
    names = [
        item.name if counts[item.name] == 1 else f"{item.path.resolve().parent.name}-{item.name}" for item in found
    ]
    if len(set(names)) < len(names):
        raise UserError("two sources have the same name; rename one, or describe it in a YAML file")
    return dict(zip(names, found, strict=True))
