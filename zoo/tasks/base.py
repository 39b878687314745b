"""What shared code may ask of a task and of its records."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from zoo.tasks.types import Answer, Collection, Passage, Query, Row


class Record(Row):
    """One unit of a data set: a question, or a conversation of several. Labels are optional fields."""

    id: str

    def answer_ids(self) -> list[str]:
        """One for each question that is to be answered."""
        return [self.id]

    @abstractmethod
    def questions(self) -> list[str]:
        """Each of those questions, for people to read."""

    @abstractmethod
    def references(self) -> list[list[str]]:
        """The right answers to each question. An empty list means that its text holds none."""

    @abstractmethod
    def missing_label(self) -> str | None:
        """The name of a field that training and scoring need and this record lacks."""

    @abstractmethod
    def queries(self) -> Iterator[tuple[Query, list[Passage]]]:
        """Each question under its answer's id, with its text, so that a model of another task can read it."""


class TaskRecord(Record):
    """A record in the form that a task's models read."""

    @classmethod
    @abstractmethod
    def from_query(cls, query: Query, passages: Sequence[Passage]) -> Self: ...

    def answered_as(self, answer_id: str) -> Self:
        """This record of one question, with that id for its answer."""
        return self.model_copy(update={"id": answer_id})

    def as_searched(self) -> Self:
        """This record, knowing that its passages are one search's choice from a folder."""
        return self

    @abstractmethod
    def identity(self) -> str:
        """Text that is the same wherever this record appears, to tell whether a model was trained on it."""

    @abstractmethod
    def format1_identity(self) -> str:
        """The text whose hash a model saved in format 1 holds for this record."""

    def is_too_long(self) -> bool:
        """Whether its text must be searched, because a model cannot read all of it."""
        return False

    def needs_collection(self) -> bool:
        """Whether its text is to be looked up."""
        return False

    def check(self, collection: Collection, training: bool) -> None:
        """Raises `ValueError` if the record cannot be used with this collection."""

    @abstractmethod
    def without_evidence(self, other: Self, collection: Collection, rng: np.random.Generator) -> Self | None:
        """The same question with text that does not answer it, which may be taken from `other` or `collection`."""


def new_question(text: str, earlier: tuple[Query, Any] | None) -> Query:
    return Query("chat", text, live=True)


@dataclass(frozen=True)
class Task:
    name: str
    record_type: type[TaskRecord]
    answer_type: type[Answer]
    benchmark: str
    """The data set that its models train on by default, and whose metric scores files in the plain form."""
    uses_collection: bool = False
    """Whether its models look their text up in a collection, and do not get it with each question."""
    next_query: Callable[[str, tuple[Query, Any] | None], Query] = new_question
    """What a person's words mean in a chat, given the exchange before them."""


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[Any]]
