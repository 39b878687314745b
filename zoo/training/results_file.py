"""A run's records with the model's full answers, from which a report is made."""

import gzip
import json
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from zoo import migrations, registry
from zoo.data.module import DataModule
from zoo.data.results import Result
from zoo.errors import UserError
from zoo.files import atomic
from zoo.tasks.base import Task
from zoo.tasks.conversation.records import CONVERSATION
from zoo.tasks.multihop.records import MULTIHOP
from zoo.tasks.rules.records import RULE_DIALOGUE, RULE_RETRIEVAL
from zoo.tasks.types import Answer

VALIDATION = "validation.json.gz"
TEST_FOLDER = "test"
# A report needs no model, so that it can be made for a run whose class is not installed.
_TASKS = {task.name: task for task in (MULTIHOP, CONVERSATION, RULE_DIALOGUE, RULE_RETRIEVAL)}


class Stored(NamedTuple):
    result: Result
    label: str
    """The source as a card names it."""
    is_official: bool
    """Whether these are all the records of the data set's own files for the split, by checksum."""


def stored_results(data: DataModule, split: str) -> list[Stored]:
    return [
        Stored(
            result,
            prepared.split.source.label,
            len(result.records) == len(set(prepared.table.numbers("item"))) and prepared.split.is_official(split),
        )
        for prepared, result in zip(data.evaluation, data.results, strict=True)
    ]


def write_results(path: Path, task: Task, results: list[Stored]) -> None:
    sources = [
        {
            "name": item.result.name,
            "label": item.label,
            "official": item.is_official,
            "dataset": item.result.dataset.registered_name(),
            "records": [record.model_dump(mode="json", exclude_defaults=True) for record in item.result.records],
            "answers": [answer.model_dump(mode="json") for answer in item.result.answers],
        }
        for item in results
    ]
    content = {"format": migrations.FORMAT, "task": task.name, "sources": sources}
    with atomic(path) as scratch:
        scratch.write_bytes(gzip.compress(json.dumps(content, ensure_ascii=False).encode(), 3))


def read_results(path: Path, config: dict[str, Any]) -> list[Stored]:
    """`config` is that of the run."""
    try:
        content = json.loads(gzip.decompress(path.read_bytes()))
        content = migrations.results(content, config) if isinstance(content, list) else content
        migrations.check_format(content["format"], path)
        return [_stored(source, _TASKS.get(content["task"])) for source in content["sources"]]
    except (ValueError, KeyError, TypeError, EOFError, gzip.BadGzipFile) as error:
        raise UserError(f"{path} is damaged") from error


def _stored(source: dict[str, Any], task: Task | None) -> Stored:
    dataset = registry.dataset(source["dataset"])
    dataset = dataset.for_task(task) if task else dataset
    record_type, answer_type = dataset.record_type, task.answer_type if task else Answer
    records = TypeAdapter(list[record_type]).validate_python(source["records"])  # type: ignore[valid-type]
    answers = TypeAdapter(list[answer_type]).validate_python(source["answers"])  # type: ignore[valid-type]
    return Stored(Result(source["name"], dataset, records, answers), source["label"], source["official"])
