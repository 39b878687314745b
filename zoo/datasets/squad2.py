"""SQuAD 2, and any file in a layout of SQuAD's: articles, paragraphs, or one question to a row as on the hub."""

from collections.abc import Iterator
from typing import Any

from pydantic import AliasChoices, Field, field_validator

from zoo.datasets.base import DataSet, rows_from_columns
from zoo.downloads import Download
from zoo.tasks.conversation.records import CONVERSATION, UNKNOWN, Conversation, Turn
from zoo.tasks.types import Passage, Question, Row

_HOST = "https://rajpurkar.github.io/SQuAD-explorer/dataset/"
_SUMS = {
    "train": "68dcfbb971bd3e96d5b46c7177b16c1a4e7d4bdef19fb204502738552dede002",
    "dev": "80a5225e94905956a6446d296ca1093975c4d3b3260f1d6c8f68bc2ab77182d8",
}


class Span(Row):
    text: str
    answer_start: int = -1

    def place(self, context: str) -> tuple[int, int] | None:
        """Annotation tools often leave the offset a little out, so the nearest occurrence is taken."""
        start = max(0, self.answer_start)
        after, before = context.find(self.text, start), context.rfind(self.text, 0, start + len(self.text))
        if found := [place for place in (after, before) if place >= 0 and self.text]:
            nearest = min(found, key=lambda place: abs(place - start))
            return nearest, nearest + len(self.text)
        return None


class SquadQuestion(Row):
    id: str | None = None
    question: Question
    answers: list[Span] | None = Field(default=None, validation_alias=AliasChoices("answers", "answer"))
    is_impossible: bool = False

    @field_validator("answers", mode="before")
    @classmethod
    def _as_spans(cls, value: Any) -> Any:
        items = rows_from_columns([value] if isinstance(value, str) else value)
        if not isinstance(items, list):
            return items
        return [{"text": item} if isinstance(item, str) else item for item in items if item != ""]


class _Paragraph(Row):
    context: str
    qas: list[SquadQuestion]


class _Article(Row):
    title: str | None = None
    paragraphs: list[_Paragraph]


class _FlatRow(SquadQuestion):
    title: str | None = None
    context: str = Field(validation_alias=AliasChoices("context", "passage"))


def _record(question: SquadQuestion, context: str, title: str | None, default_id: str) -> Conversation:
    """A question stands alone, as a conversation of one turn."""
    name = default_id if question.id is None else question.id
    spans = [] if question.is_impossible else question.answers
    texts = None if spans is None else [span.text for span in spans]
    turn = Turn(
        number=1,
        id=name,
        question=question.question,
        answer=None if texts is None else next(iter(texts), UNKNOWN),
        other_answers=texts[1:] if texts else [],
        official_answers=texts,
        rationale=spans[0].place(context) if spans else None,
    )
    passage = Passage(document=name, text=context, title=(title or "").replace("_", " "))
    return Conversation(id=name, passages=[passage], turns=[turn])


class SQuAD2(DataSet):
    name = "squad2"
    credit = "SQuAD 2.0 (Rajpurkar et al. 2018), CC BY-SA 4.0"
    task = CONVERSATION
    downloads = {split: [Download(f"{_HOST}{split}-v2.0.json", sha)] for split, sha in _SUMS.items()}
    shown = ("f1", "em", "has_answer_f1", "no_answer_accuracy")

    def recognises(self, row: dict[str, Any]) -> bool:
        return not row.keys().isdisjoint({"paragraphs", "qas", "context", "passage"})

    def read(self, row: dict[str, Any], number: int) -> Iterator[Conversation]:
        if "paragraphs" not in row and "qas" not in row:
            flat = _FlatRow.model_validate(row)
            yield _record(flat, flat.context, flat.title, str(number))
            return
        article = _Article.model_validate(row if "paragraphs" in row else row | {"paragraphs": [row]})
        questions = ((item, paragraph.context) for paragraph in article.paragraphs for item in paragraph.qas)
        for place, (question, context) in enumerate(questions, 1):
            yield _record(question, context, article.title, f"{number}-{place}")
