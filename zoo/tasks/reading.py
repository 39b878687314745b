"""Files to checked records and predictions. Every complaint names the file, the record and the field."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from zoo import registry
from zoo.errors import UserError, first_problem
from zoo.tasks.base import A, R, Task
from zoo.tasks.rows import check_size, read_rows
from zoo.tasks.simple import SimpleRow

_ID_KEYS = ("_id", "id", "utterance_id")


def read_records(
    task: Task[R, Any], paths: Sequence[Path], labelled: bool, check: Callable[[R], None] | None = None
) -> Iterator[R]:
    seen: set[str] = set()
    for path in paths:
        before = len(seen)
        for number, row in enumerate(read_rows(path), 1):
            with _blaming(path, number, row):
                check_size(row)
                for record in _parse(task, path, row, f"{len(seen) + 1}"):
                    if labelled and (field := record.missing_label()):
                        raise ValueError(f"field '{field}': missing; only `zoo predict` works without labels")
                    if record.id in seen:
                        raise ValueError(f"field 'id': '{record.id}' is used twice")
                    if check:
                        check(record)
                    seen.add(record.id)
                    yield record
        if len(seen) == before:
            raise UserError(f"{path}: holds no records")


def read_predictions(task: Task[Any, A], path: Path) -> list[A]:
    answers: list[A] = []
    for number, row in enumerate(read_rows(path), 1):
        with _blaming(path, number, row):
            answers += task.from_official(row)
    return answers


def _parse(task: Task[R, Any], path: Path, row: dict[str, Any], default_id: str) -> Iterable[R]:
    if "documents" in row:
        simple = SimpleRow.model_validate(row)
        return [task.from_query(simple.query(default_id), simple.passages(task))]
    if task.telltale_keys.isdisjoint(row):
        for benchmark, other in registry.BENCHMARKS.items():
            if not registry.resolve(other).telltale_keys.isdisjoint(row):
                raise UserError(f"{path}: this is {benchmark} data, for --model {registry.model_for(benchmark)}")
    return list(task.parse(row))


@contextmanager
def _blaming(path: Path, number: int, row: Any) -> Iterator[None]:
    if not isinstance(row, dict):
        raise UserError(f"{path}: record {number} is not a JSON object")
    try:
        yield
    except ValueError as error:
        name = next((f" ({str(row[key])[:60]!r})" for key in _ID_KEYS if key in row), "")
        cause = first_problem(error) if isinstance(error, ValidationError) else error
        raise UserError(f"{path}: record {number}{name}, {cause}") from error
