"""Turns to one encoder input per candidate rule."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from zoo.data.features import Features, Featuriser, Opaque, ints
from zoo.layers.common import Ragged, longs
from zoo.models.eft.judge import VERDICTS, prompted
from zoo.models.eft.settings import EFTSettings
from zoo.models.eft.t5 import T5
from zoo.tasks.rules.edus import edu_spans
from zoo.tasks.rules.entailment import STATES, closest_span, edu_states
from zoo.tasks.rules.lessons import lessons
from zoo.tasks.rules.records import RuleTurn, yes_or_no
from zoo.tasks.types import Collection, Exchange, Passage
from zoo.text.windows import Placed, Sequences

_MIN_RULE_ROOM = 128
_MEMORY_STEP = 16


class Candidate(NamedTuple):
    name: str
    rule: Passage
    placed: Placed
    markers: np.ndarray
    """Rows of the marker tokens: one per EDU, then the question's, the scenario's and each history turn's."""


class Lessons(NamedTuple):
    """Prompts for the judge of single conditions."""

    sequences: Sequences
    layout: Ragged
    verdicts: Tensor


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
    lessons: Lessons | None


class Inputs(NamedTuple):
    sequences: Sequences
    tokens: Ragged
    """Tokens by example."""
    candidates: Opaque[list[list[Candidate]]]
    layout: Ragged
    """Candidates by example."""
    summary_rows: Tensor
    summary_groups: Tensor
    """For each candidate, two groups of rows to average: its rule's and its dialogue's."""
    retrieval_scores: Tensor
    targets: Targets | None


def marked_edus(rule: str, history: Sequence[Exchange]) -> list[str]:
    """The rule's EDUs, with `(yes)` or `(no)` after the words that each answered question was about."""
    marks = {closest_span(rule, turn.question)[1]: said for turn in history if (said := yes_or_no(turn.answer))}
    edus = []
    for start, end in edu_spans(rule):
        text = rule[start:end]
        for place in sorted((place for place in marks if start < place <= end), reverse=True):
            text = f"{text[: place - start]} ({marks[place]}){text[place - start :]}"
        edus.append(text)
    return edus


def fused_places(scores: np.ndarray, settings: EFTSettings, rng: np.random.Generator | None) -> np.ndarray:
    """Which of a turn's candidates are read. In training they are drawn afresh, and place 0 is the gold rule."""
    margin = np.inf if settings.fusion_margin is None else settings.fusion_margin
    rivals = np.flatnonzero(scores >= scores.max() - margin)
    if rng is None:
        return rivals[: settings.fused]
    others = rng.permutation(rivals[rivals > 0])[: settings.fused_in_training - 1]
    places = np.concatenate([[0], np.sort(others)])
    return rng.permutation(places) if settings.shuffle else places


