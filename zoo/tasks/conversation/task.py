"""The conversation task."""

from collections.abc import Iterable, Sequence
from typing import Any

from zoo.downloads import Download
from zoo.tasks.base import Benchmark, Query, Task
from zoo.tasks.conversation.metric import CoqaMetric
from zoo.tasks.conversation.records import Conversation, CoqaRow, SquadRow, Turn, TurnAnswer, answer_id
from zoo.tasks.types import Passage, Row

_SUMS = {
    "train": "b0fdb2bc1bd38dd3ca2ce5fa2ac3e02c6288ac914f241ac409a655ffb6619fa6",
    "dev": "dfa367a9733ce53222918d0231d9b3bedc2b8ee831a2845f62dfc70701f2540a",
}
_HOST = "https://downloads.cs.stanford.edu/nlp/data/coqa/"


class _Prediction(Row):
    id: str
    turn_id: int
    answer: str


class Conversations(Task[Conversation, TurnAnswer]):
    benchmark = Benchmark(
        "coqa",
        "CoQA (Reddy et al. 2019); passages under their domains' licences (CC BY-SA 4.0, Apache, MCTest's and RACE's own)",
        {split: [Download(f"{_HOST}coqa-{split}-v1.0.json", sha)] for split, sha in _SUMS.items()},
    )
    record_type = Conversation
    headline = "f1"
    shown = ("f1", "em")
    telltale_keys = frozenset({"story", "questions", "paragraphs"})

    def parse(self, row: dict[str, Any]) -> Iterable[Conversation]:
        return SquadRow.model_validate(row).records() if "paragraphs" in row else [CoqaRow.model_validate(row).record()]

    def from_query(self, query: Query, passages: Sequence[Passage]) -> Conversation:
        turns = [Turn(number=number, **dict(turn)) for number, turn in enumerate(query.history, 1)]
        record = Conversation(id=query.id, passages=list(passages), turns=[Turn(number=0, question=query.question)])
        found = next(((at, at + len(quote)) for quote in query.quotes if (at := record.story.find(quote)) >= 0), None)
        turns.append(Turn(number=len(turns) + 1, question=query.question, answer=query.answer, rationale=found))
        return record.model_copy(update={"turns": turns, "given": len(turns) - 1})

    def question_of(self, record: Conversation) -> str:
        return record.turns[record.given].question

    def metric(self) -> CoqaMetric:
        return CoqaMetric()

    def to_official(self, answers: Sequence[TurnAnswer]) -> Any:
        return [{"id": answer.story_id, "turn_id": answer.turn_id, "answer": answer.text} for answer in answers]

    def from_official(self, row: dict[str, Any]) -> Iterable[TurnAnswer]:
        given = _Prediction.model_validate(row)
        return [
            TurnAnswer(
                id=answer_id(given.id, given.turn_id), text=given.answer, story_id=given.id, turn_id=given.turn_id
            )
        ]


CONVERSATION = Conversations()
