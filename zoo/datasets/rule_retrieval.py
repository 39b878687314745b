"""A rule data set as a retriever is scored on it: how often the gold rule is among the first few."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from zoo.datasets.base import Answers, DataSet, Judged, as_json
from zoo.tasks.base import Record
from zoo.tasks.rules.records import RULE_RETRIEVAL, RuleAnswer, RuleTurn
from zoo.tasks.types import Answer

_DEPTHS = (1, 5, 10, 20)
TOP_SCORES = tuple(f"top{depth}" for depth in _DEPTHS)
SUBSETS = ("", "seen_", "unseen_")


def subsets_of(record: RuleTurn) -> list[str]:
    """The prefixes of the scores that the record counts towards."""
    return [""] if record.seen is None else ["", "seen_" if record.seen else "unseen_"]


def by_subset(record: RuleTurn, scores: dict[str, float]) -> dict[str, float]:
    return {prefix + name: value for prefix in subsets_of(record) for name, value in scores.items()}


def top_scores(record: RuleTurn, answer: Answer | None) -> dict[str, float]:
    if not isinstance(answer, RuleAnswer) or answer.retrieved is None or record.gold_rule is None:
        return {}
    return {f"top{depth}": float(record.gold_rule in answer.retrieved[:depth]) for depth in _DEPTHS}


class RuleRetrieval(DataSet):
    task = RULE_RETRIEVAL
    score_names = tuple(prefix + name for prefix in SUBSETS for name in TOP_SCORES)
    shown = TOP_SCORES
    headline = "top5"

    def __init__(self, dialogues: DataSet) -> None:
        self.dialogues, self.name = dialogues, dialogues.name

    def registered_name(self) -> str:
        return self.dialogues.registered_name()

    def read(self, row: dict[str, Any], number: int) -> Iterable[Record]:
        return self.dialogues.read(row, number)

    def measure(self, record: RuleTurn, answers: Answers) -> Iterator[dict[str, float]]:
        yield by_subset(record, top_scores(record, answers.get(record.id)))

    def quality(self, record: RuleTurn, answers: Answers) -> list[float]:
        return [top_scores(record, answers[record.id]).get("top1", 0.0)]

    def judged(self, records: Iterable[RuleTurn], answers: Iterable[Answer]) -> Iterator[Judged]:
        return super().judged(
            [item.model_copy(update={"answer": f"rule {item.gold_rule}"}) for item in records], answers
        )

    def write_predictions(self, records: Sequence[RuleTurn], answers: Answers) -> str:
        return as_json([{"utterance_id": record.id, "retrieved": answers[record.id].retrieved} for record in records])