class EFTFeaturiser(Featuriser[RuleTurn]):
    """Its turns come from the retrieval step, with their candidates in `retrieved`."""

    def __init__(self, settings: EFTSettings, t5: T5, collection: Collection) -> None:
        self.settings, self.collection = settings, collection
        self.tokenizer, self.start, self.end = t5.tokenizer, t5.start, t5.end
        # T5's sentinel tokens serve as markers, so the vocabulary does not grow.
        markers = [self.tokenizer.special(f"<extra_id_{i}>") for i in range(3)]
        self.edu_marker, self.question_marker, self.context_marker = markers
        self.prefix = self.tokenizer.ids([settings.prefix])[0]

    def key(self) -> Any:
        return self.settings.model_dump(include={"fused", "fusion_margin"})

    def prepare(self, records: Sequence[RuleTurn], training: bool) -> list[Features]:
        rows = []
        for record in records:
            rules, names = record.rules_in(self.collection), list(record.retrieved)
            scores = np.array(list(record.retrieved.values()), np.float32)
            read = [rules[names[place]].text for place in fused_places(scores, self.settings, None)]
            size = sum(map(len, read)) + len(read) * len(record.query(with_history=True))
            row = {"scores": scores, "size": ints(size)}
            if training:
                gold = rules[names[0]].text
                states = edu_states(gold, edu_spans(gold), [*record.evidence, *record.history])
                row |= {"states": ints([STATES.index(state) for state in states]), "unusable": ints(0)}
            rows.append(row)
        return rows

    def collate(
        self, records: Sequence[RuleTurn], features: Sequence[Features], rng: np.random.Generator | None
    ) -> Inputs:
        sequences, candidates, sizes, scores, gold = Sequences(), [], [], [], []
        for record, row in zip(records, features, strict=True):
            rules, names = record.rules_in(self.collection), list(record.retrieved)
            places = fused_places(row["scores"], self.settings, rng)
            dialogue, before = self._dialogue(record), sequences.total
            marked = record.history if self.settings.mark_history else []
            candidates.append([self._add(sequences, names[i], rules[names[i]], dialogue, marked) for i in places])
            sizes.append(sequences.total - before)
            scores.append(row["scores"][places])
            gold.append(int(places.argmin()))
        summaries = [rows for own in candidates for item in own for rows in (item.placed.body, item.placed.suffix)]
        return Inputs(
            sequences,
            Ragged.of(sizes, _MEMORY_STEP),
            Opaque(candidates),
            Ragged.of([len(own) for own in candidates]),
            longs(np.concatenate(summaries)),
            longs(np.repeat(np.arange(len(summaries)), [len(rows) for rows in summaries])),
            torch.from_numpy(np.concatenate(scores)),
            self._targets(records, features, candidates, gold, rng) if rng else None,
        )

    def _add(
        self, sequences: Sequences, name: str, rule: Passage, dialogue: np.ndarray, marked: Sequence[Exchange]
    ) -> Candidate:
        """T5 has no fixed length, so a long dialogue widens the window and is never cut."""
        body = self._rule(rule.text, marked)
        limit = max(self.settings.source_length, len(self.prefix) + len(dialogue) + _MIN_RULE_ROOM)
        placed = sequences.add(self.prefix, body, dialogue, limit)
        turns = np.isin(dialogue, (self.question_marker, self.context_marker))
        markers = np.concatenate([placed.body[body == self.edu_marker], placed.suffix[turns]])
        return Candidate(name, rule, placed, markers)

    def _rule(self, text: str, marked: Sequence[Exchange]) -> np.ndarray:
        return ints(*(part for ids in self.tokenizer.ids(marked_edus(text, marked)) for part in (self.edu_marker, ids)))

    def _dialogue(self, record: RuleTurn) -> np.ndarray:
        context = [f"scenario: {record.scenario}"] if record.scenario.strip() else []
        context += [
            f"asked: {turn.question} {(yes_or_no(turn.answer) or '').title() or turn.answer}" for turn in record.history
        ]
        question, *others = self.tokenizer.ids([f"question: {record.question}", *context])
        return ints(
            self.question_marker, question, *(part for ids in others for part in (self.context_marker, ids)), self.end
        )

    def _targets(
        self,
        records: Sequence[RuleTurn],
        features: Sequence[Features],
        candidates: list[list[Candidate]],
        gold: list[int],
        rng: np.random.Generator,
    ) -> Targets:
        answers = self.tokenizer.ids(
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
            self._lessons(records, rng) if self.settings.judge_weight else None,
        )

    def _lessons(self, records: Sequence[RuleTurn], rng: np.random.Generator) -> Lessons | None:
        """One from each turn that has any, which bounds their cost."""
        drawn = [own[rng.integers(len(own))] for own in map(lessons, records) if own]
        if not drawn:
            return None
        sequences, layout = prompted([claim for claim, _ in drawn], self.tokenizer, self.end)
        return Lessons(sequences, layout, longs([VERDICTS.index(state) for _, state in drawn]))
