"""A question over paragraphs, and the file layouts that hold one."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AliasChoices, Field, field_validator

from zoo.tasks.types import Answer, Passage, Question, Record, Row
from zoo.text.paragraphs import trimmed

MAX_PARAGRAPHS = 500
MAX_SENTENCES = 500

Fact = tuple[str, int]


class Paragraph(Passage):
    sentences: list[tuple[int, int]]
    """Character spans. A blank sentence has an empty span and keeps its index."""
    first_sentence: int = 0
    """The index of the first sentence within the document."""

    def fact(self, sentence: int) -> Fact:
        return self.document, self.first_sentence + sentence


class MultihopQuestion(Record):
    question: Question
    paragraphs: list[Paragraph] = Field(min_length=1, max_length=MAX_PARAGRAPHS)
    answer: str | None = None
    facts: list[Fact] | None = None

    def identity(self) -> str:
        return " ".join(self.question.lower().split()) + "\n" + (self.answer or "").lower()

    def missing_label(self) -> str | None:
        return "answer" if self.answer is None else "supporting_facts" if self.facts is None else None

    def supporting(self, paragraph: Paragraph) -> list[int]:
        indices = (index - paragraph.first_sentence for name, index in self.facts or () if name == paragraph.document)
        return sorted({index for index in indices if 0 <= index < len(paragraph.sentences)})

    def gold(self) -> list[int]:
        """The paragraphs that hold a supporting sentence."""
        return [i for i, paragraph in enumerate(self.paragraphs) if self.supporting(paragraph)]

    def decision(self) -> str | None:
        word = (self.answer or "").strip().rstrip(".").lower()
        return word if word in ("yes", "no") else None


class MultihopAnswer(Answer):
    facts: Sequence[tuple[str, int | str]] = []
    selected: list[int] | None = None
    """The paragraphs that the reader was given."""


class HotpotRow(Row):
    """Official HotpotQA, its hub rows, and 2WikiMultihopQA."""

    id: str = Field(validation_alias=AliasChoices("_id", "id"))
    question: Question
    context: list[tuple[str, Annotated[list[str], Field(max_length=MAX_SENTENCES)]]] = Field(
        min_length=1, max_length=MAX_PARAGRAPHS
    )
    answer: str | None = None
    supporting_facts: list[Fact] | None = None

    @field_validator("context", "supporting_facts", mode="before")
    @classmethod
    def _pair_parallel_lists(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        titles, others = value.get("title"), value.get("sentences", value.get("sent_id"))
        if not (isinstance(titles, list) and isinstance(others, list) and len(titles) == len(others)):
            raise ValueError("needs 'title' and 'sentences' (or 'sent_id') lists of equal length")
        return list(zip(titles, others, strict=True))

    def record(self) -> MultihopQuestion:
        return MultihopQuestion(
            id=self.id,
            question=self.question,
            paragraphs=[_paragraph(title, sentences) for title, sentences in self.context],
            answer=self.answer,
            facts=self.supporting_facts,
        )


def _paragraph(title: str, sentences: list[str]) -> Paragraph:
    text, spans = "", []
    for sentence in sentences:
        # HotpotQA's sentences bring their own leading space; 2WikiMultihopQA's do not.
        if text[-1:].strip() and sentence[:1].strip():
            text += " "
        start = len(text)
        text += sentence
        spans.append(trimmed(text, start, len(text)))
    return Paragraph(document=title, title=title, text=text, sentences=spans)
