"""A question with its documents and answers, in a form that every model can read."""

from collections.abc import Iterator

from zoo.tasks.base import Record
from zoo.tasks.types import Exchange, Passage, Query, Question


class Example(Record):
    question: Question
    documents: list[Passage] = []
    """Whole documents. When there are none, the answer is sought in the folder given as --docs."""
    answers: list[str] | None = None
    """Empty if the documents hold no answer, and None if unlabelled."""
    evidence: list[str] = []
    """Quotes that support the answer."""
    document: str | None = None
    """The file that the quotes are from, where the same words stand in several."""
    history: list[Exchange] = []
    scenario: str = ""
    found: bool | None = None
    """Whether the search gave the model a passage with the evidence. None if no search ran, or there is none."""

    def questions(self) -> list[str]:
        return [self.question]

    def references(self) -> list[list[str]]:
        return [self.answers or []]

    def missing_label(self) -> str | None:
        return "answer" if self.answers is None else None

    def quotes(self) -> list[str]:
        """The evidence, or else the answers. The word "no" in a sentence is no sign that it supports the answer no."""
        return self.evidence or [text for text in self.answers or () if not as_decision(text)]

    def queries(self) -> Iterator[tuple[Query, list[Passage]]]:
        yield Query(self.id, self.question, self.history, self.scenario, self.answers), self.documents


def as_decision(text: str) -> str | None:
    word = text.strip().rstrip(".").lower()
    return word if word in ("yes", "no") else None
