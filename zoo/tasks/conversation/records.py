"""A conversation about a passage, and the file layouts that hold one."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Annotated, Any

from pydantic import Field, model_validator

from zoo.tasks.scoring import answer_words
from zoo.tasks.types import Answer, Evidence, Passage, Question, Record, Row

MAX_TURNS = 200
MAX_STORY_CHARACTERS = 30_000
SPECIAL_ANSWERS = ("yes", "no", "unknown")

Story = Annotated[str, Field(max_length=MAX_STORY_CHARACTERS)]
_SEPARATOR = "\n\n"


class Turn(Row):
    number: int
    question: Question
    answer: Question | None = None
    other_answers: list[str] = []
    rationale: tuple[int, int] | None = None

    def special(self) -> str | None:
        text = " ".join(answer_words(self.answer or ""))
        return text if text in SPECIAL_ANSWERS else None


class Conversation(Record):
    passages: list[Passage] = Field(min_length=1)
    turns: list[Turn] = Field(min_length=1, max_length=MAX_TURNS)
    given: int = 0
    """This many opening turns are history only, and are not to be answered."""
    domain: str = ""

    @model_validator(mode="after")
    def _fits(self) -> "Conversation":
        if len(self.story) > MAX_STORY_CHARACTERS:
            raise ValueError(f"field 'documents': more than {MAX_STORY_CHARACTERS:,} characters")
        if len({turn.number for turn in self.turns}) < len(self.turns):
            raise ValueError("field 'turn_id': used twice")
        return self

    @property
    def story(self) -> str:
        return _SEPARATOR.join(passage.text for passage in self.passages)

    def passage_starts(self) -> list[int]:
        return [0, *accumulate(len(passage.text) + len(_SEPARATOR) for passage in self.passages[:-1])]

    def passage_at(self, position: int) -> tuple[Passage, int]:
        """The passage at a position in the story, and where that passage starts."""
        starts = self.passage_starts()
        index = bisect_right(starts, position) - 1
        return self.passages[index], starts[index]

    def identity(self) -> str:
        # A CoQA story, which has a domain, has one conversation, so any run of its turns stands for all of it.
        questions = [] if self.domain else [turn.question for turn in self.turns]
        return " ".join([*self.story.split(), *questions])

    def missing_label(self) -> str | None:
        return "answers" if any(turn.answer is None for turn in self.turns) else None

    def answer_ids(self) -> list[str]:
        return [answer_id(self.id, turn.number) for turn in self.turns[self.given :]]


def answer_id(story_id: str, number: int) -> str:
    return f"{story_id}#{number}"


class TurnAnswer(Answer):
    story_id: str
    turn_id: int
    span: Evidence | None = None
    """Where the answer was cut from. The evidence is the sentence around it."""


class _CoqaQuestion(Row):
    input_text: Question
    turn_id: int | None = None


class _CoqaAnswer(_CoqaQuestion):
    span_start: int | None = None
    span_end: int | None = None

    def rationale(self) -> tuple[int, int] | None:
        start, end = self.span_start, self.span_end
        return None if start is None or end is None or start < 0 else (start, end)


class CoqaRow(Row):
    id: str
    story: Story
    source: str | None = None
    questions: list[_CoqaQuestion] = Field(min_length=1, max_length=MAX_TURNS)
    answers: list[_CoqaAnswer] | None = None
    additional_answers: dict[str, list[_CoqaAnswer]] | None = None

    def record(self) -> Conversation:
        answers = _by_turn(self.answers or [], "answers")
        others = [_by_turn(items, "additional_answers") for items in (self.additional_answers or {}).values()]
        turns = []
        for number, question in sorted(_by_turn(self.questions, "questions").items()):
            answer = answers.get(number)
            turns.append(
                Turn(
                    number=number,
                    question=question.input_text,
                    answer=answer and answer.input_text,
                    other_answers=[items[number].input_text for items in others if number in items],
                    rationale=answer and answer.rationale(),
                )
            )
        passage = Passage(document=self.id, text=self.story)
        return Conversation(id=self.id, passages=[passage], turns=turns, domain=(self.source or "").lower())


def _by_turn(items: list[Any], field: str) -> dict[int, Any]:
    numbered = {place if item.turn_id is None else item.turn_id: item for place, item in enumerate(items, 1)}
    if len(numbered) < len(items):
        raise ValueError(f"field '{field}': a turn_id is used twice")
    return numbered


class _Span(Row):
    text: str
    answer_start: int = -1


class _SquadQuestion(Row):
    id: str
    question: Question
    answers: list[_Span] | None = None
    orig_answer: _Span | None = None
    is_impossible: bool = False

    def turn(self, number: int) -> Turn:
        spans = self.answers or []
        main = self.orig_answer or next(iter(spans), None)
        texts = [span.text for span in spans if span is not main]
        if self.orig_answer and self.orig_answer.text in texts:
            texts.remove(self.orig_answer.text)
        answer, *others = ["unknown" if text == "CANNOTANSWER" else text for text in (main and main.text, *texts)]
        return Turn(
            number=number,
            question=self.question,
            answer="unknown" if self.is_impossible else answer,
            other_answers=others,
            rationale=(main.answer_start, main.answer_start + len(main.text))
            if main and main.answer_start >= 0
            else None,
        )


class _SquadParagraph(Row):
    id: str | None = None
    context: Story
    qas: list[_SquadQuestion] = Field(max_length=MAX_TURNS)


class SquadRow(Row):
    """A SQuAD or QuAC article. A QuAC paragraph is one conversation; a SQuAD question stands alone."""

    paragraphs: list[_SquadParagraph]

    def records(self) -> Iterator[Conversation]:
        for paragraph in self.paragraphs:
            story = paragraph.context.removesuffix(" CANNOTANSWER")
            is_dialogue = paragraph.id and paragraph.qas and story != paragraph.context
            groups = (
                [(paragraph.id or "", paragraph.qas)] if is_dialogue else [(item.id, [item]) for item in paragraph.qas]
            )
            for name, questions in groups:
                turns = [item.turn(number) for number, item in enumerate(questions, 1)]
                yield Conversation(id=name, passages=[Passage(document=name, text=story)], turns=turns)
