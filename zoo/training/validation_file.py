"""A run's validation records with the best model's full answers, from which a report is made."""

import gzip
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from zoo.errors import UserError
from zoo.files import atomic
from zoo.tasks.base import Task

VALIDATION = "validation.json.gz"


def _layout(task: Task) -> TypeAdapter:
    record, answer = task.record_type, task.answer_type
    return TypeAdapter(tuple[list[record], list[answer]])  # type: ignore[valid-type]


def write_validation(run: Path, task: Task, records: Sequence[Any], answers: Sequence[Any]) -> None:
    with atomic(run / VALIDATION) as scratch:
        scratch.write_bytes(gzip.compress(_layout(task).dump_json((list(records), list(answers))), 3))


def read_validation(run: Path, task: Task) -> tuple[list[Any], list[Any]]:
    try:
        return _layout(task).validate_json(gzip.decompress((run / VALIDATION).read_bytes()))
    except (ValidationError, EOFError, gzip.BadGzipFile) as error:
        raise UserError(f"{run / VALIDATION} is damaged") from error
