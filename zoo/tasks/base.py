"""What shared code may ask of a task."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from zoo.downloads import Download
from zoo.errors import UserError
from zoo.tasks.shelf import Shelf
from zoo.tasks.types import Answer, Collection, Exchange, Passage, Record
from zoo.text.paragraphs import heading_of, paragraph_spans

if TYPE_CHECKING:
    from torchmetrics import Metric

R = TypeVar("R", bound=Record)
A = TypeVar("A", bound=Answer)


@dataclass(frozen=True)
class Benchmark:
    name: str
    credit: str
    full_size: tuple[int, int]
    """How many training and validation records the official files have."""
    splits: dict[str, list[Download]]
    originals: dict[str, str] = field(default_factory=dict)
    """File names by split that users may hold in place of the downloads."""
    collection: Download | None = None


@dataclass(frozen=True)
class Query:
    """A question as a user asks it, with its labels if it is for training."""

    id: str
    question: str
    history: Sequence[Exchange] = ()
    scenario: str = ""
    answer: str | None = None
    quotes: Sequence[str] = ()
    """Text of the documents that supports the answer."""
    live: bool = False
    """Whether a person is waiting to reply."""


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[Any]]


class Judged(NamedTuple):
    question: str
    expected: str
    answer: Answer
    quality: float


class Task(ABC, Generic[R, A]):
    benchmark: Benchmark
    record_type: type[R]
    answer_type: type[A]
    headline: str
    """The score that picks the best checkpoint."""
    shown: tuple[str, ...]
    """The scores that summaries show."""
    telltale_keys: frozenset[str]
    """Keys that only this task's rows have."""
    whole_characters = merged_characters = 0
    """A document up to the first size is one passage. A longer one's paragraphs are joined up to the second."""

    @abstractmethod
    def parse(self, row: dict[str, Any]) -> Iterable[R]:
        """The records of one row of a file. Raises `ValueError` naming the field."""

    @abstractmethod
    def from_query(self, query: Query, passages: Sequence[Passage]) -> R: ...

    @abstractmethod
    def gather(self, query: Query, shelf: Shelf) -> list[Passage]:
        """The passages to read for a query; none if the model looks its text up in a collection."""

    def next_query(self, text: str, earlier: tuple[Query, A] | None) -> Query:
        """What a person's words mean in a chat, given the exchange before them."""
        return Query("chat", text, live=True)

    @abstractmethod
    def quality(self, record: R, answers: Mapping[str, A]) -> list[float]:
        """How good each of the record's answers is, from 0 to 1."""

    @abstractmethod
    def without_evidence(self, record: R, other: R, collection: Collection, rng: np.random.Generator) -> R | None:
        """The same question with text that does not answer it, which may be taken from `other` or `collection`."""

    @abstractmethod
    def questions_of(self, record: R) -> list[str]:
        """The question that each of the record's answers replies to."""

    @abstractmethod
    def expected_of(self, record: R) -> list[str]:
        """The right answer to each of those questions."""

    @abstractmethod
    def metric(self) -> "Metric":
        """Its `update` takes a record and the answers by id; its `compute` gives scores from 0 to 100."""

    @abstractmethod
    def to_official(self, answers: Sequence[A]) -> Any: ...

    @abstractmethod
    def from_official(self, row: dict[str, Any]) -> Iterable[A]: ...

    def passages(self, document: str, text: str, title: str = "", page: int | None = None) -> list[Passage]:
        """Splits a document. A passage's title is the heading above it, or else the document's."""
        whole = len(text) <= self.whole_characters and text.strip()
        passages = []
        for start, end in [(0, len(text))] if whole else paragraph_spans(text, self.merged_characters):
            title = heading_of(text[start:end]) or title
            passages.append(Passage(document=document, text=text[start:end], title=title, start=start, page=page))
        return passages

    def breakdown(self, records: Sequence[R], answers: Mapping[str, A]) -> dict[str, Table]:
        """Tables that show where the answers go wrong."""
        return {}

    def read_collection(self, path: Path) -> Collection:
        raise UserError(f"--data.rules does not apply to {self.benchmark.name}: its records hold their own text")

    def check(self, record: R, collection: Collection, training: bool) -> None:
        """Raises `ValueError` if the record cannot be used with this collection."""
        return None

    def judged(self, records: Iterable[R], answers: Iterable[A]) -> Iterator[Judged]:
        by_id = {answer.id: answer for answer in answers}
        for record in records:
            given = [by_id[key] for key in record.answer_ids()]
            yield from map(
                Judged, self.questions_of(record), self.expected_of(record), given, self.quality(record, by_id)
            )

    def score(self, records: Iterable[R], answers: Iterable[A]) -> dict[str, float]:
        metric = self.metric()
        by_id: Mapping[str, A] = {answer.id: answer for answer in answers}
        for record in records:
            metric.update(record, by_id)
        return {name: float(value) for name, value in metric.compute().items()}
