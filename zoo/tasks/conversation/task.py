"""The conversation task."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from zoo.downloads import Download
from zoo.tasks.base import Benchmark, Query, Table, Task
from zoo.tasks.conversation.metric import CoqaMetric, turn_scores
from zoo.tasks.conversation.records import Conversation, CoqaRow, SquadRow, Turn, TurnAnswer, answer_id
from zoo.tasks.shelf import Shelf
from zoo.tasks.types import MAX_QUESTION_CHARACTERS, Collection, Exchange, Passage, Row
from zoo.text.retrieval import best_first

_SUMS = {
    "train": "b0fdb2bc1bd38dd3ca2ce5fa2ac3e02c6288ac914f241ac409a655ffb6619fa6",
    "dev": "dfa367a9733ce53222918d0231d9b3bedc2b8ee831a2845f62dfc70701f2540a",
}
_PASSAGES_READ, _REMEMBERED = 3, 20
_HOST = "https://downloads.cs.stanford.edu/nlp/data/coqa/"


class _Prediction(Row):
    id: str
    turn_id: int
    answer: str


class Conversations(Task[Conversation, TurnAnswer]):
    benchmark = Benchmark(
        "coqa",
        "CoQA (Reddy et al. 2019); its passages are under CC BY-SA 4.0, Apache, and MCTest's and RACE's licences",
        (7_199, 500),
        {split: [Download(f"{_HOST}coqa-{split}-v1.0.json", sha)] for split, sha in _SUMS.items()},
    )
    record_type = Conversation
    answer_type = TurnAnswer
    headline = "f1"
    shown = ("f1", "em")
    whole_characters, merged_characters = 6_000, 1_500
    telltale_keys = frozenset({"story", "questions", "paragraphs"})

    def parse(self, row: dict[str, Any]) -> Iterable[Conversation]:
        return SquadRow.model_validate(row).records() if "paragraphs" in row else [CoqaRow.model_validate(row).record()]

    def from_query(self, query: Query, passages: Sequence[Passage]) -> Conversation:
        turns = [Turn(number=number, **dict(turn)) for number, turn in enumerate(query.history, 1)]
        record = Conversation(id=query.id, passages=list(passages), turns=[Turn(number=0, question=query.question)])
        found = next(((at, at + len(quote)) for quote in query.quotes if (at := record.story.find(quote)) >= 0), None)
        turns.append(Turn(number=len(turns) + 1, question=query.question, answer=query.answer, rationale=found))
        return record.model_copy(update={"turns": turns, "given": len(turns) - 1})

    def gather(self, query: Query, shelf: Shelf) -> list[Passage]:
        """A follow-up names little by itself, so the last turns join the search at half weight."""
        if sum(len(passage.text) + 2 for passage in shelf.passages[:100]) <= self.whole_characters + 2:
            return shelf.passages[:100]
        recent = " ".join(f"{turn.question} {turn.answer}" for turn in query.history[-2:])
        chosen, size = [], 0
        for number in best_first(shelf.scores(query.question) + shelf.scores(recent) / 2, _PASSAGES_READ):
            size += len(shelf.passages[number].text)
            if size <= self.whole_characters:
                chosen.append(number)
        return [shelf.passages[number] for number in sorted(chosen)]

    def next_query(self, text: str, earlier: tuple[Query, TurnAnswer] | None) -> Query:
        if earlier is None:
            return Query("chat", text, live=True)
        query, answer = earlier
        last = Exchange(question=query.question, answer=answer.text[:MAX_QUESTION_CHARACTERS])
        return Query("chat", text, [*query.history, last][-_REMEMBERED:], live=True)

    def quality(self, record: Conversation, answers: Mapping[str, TurnAnswer]) -> list[float]:
        turns = zip(record.answer_ids(), record.turns[record.given :], strict=True)
        return [turn_scores(answers[key].text, [turn.answer or "", *turn.other_answers])["f1"] for key, turn in turns]

    def without_evidence(
        self, record: Conversation, other: Conversation, collection: Collection, rng: np.random.Generator
    ) -> Conversation | None:
        if other.story == record.story:
            return None
        return record.model_copy(update={"passages": other.passages, "turns": record.turns[: record.given + 4]})

    def questions_of(self, record: Conversation) -> list[str]:
        return [turn.question for turn in record.turns[record.given :]]

    def expected_of(self, record: Conversation) -> list[str]:
        return [turn.answer or "" for turn in record.turns[record.given :]]

    def breakdown(self, records: Sequence[Conversation], answers: Mapping[str, TurnAnswer]) -> dict[str, Table]:
        by_turn = defaultdict(list)
        for record in records:
            for place, f1 in enumerate(self.quality(record, answers), record.given + 1):
                by_turn[place].append(f1)
        rows = [[place, 100 * fmean(scores), len(scores)] for place, scores in sorted(by_turn.items())]
        return {"f1_by_turn": Table(["turn", "f1", "answers"], rows)}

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
