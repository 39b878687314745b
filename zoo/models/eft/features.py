"""Turns to one encoder input per candidate rule."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import xxhash
from torch import Tensor

from zoo.data.features import Features, Featuriser, ints
from zoo.layers.common import Ragged, longs
from zoo.models.eft.scenarios import with_scenario
from zoo.models.eft.settings import EFTSettings
from zoo.models.eft.t5 import T5
from zoo.tasks.rules.edus import edu_spans
from zoo.tasks.rules.entailment import STATES, edu_states
from zoo.tasks.rules.records import RuleTurn, yes_or_no
from zoo.tasks.rules.task import rules_for
from zoo.tasks.types import Collection, Passage
from zoo.text.retrieval import Index, Retriever, best_first
from zoo.text.windows import Sequences

RETRIEVED = 20
_MIN_RULE_ROOM = 128
_MEMORY_STEP = 16
_SCORE_SCALE = 1000


class Candidate(NamedTuple):
    name: str
    rule: Passage
    markers: np.ndarray
    """Rows of the marker tokens: one per EDU, then the question's, the scenario's and each history turn's."""


class Targets(NamedTuple):
    inputs: Tensor
    labels: Tensor
    layout: Ragged
    gold: Tensor
    """The gold rule's place among each example's candidates."""
    markers: Tensor
    marker_layout: Ragged
    states: Tensor
    """The state of each of the gold rule's markers; -1 for the dialogue's."""


class Inputs(NamedTuple):
    sequences: Sequences
    tokens: Ragged
    """Tokens by example."""
    candidates: list[list[Candidate]]
    retrieved: list[list[str]]
    layout: Ragged
    """Candidates by example."""
    summary_rows: Tensor
    summary_groups: Tensor
    """For each candidate, two groups of rows to average: its rule's and its dialogue's."""
    retrieval_scores: Tensor
    targets: Targets | None


