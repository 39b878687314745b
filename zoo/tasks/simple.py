"""The plain form that every task reads: a question, its documents and an answer."""

from typing import Any

from pydantic import Field, field_validator

from zoo.tasks.base import Query
from zoo.tasks.types import Exchange, Passage, Question, Row
from zoo.text.paragraphs import paragraph_spans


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

    def passages(self) -> list[Passage]:
        return [
            Passage(document=item.title or str(number), title=item.title, text=item.text[start:end], start=start)
            for number, item in enumerate(self.documents)
            for start, end in paragraph_spans(item.text) or [(0, 0)]
        ]
