"""What a data set supplies. The defaults suit any set of questions with quoted answers."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import TypeAdapter
from torchmetrics import Metric

from zoo import registry
from zoo.datasets.scoring import Averages, exact_match, word_f1
from zoo.downloads import Download
from zoo.errors import UserError
from zoo.tasks.base import Record, Table, Task
from zoo.tasks.example import Example
from zoo.tasks.types import Answer, Passage, Query
from zoo.text.normalising import answer_words

Answers = Mapping[str, Any]
"""Answers by id. A question that has none there scores 0."""


class Judged(NamedTuple):
    question: str
    expected: str
    answer: Answer
    quality: float


class DataSet(ABC):
    name: str
    credit: str = ""
    """Its authors and its licence, for model cards."""
    task: Task | None = None
    """The task whose records `read` gives. With None, it gives `Example`s."""

    folder: Path | None = None
    """Where its files are. By default $ZOO_DATA/NAME."""
    downloads: dict[str, list[Download]] = {}
    """Files by split. A data set with none is found by the words train, dev and test in its files' names."""
    originals: dict[str, list[Download]] = {}
    """Official files that users may already hold. They are recognised by checksum, and never downloaded."""
    homepage = ""
    """Where to get files that cannot be downloaded."""
    collection: Download | None = None
    """The texts that its records are answered from, where they do not bring their own."""
    companion = ""
    """The name of an optional file beside the data that `with_companion` reads."""
    hold_out_every = 10
    """With no validation file, one in this many training records is held out."""

    score_names: Sequence[str] = ("f1", "em", "has_answer_f1", "has_answer_em", "no_answer_accuracy")
    shown: Sequence[str] = ("f1", "em")
    """The scores that summaries show."""
    headline = "f1"
    """The score that picks the best checkpoint."""

    @property
    def record_type(self) -> type[Record]:
        return self.task.record_type if self.task else Example

    def registered_name(self) -> str:
        """What finds this data set again: its name in the registry, or else its class path."""
        return registry.name_of(type(self), registry.dataset_names())

    def for_task(self, task: Task) -> "DataSet":
        """The data set as a model of this task is scored on it."""
        return self

    def with_companion(self, path: Path) -> Self:
        return self

    def recognises(self, row: dict[str, Any]) -> bool:
        """Whether a row of a file that was given by its path is in this data set's layout."""
        return False

    @abstractmethod
    def read(self, row: dict[str, Any], number: int) -> Iterable[Record]:
        """The records of row `number`, counted from 1. Raises `ValueError` naming the field."""

    def measure(self, record: Any, answers: Answers) -> Iterator[dict[str, float]]:
        """Scores from 0 to 1 for each of the record's questions. By default those of SQuAD 2."""
        for key, references in zip(record.answer_ids(), record.references(), strict=True):
            references = [text for text in references if answer_words(text)]
            f1 = em = 0.0
            if key in answers:
                predicted = given_text(answers[key])
                f1, em = (
                    max(score(predicted, text) for text in references or [""]) for score in (word_f1, exact_match)
                )
            by_kind = {"has_answer_f1": f1, "has_answer_em": em} if references else {"no_answer_accuracy": em}
            yield {"f1": f1, "em": em, **by_kind}

    def quality(self, record: Any, answers: Answers) -> list[float]:
        """How good each of the record's answers is, from 0 to 1. It is what an answer's `score` is calibrated to."""
        return [values[self.headline] for values in self.measure(record, answers)]

    def metric(self) -> Metric:
        """Its `update` takes a record and the answers by id; its `compute` gives scores from 0 to 100."""
        return Averages(self.score_names, self.measure)

    def write_predictions(self, records: Sequence[Any], answers: Answers) -> str:
        """The text of the official prediction file."""
        return as_json({key: given_text(answers[key]) for record in records for key in record.answer_ids()})

    def read_predictions(self, row: dict[str, Any]) -> Iterable[Answer]:
        texts = TypeAdapter(dict[str, str]).validate_python(row)
        return [Answer(id=key, text=text, answered=bool(text)) for key, text in texts.items()]

    def tables(self, records: Sequence[Any], answers: Answers) -> dict[str, Table]:
        """Tables that show where the answers go wrong."""
        return {}

    def explain(self, records: Sequence[Any], answers: Answers) -> Iterable[str]:
        """Lines that `zoo validate` prints beside the scores."""
        return ()

    def record_with(self, key: str, references: Sequence[str]) -> Record:
        """A record that holds only these right answers."""
        if self.task is None:
            return Example(id=key, question="", answers=list(references))
        query = Query(key, "", answers=references)
        return self.task.record_type.from_query(query, [Passage(document="", text="")]).answered_as(key)

    def score(self, records: Iterable[Any], answers: Iterable[Answer]) -> dict[str, float]:
        metric, by_id = self.metric(), {answer.id: answer for answer in answers}
        for record in records:
            metric.update(record, by_id)
        return {name: float(value) for name, value in metric.compute().items()} if metric.update_called else {}

    def score_texts(self, predictions: Sequence[str], references: Sequence[str | Sequence[str]]) -> dict[str, float]:
        if isinstance(predictions, str) or len(predictions) != len(references):
            raise UserError("give a list of predictions, and a list as long of their references")
        records = [self.record_with(str(i), [own] if isinstance(own, str) else own) for i, own in enumerate(references)]
        answers = [Answer(id=str(i), text=text, answered=bool(text)) for i, text in enumerate(predictions)]
        return self.score(records, answers)

    def judged(self, records: Iterable[Any], answers: Iterable[Answer]) -> Iterator[Judged]:
        by_id = {answer.id: answer for answer in answers}
        for record in records:
            expected = [next(iter(references), "(no answer)") for references in record.references()]
            given = [by_id[key] for key in record.answer_ids()]
            yield from map(Judged, record.questions(), expected, given, self.quality(record, by_id))


def given_text(answer: Answer) -> str:
    """Empty where the model declines."""
    return answer.text if answer.answered else ""


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=1) + "\n"


def as_json_lines(values: Iterable[Any]) -> str:
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def rows_from_columns(value: Any) -> Any:
    """The hub stores a list of objects as an object of lists."""
    if not isinstance(value, dict):
        return value
    columns = list(value.values())
    if not all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        raise ValueError("needs lists of equal length")
    return [dict(zip(value, cells, strict=True)) for cells in zip(*columns, strict=True)]