class EFTFeaturiser(Featuriser[RuleTurn]):
    """Retrieval and labels are cached. The rules of a training example are drawn afresh at each step."""

    def __init__(
        self,
        settings: EFTSettings,
        t5: T5,
        retriever: Retriever,
        retriever_key: str,
        collection: Collection,
        cache: Path | None,
    ) -> None:
        self.settings, self.pieces, self.start, self.end = settings, t5.pieces, t5.start, t5.end
        self.retriever, self.retriever_key, self.collection, self.cache = retriever, retriever_key, collection, cache
        self.names = list(collection)
        # T5's sentinel tokens serve as markers, so the vocabulary does not grow.
        self.edu_marker, self.question_marker, self.context_marker = (
            self.pieces.special(f"<extra_id_{i}>") for i in range(3)
        )
        self.prefix = self.pieces.ids([settings.prefix])[0]
        self._seen = np.empty(0, int)
        self._scenarios: list[tuple[str | None, str]] = []
        self._rule_ids: dict[str, np.ndarray] = {}

    def __getstate__(self) -> dict[str, Any]:
        # Loader processes only collate, which needs no retriever.
        return {key: value for key, value in vars(self).items() if key not in ("retriever", "_index")}

    def key(self) -> Any:
        chosen = {"retrieved_pool", "random_pool", "history_in_query", "lexical_weight", "fused"}
        return [self.settings.model_dump(include=chosen), self.retriever_key]

    @cached_property
    def _index(self) -> Index:
        return self.retriever.index([rule.text for rule in self.collection.values()], self.cache)

    def survey(self, records: Iterable[RuleTurn]) -> None:
        gold, scenarios = set(), set()
        for record in records:
            if not record.rules:
                gold.add(record.gold_rule)
                if record.scenario:
                    scenarios.add((record.gold_rule, record.scenario))
        self._seen = np.array([number for number, name in enumerate(self.names) if name in gold], int)
        self._scenarios = sorted(scenarios)

    def prepare(self, records: Sequence[RuleTurn], training: bool) -> list[Features]:
        queries = [record.query(self.settings.history_in_query) for record in records]
        shared = [query for query, record in zip(queries, records, strict=True) if not record.rules]
        found = iter(self._index(shared) if shared else ())
        rows = []
        for record, query in zip(records, queries, strict=True):
            scores = (
                self.retriever.index([rule.text for rule in record.rules])([query])[0] if record.rules else next(found)
            )
            row = (
                self._training_pool(record, scores)
                if training
                else {"pool": ints(best_first(scores, max(RETRIEVED, self.settings.fused)))}
            )
            row["scores"] = ints(scores[row["pool"]] * _SCORE_SCALE)
            rules = record.rules or [self.collection[self.names[i]] for i in row["pool"][: self.settings.fused]]
            row["size"] = ints(sum(len(query) + len(rule.text) for rule in rules))
            rows.append(row)
        return rows

    def _training_pool(self, record: RuleTurn, scores: np.ndarray) -> Features:
        """The gold rule, then retrieved seen rules, then random seen rules."""
        rules = rules_for(record, self.collection)
        gold = list(rules).index(record.gold_rule or "")
        others = np.arange(len(rules)) if record.rules else self._seen
        others = others[others != gold]
        ranked, cut = others[best_first(scores[others], len(others))], self.settings.retrieved_pool - 1
        rng = np.random.default_rng(xxhash.xxh3_64_intdigest(record.id.encode()))
        rule = rules[record.gold_rule or ""].text
        states = edu_states(rule, edu_spans(rule), [*record.evidence, *record.history])
        drawn = [self._scenarios[i] for i in rng.integers(len(self._scenarios), size=4)] if self._scenarios else []
        unrelated = "\0".join(text for name, text in drawn if name != record.gold_rule)
        return {
            "pool": ints(gold, ranked[:cut], rng.permutation(ranked[cut:])[: self.settings.random_pool]),
            "states": ints([STATES.index(state) for state in states]),
            "unrelated": np.frombuffer(unrelated.encode(), np.uint8),
            "unusable": ints(0),
        }

    def collate(
        self, records: Sequence[RuleTurn], features: Sequence[Features], rng: np.random.Generator | None
    ) -> Inputs:
        sequences, candidates, retrieved, sizes, summaries, scores, gold = Sequences(), [], [], [], [], [], []
        for record, row in zip(records, features, strict=True):
            rules, names = (
                rules_for(record, self.collection),
                self.names if not record.rules else [str(i) for i in range(len(record.rules))],
            )
            picks = self._picks(row, rng)
            if rng and not record.scenario and rng.random() < self.settings.augment:
                record = with_scenario(record, list(filter(None, row["unrelated"].tobytes().decode().split("\0"))), rng)
            dialogue, before, own = self._dialogue(record), sequences.total, []
            limit = max(self.settings.source_length, len(self.prefix) + len(dialogue) + _MIN_RULE_ROOM)
            for name in (names[number] for number in row["pool"][picks]):
                body = self._rule(rules[name].text)
                placed = sequences.add(self.prefix, body, dialogue, limit)
                turns = np.isin(dialogue, (self.question_marker, self.context_marker))
                own.append(
                    Candidate(
                        name, rules[name], np.concatenate([placed.body[body == self.edu_marker], placed.suffix[turns]])
                    )
                )
                summaries += [placed.body, placed.suffix]
            candidates.append(own)
            retrieved.append([names[number] for number in row["pool"]])
            sizes.append(sequences.total - before)
            scores.append(row["scores"][picks] / _SCORE_SCALE)
            gold.append(int(picks.argmin()))
        return Inputs(
            sequences,
            Ragged.of(sizes, _MEMORY_STEP),
            candidates,
            retrieved,
            Ragged.of([len(own) for own in candidates]),
            longs(np.concatenate(summaries)),
            longs(np.repeat(np.arange(len(summaries)), [len(rows) for rows in summaries])),
            torch.from_numpy(np.concatenate(scores)).float(),
            self._targets(records, features, candidates, gold) if rng else None,
        )

    def _picks(self, row: Features, rng: np.random.Generator | None) -> np.ndarray:
        """Places in the pool. In training, place 0 is the gold rule."""
        if rng is None:
            return np.arange(min(self.settings.fused, len(row["pool"])))
        others = 1 + rng.permutation(len(row["pool"]) - 1)[: self.settings.fused_in_training - 1]
        picks = np.concatenate([[0], np.sort(others)])
        return rng.permutation(picks) if self.settings.shuffle else picks

    def _rule(self, text: str) -> np.ndarray:
        if text not in self._rule_ids:
            edus = self.pieces.ids([text[start:end] for start, end in edu_spans(text)])
            self._rule_ids[text] = ints(*(part for ids in edus for part in (self.edu_marker, ids)))
        return self._rule_ids[text]

    def _dialogue(self, record: RuleTurn) -> np.ndarray:
        context = [f"scenario: {record.scenario}"] if record.scenario.strip() else []
        context += [
            f"asked: {turn.question} {(yes_or_no(turn.answer) or '').title() or turn.answer}" for turn in record.history
        ]
        question, *others = self.pieces.ids([f"question: {record.question}", *context])
        return ints(
            self.question_marker, question, *(part for ids in others for part in (self.context_marker, ids)), self.end
        )

    def _targets(
        self,
        records: Sequence[RuleTurn],
        features: Sequence[Features],
        candidates: list[list[Candidate]],
        gold: list[int],
    ) -> Targets:
        answers = self.pieces.ids(
            [yes_or_no(record.answer or "") or (record.answer or "").lower() for record in records]
        )
        markers = [own[place].markers for own, place in zip(candidates, gold, strict=True)]
        states = [
            ints(row["states"], [-1] * (len(rows) - len(row["states"])))
            for row, rows in zip(features, markers, strict=True)
        ]
        return Targets(
            longs(ints(*(part for ids in answers for part in (self.start, ids)))),
            longs(ints(*(part for ids in answers for part in (ids, self.end)))),
            Ragged.of([len(ids) + 1 for ids in answers]),
            longs(gold),
            longs(np.concatenate(markers)),
            Ragged.of([len(rows) for rows in markers]),
            longs(np.concatenate(states)),
        )
