"""A conversation about a passage, and the answer to one of its turns."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from zoo.tasks.base import Task, TaskRecord
from zoo.tasks.types import (
    MAX_QUESTION_CHARACTERS,
    Answer,
    Collection,
    Evidence,
    Exchange,
    Passage,
    Query,
    Question,
    Row,
)
from zoo.text.normalising import answer_words

MAX_TURNS = 200
MAX_STORY_CHARACTERS = 30_000
"""A longer story is searched, and its best passages are read."""
UNKNOWN = "unknown"
SPECIAL_ANSWERS = ("yes", "no", UNKNOWN)

_SEPARATOR = "\n\n"
_REMEMBERED = 20


class Turn(Row):
    number: int
    question: Question
    answer: str | None = None
    other_answers: list[str] = []
    rationale: tuple[int, int] | None = None
    id: str | None = None
    """The question's own id, in a data set that gives one."""
    official_answers: list[str] | None = None
    """What a data set's evaluator compares with, where that is not `answer` and `other_answers`."""

    def special(self) -> str | None:
        text = " ".join(answer_words(self.answer or ""))
        return text if text in SPECIAL_ANSWERS else None

    def references(self) -> list[str]:
        # Where a data set quotes its answers, "unknown" may be a quote like any other.
        quoted = self.official_answers or ()
        if self.special() == UNKNOWN and self.answer not in quoted:
            return []
        return [self.answer or "", *(text for text in self.other_answers if text != UNKNOWN or text in quoted)]

    def exchange(self) -> Exchange:
        return Exchange(question=self.question, answer=(self.answer or "")[:MAX_QUESTION_CHARACTERS])


class Conversation(TaskRecord):
    passages: list[Passage] = Field(min_length=1)
    turns: list[Turn] = Field(min_length=1, max_length=MAX_TURNS)
    given: int = 0
    """This many opening turns are history only, and are not to be answered."""
    domain: str = ""
    searched: bool = False

    @model_validator(mode="after")
    def _turns_differ(self) -> Self:
        if len({turn.number for turn in self.turns}) < len(self.turns):
            raise ValueError("field 'turn_id': used twice")
        return self

    @classmethod
    def from_query(cls, query: Query, passages: Sequence[Passage]) -> Self:
        history = [Turn(number=number, **dict(turn)) for number, turn in enumerate(query.history, 1)]
        history = history[1 - MAX_TURNS :]
        answer, *others = [None] if query.answers is None else query.answers or [UNKNOWN]
        turn = Turn(
            number=len(query.history) + 1,
            question=query.in_context(turns=0),
            answer=answer,
            other_answers=others,
            rationale=_place_in_story(passages, query.support),
        )
        return cls(id=query.id, passages=list(passages), turns=[*history, turn], given=len(history))

    @property
    def story(self) -> str:
        return _SEPARATOR.join(passage.text for passage in self.passages)

    @property
    def asked(self) -> list[Turn]:
        """The turns that are to be answered."""
        return self.turns[self.given :]

    def passage_starts(self) -> list[int]:
        return _starts(self.passages)

    def passage_at(self, position: int) -> tuple[Passage, int]:
        """The passage at a position in the story, and where that passage starts."""
        starts = self.passage_starts()
        index = bisect_right(starts, position) - 1
        return self.passages[index], starts[index]

    def answer_id(self, turn: Turn) -> str:
        return turn.id or turn_answer_id(self.id, turn.number)

    def answer_ids(self) -> list[str]:
        return [self.answer_id(turn) for turn in self.asked]

    def answered_as(self, answer_id: str) -> Self:
        return self.model_copy(
            update={"turns": [*self.turns[:-1], self.turns[-1].model_copy(update={"id": answer_id})]}
        )

    def questions(self) -> list[str]:
        return [turn.question for turn in self.asked]

    def references(self) -> list[list[str]]:
        return [turn.references() for turn in self.asked]

    def missing_label(self) -> str | None:
        return "answers" if any(turn.answer is None for turn in self.turns) else None

    def queries(self) -> Iterator[tuple[Query, list[Passage]]]:
        for place, turn in enumerate(self.asked, self.given):
            support = []
            if turn.rationale and turn.special() != UNKNOWN:
                passage, offset = self.passage_at(turn.rationale[0])
                support = [passage.evidence(turn.rationale[0] - offset, turn.rationale[1] - offset)]
            history = [earlier.exchange() for earlier in self.turns[:place]]
            answers = None if turn.answer is None else turn.references()
            yield Query(self.answer_id(turn), turn.question, history, answers=answers, support=support), self.passages

    def as_searched(self) -> Self:
        return self.model_copy(update={"searched": True})

    def identity(self) -> str:
        if not self.searched:
            return self.format1_identity()
        # Another search, such as training's, would choose other passages.
        return "\n".join(f"{turn.question} {turn.answer}" for turn in self.turns)

    def format1_identity(self) -> str:
        # A CoQA story, which has a domain, has one conversation, so any run of its turns stands for all of it.
        questions = [] if self.domain else [turn.question for turn in self.turns]
        return " ".join([*(word for passage in self.passages for word in passage.original.split()), *questions])

    def is_too_long(self) -> bool:
        return len(self.story) > MAX_STORY_CHARACTERS

    def without_evidence(self, other: Self, collection: Collection, rng: np.random.Generator) -> Self | None:
        if other.story == self.story:
            return None
        return self.model_copy(update={"passages": other.passages, "turns": self.turns[: self.given + 4]})


def turn_answer_id(story_id: str, number: int) -> str:
    return f"{story_id}#{number}"


def _starts(passages: Sequence[Passage]) -> list[int]:
    return [0, *accumulate(len(passage.text) + len(_SEPARATOR) for passage in passages[:-1])]


def _place_in_story(passages: Sequence[Passage], support: Sequence[Evidence]) -> tuple[int, int] | None:
    for item in support:
        for passage, offset in zip(passages, _starts(passages), strict=False):
            if span := passage.span_of(item):
                return offset + span[0], offset + span[1]
    return None


class TurnAnswer(Answer):
    story_id: str
    turn_id: int
    span: Evidence | None = None
    """Where the answer was cut from. The evidence is the sentence around it."""


def _next_turn(text: str, earlier: tuple[Query, TurnAnswer] | None) -> Query:
    if earlier is None:
        return Query("chat", text, live=True)
    query, answer = earlier
    last = Exchange(question=query.question, answer=answer.text[:MAX_QUESTION_CHARACTERS])
    return Query("chat", text, [*query.history, last][-_REMEMBERED:], query.scenario, live=True)


CONVERSATION = Task("conversation", Conversation, TurnAnswer, benchmark="coqa", next_query=_next_turn)
