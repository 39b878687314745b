"""The plain form that every model reads: a question, its documents and an answer."""

from collections import Counter
from typing import Any

from pydantic import Field, field_validator

from zoo.tasks.conversation.records import UNKNOWN
from zoo.tasks.example import Example
from zoo.tasks.types import Exchange, Passage, Question, Row


class _Document(Row):
    title: str = ""
    text: str


class PlainRow(Row):
    id: str | None = None
    question: Question
    documents: list[_Document] = Field(default=[], min_length=1)
    answer: str | None = None
    answers: list[str] | None = None
    evidence: list[str] = []
    document: str | None = None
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
        # A spreadsheet writes its booleans in capitals.
        if isinstance(value, bool) or value in ("TRUE", "FALSE"):
            return "yes" if value in (True, "TRUE") else "no"
        return value

    @field_validator("answers", "evidence", "history", mode="before")
    @classmethod
    def _a_cell_is_one_item(cls, value: Any) -> Any:
        return ([value] if value else []) if isinstance(value, str) else value

    def example(self, number: int) -> Example:
        answers = self.answers if self.answer is None else [self.answer, *(self.answers or ())]
        if answers and answers[0].strip().rstrip(".").lower() in (UNKNOWN, ""):
            answers = []
        # A document is named by its title, or else by its place from 0.
        titles = Counter(item.title for item in self.documents)
        documents = [
            Passage(document=item.title if item.title and titles[item.title] == 1 else str(place), **dict(item))
            for place, item in enumerate(self.documents)
        ]
        fields = self.model_dump(include={"question", "evidence", "document", "history", "scenario"})
        return Example(id=self.id or str(number), documents=documents, answers=answers, **fields)


def is_plain(row: dict[str, Any]) -> bool:
    return "documents" in row
