"""The rule-following task, and its retrieval step as a task of its own."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zoo.downloads import Download
from zoo.errors import UserError
from zoo.tasks.base import Benchmark, Query, Table, Task
from zoo.tasks.rules.collection import read_rules
from zoo.tasks.rules.metric import RetrievalMetric, SharcMetric
from zoo.tasks.rules.records import DECISIONS, RuleAnswer, RuleTurn, SharcRow, yes_or_no
from zoo.tasks.rules.search import rules_for
from zoo.tasks.shelf import Shelf
from zoo.tasks.types import Collection, Exchange, Passage, Row
from zoo.text.sentences import sentence_spans

_HOST = (
    "https://raw.githubusercontent.com/Yifan-Gao/open_retrieval_conversational_machine_reading/"
    "309c4ea3a7cc4c7a815d7f46292d91fc9a0de581/data/"
)
_UNRELATED_RULES = 8
_SUMS = {
    "train": "46ac9920a27fa0bedca59b0cb25a791aee2dee85508b6f518384342e4a1bbe51",
    "dev": "f58623a43829eb369a4bce1886f5b33790b939f404b27fdeb89fbce7d64061fd",
    "test": "a2ecee7f1cb014f28c862fa44df813501fb2f31a3c1ed64279efcf9e21ef4ce3",
}


class _Prediction(Row):
    utterance_id: str
    answer: str = ""
    retrieved: list[str] | None = None


class Rules(Task[RuleTurn, RuleAnswer]):
    benchmark = Benchmark(
        "or_sharc",
        "OR-ShARC (Gao et al. 2021), from ShARC (Saeidi et al. 2018), CC BY-SA 3.0",
        (17_936, 1_105),
        {split: [Download(f"{_HOST}open_retrieval_sharc_{split}.json", sha)] for split, sha in _SUMS.items()},
        collection=Download(
            f"{_HOST}id2snippet.json", "859a6c9fca2b153ff72b834b9fcef520117b09088d4da9a66f6b1db48b8f7124"
        ),
    )
    record_type = RuleTurn
    answer_type = RuleAnswer
    headline = "micro"
    shown: tuple[str, ...] = ("micro", "macro", "f1_bleu1", "f1_bleu4", "top1", "rule_accuracy")
    whole_characters, merged_characters = 600, 1_500
    telltale_keys = frozenset({"utterance_id", "gold_snippet_id", "snippet"})

    def parse(self, row: dict[str, Any]) -> Iterable[RuleTurn]:
        return [SharcRow.model_validate(row).record()]

    def from_query(self, query: Query, passages: Sequence[Passage]) -> RuleTurn:
        quoted = [i for i, passage in enumerate(passages) if any(quote in passage.text for quote in query.quotes)]
        return RuleTurn(
            id=query.id,
            question=query.question,
            scenario=query.scenario,
            history=list(query.history),
            rules=list(passages),
            answer=query.answer,
            live=query.live,
            gold_rule=str(quoted[0]) if quoted else "0" if len(passages) == 1 else None,
        )

    def gather(self, query: Query, shelf: Shelf) -> list[Passage]:
        return []

    def next_query(self, text: str, earlier: tuple[Query, RuleAnswer] | None) -> Query:
        """After a follow-up question, anything but a new question is the reply to it."""
        if earlier and earlier[1].decision == "inquire" and not text.rstrip().endswith("?"):
            query, answer = earlier
            return replace(query, history=[*query.history, Exchange(question=answer.text, answer=text)])
        if yes_or_no(text):
            raise UserError("no follow-up question is waiting for a reply; ask a new question")
        sentences = [text[start:end] for start, end in sentence_spans(text)] or [text]
        asked = next((i for i, sentence in enumerate(sentences) if sentence.endswith("?")), len(sentences) - 1)
        return Query("chat", sentences.pop(asked), scenario=" ".join(sentences), live=True)

    def quality(self, record: RuleTurn, answers: Mapping[str, RuleAnswer]) -> list[float]:
        return [float(answers[record.id].decision == record.decision())]

    def without_evidence(
        self, record: RuleTurn, other: RuleTurn, collection: Collection, rng: np.random.Generator
    ) -> RuleTurn | None:
        own = rules_for(record, collection).get(record.gold_rule or "")
        others = [rule for rule in rules_for(other, collection).values() if own and rule.text != own.text]
        rules = [others[i] for i in rng.permutation(len(others))[:_UNRELATED_RULES]]
        return record.model_copy(update={"rules": rules}) if rules else None

    def questions_of(self, record: RuleTurn) -> list[str]:
        turns = (f"({turn.question} {turn.answer})" for turn in record.history)
        return [" ".join([record.scenario, record.question, *turns]).strip()]

    def expected_of(self, record: RuleTurn) -> list[str]:
        return [record.answer or ""]

    def breakdown(self, records: Sequence[RuleTurn], answers: Mapping[str, RuleAnswer]) -> dict[str, Table]:
        counts = Counter((record.decision(), answers[record.id].decision) for record in records)
        rows = [[gold, *(counts[gold, predicted] for predicted in DECISIONS)] for gold in DECISIONS]
        return {"confusion": Table(["gold", *DECISIONS], rows)}

    def metric(self) -> RetrievalMetric:
        return SharcMetric()

    def to_official(self, answers: Sequence[RuleAnswer]) -> Any:
        return [{"utterance_id": answer.id, "answer": answer.text} for answer in answers]

    def from_official(self, row: dict[str, Any]) -> Iterable[RuleAnswer]:
        given = _Prediction.model_validate(row)
        if not {"answer", "retrieved"} & given.model_fields_set:
            raise ValueError("field 'answer': missing")
        return [RuleAnswer(id=given.utterance_id, text=given.answer, retrieved=given.retrieved)]

    def read_collection(self, path: Path) -> Collection:
        return read_rules(path)

    def check(self, record: RuleTurn, collection: Collection, training: bool) -> None:
        if "question" not in record.model_fields_set:
            raise ValueError("field 'question': missing")
        if not (record.rules or collection):
            raise ValueError("field 'snippet': missing, and there are no rules to look up; give --data.rules")
        if training and record.gold_rule not in rules_for(record, collection):
            if record.rules:
                raise ValueError("field 'evidence': must quote the rule that applies, since there are several")
            raise ValueError(f"field 'gold_snippet_id': {record.gold_rule!r} is not among the rules")


class RuleRetrieval(Rules):
    headline = "top5"
    shown = ("top1", "top5", "top10", "top20")

    def metric(self) -> RetrievalMetric:
        return RetrievalMetric()

    def quality(self, record: RuleTurn, answers: Mapping[str, RuleAnswer]) -> list[float]:
        return [float([record.gold_rule] == (answers[record.id].retrieved or [])[:1])]

    def expected_of(self, record: RuleTurn) -> list[str]:
        return [f"rule {record.gold_rule}"]

    def breakdown(self, records: Sequence[RuleTurn], answers: Mapping[str, RuleAnswer]) -> dict[str, Table]:
        return {}

    def to_official(self, answers: Sequence[RuleAnswer]) -> Any:
        return [{"utterance_id": answer.id, "retrieved": answer.retrieved} for answer in answers]


RULES, RULE_RETRIEVAL = Rules(), RuleRetrieval()
