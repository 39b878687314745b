"""The plain form that every task reads: a question, its documents and an answer."""

from collections import Counter
from typing import Any

from pydantic import Field, field_validator

from zoo.tasks.base import Query, Task
from zoo.tasks.types import Exchange, Passage, Question, Row


class _Document(Row):
    title: str = ""
    text: str


class SimpleRow(Row):
    id: str | None = None
    question: Question
    documents: list[_Document] = Field(min_length=1)
    answer: str | None = None
    evidence: list[str] = []
    history: list[Exchange] = []
    scenario: str = ""

    @field_validator("documents", mode="before")
    @classmethod
    def _strings_are_documents(cls, value: Any) -> Any:
        documents = value if isinstance(value, list) else [value]
        return [{"text": document} if isinstance(document, str) else document for document in documents]

    @field_validator("answer", mode="before")
    @classmethod
    def _booleans_are_decisions(cls, value: Any) -> Any:
        return ("yes" if value else "no") if isinstance(value, bool) else value

    def query(self, default_id: str) -> Query:
        return Query(self.id or default_id, self.question, self.history, self.scenario, self.answer, self.evidence)

    def passages(self, task: Task) -> list[Passage]:
        """A document is named by its title, or else by its place from 0."""
        titles = Counter(item.title for item in self.documents)
        passages = [
            passage
            for place, item in enumerate(self.documents)
            for passage in task.passages(
                item.title if item.title and titles[item.title] == 1 else str(place), item.text, item.title
            )
        ]
        return passages or [Passage(document="0", text="")]
