"""Files to checked records and predictions. Every complaint names the file, the record and the field."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import batched
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from zoo import registry
from zoo.datasets.base import DataSet
from zoo.datasets.plain import PlainRow, is_plain
from zoo.errors import UserError, first_problem
from zoo.rows import check_size, read_rows
from zoo.tasks.base import Record
from zoo.tasks.example import Example
from zoo.tasks.types import Answer

_READ_AHEAD = 64
_ID_KEYS = ("_id", "id", "utterance_id")
_PLAIN_KEYS = [name for name in PlainRow.model_fields if name != "id"]
# Keys without which a row of some layout is not recognised, or has no label.
_TELLING_KEYS = ["question", "documents", "context", "story", "questions", "paragraphs", "passage", "snippet"]
_LABEL_KEYS = ["answer", "answers", "supporting_facts"]


def detect(path: Path, needs_text: bool) -> DataSet | None:
    """The data set in whose layout the file's first row is. None for the plain form, which belongs to none.

    A model that looks its text up has no need for a row to bring any.
    """
    row = next(read_rows(path), None)
    if row is None:
        raise UserError(f"{path}: holds no records")
    with _blaming(path, 1, row):
        if is_plain(row):
            return None
        names = registry.dataset_names()
        # A plug-in's layout may well be a special case of one of ours.
        for name in sorted(names, key=lambda name: name in registry.DATASETS):
            if (dataset := registry.dataset(name)).recognises(row):
                return dataset
        # Beside a list of answers, `document` names a file of the folder, and is no misspelling.
        _check_spelling({key: None for key in row if key != "document" or "answers" not in row}, _TELLING_KEYS)
        if "question" in row and not needs_text:
            return None
        if "question" in row:
            raise ValueError("field 'documents': missing; or give the folder to answer from as --docs")
        raise ValueError(f"no data set has rows with the keys {', '.join(map(repr, list(row)[:8]))}")


def read_records[T](
    dataset: DataSet,
    paths: Sequence[Path],
    labelled: bool,
    then: Callable[[Any], T] = lambda record: record,
    ahead: Callable[[list[Record]], None] | None = None,
) -> Iterator[T]:
    """Each record passes through `then`, whose `ValueError` is also reported with the record's place.

    Before that, `ahead` sees the records a few dozen at a time.
    """
    for some in batched(_with_places(dataset, paths, labelled), _READ_AHEAD if ahead else 1):
        if ahead:
            ahead([record for record, _ in some])
        for record, place in some:
            with _blaming(*place):
                yield then(record)


def _with_places(
    dataset: DataSet, paths: Sequence[Path], labelled: bool
) -> Iterator[tuple[Record, tuple[Path, int, Any]]]:
    seen: set[str] = set()
    rows_read = 0
    for path in paths:
        before = len(seen)
        for number, row in enumerate(read_rows(path), 1):
            rows_read += 1
            with _blaming(path, number, row):
                check_size(row)
                for record in _parse(dataset, row, rows_read):
                    if labelled and (field := record.missing_label()):
                        _check_spelling(row, _LABEL_KEYS)
                        raise ValueError(f"field '{field}': missing; only `zoo predict` works without labels")
                    if record.id in seen:
                        raise ValueError(f"field 'id': '{record.id}' is used twice")
                    seen.add(record.id)
                    yield record, (path, number, row)
        if len(seen) == before:
            raise UserError(f"{path}: holds no records")


def read_predictions(dataset: DataSet, path: Path) -> list[Answer]:
    answers: list[Answer] = []
    for number, row in enumerate(read_rows(path), 1):
        with _blaming(path, number, row):
            answers += dataset.read_predictions(row)
    return answers


def _parse(dataset: DataSet, row: dict[str, Any], number: int) -> Iterable[Record]:
    """Rows in the plain form may stand in the files of any of our data sets."""
    is_ours = dataset.name in registry.DATASETS
    try:
        if is_ours and is_plain(row):
            records: list[Record] = [PlainRow.model_validate(row).example(number)]
        else:
            records = list(dataset.read(row, number))
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] == "missing" and isinstance(problem["input"], dict):
            _check_spelling(problem["input"], [str(problem["loc"][-1])])
        raise
    except KeyError as error:
        _check_spelling(row, [str(error.args[0])])
        raise ValueError(f"field {error}: missing") from error
    if is_ours and records and isinstance(records[0], Example):
        # Most of the plain form's keys are optional, so a misspelt one would otherwise pass unnoticed.
        _check_spelling({key: None for key in row if key != "story"}, _PLAIN_KEYS)
    return records


def _check_spelling(row: dict[str, Any], wanted: Sequence[str]) -> None:
    absent = [name for name in wanted if name not in row]
    for key in row:
        if key not in wanted and (close := get_close_matches(str(key).strip().lower(), absent, 1, cutoff=0.8)):
            raise ValueError(f"the key '{key}' looks like a misspelling of '{close[0]}'")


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
