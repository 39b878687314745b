"""What shared code may ask of a task."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from zoo.downloads import Download
from zoo.errors import UserError
from zoo.tasks.types import Answer, Collection, Exchange, Passage, Record

if TYPE_CHECKING:
    from torchmetrics import Metric

R = TypeVar("R", bound=Record)
A = TypeVar("A", bound=Answer)


@dataclass(frozen=True)
class Benchmark:
    name: str
    credit: str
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


class Task(ABC, Generic[R, A]):
    benchmark: Benchmark
    record_type: type[R]
    headline: str
    """The score that picks the best checkpoint."""
    shown: tuple[str, ...]
    """The scores that summaries show."""
    telltale_keys: frozenset[str]
    """Keys that only this task's rows have."""

    @abstractmethod
    def parse(self, row: dict[str, Any]) -> Iterable[R]:
        """The records of one row of a file. Raises `ValueError` naming the field."""

    @abstractmethod
    def from_query(self, query: Query, passages: Sequence[Passage]) -> R: ...

    @abstractmethod
    def question_of(self, record: R) -> str:
        """The question that the record's first answer replies to."""

    @abstractmethod
    def metric(self) -> "Metric":
        """Its `update` takes a record and the answers by id; its `compute` gives scores from 0 to 100."""

    @abstractmethod
    def to_official(self, answers: Sequence[A]) -> Any: ...

    @abstractmethod
    def from_official(self, row: dict[str, Any]) -> Iterable[A]: ...

    def read_collection(self, path: Path) -> Collection:
        raise UserError(f"--data.rules does not apply to {self.benchmark.name}: its records hold their own text")

    def check(self, record: R, collection: Collection, training: bool) -> None:
        """Raises `ValueError` if the record cannot be used with this collection."""
        return None

    def score(self, records: Iterable[R], answers: Iterable[A]) -> dict[str, float]:
        metric = self.metric()
        by_id: Mapping[str, A] = {answer.id: answer for answer in answers}
        for record in records:
            metric.update(record, by_id)
        return {name: float(value) for name, value in metric.compute().items()}
