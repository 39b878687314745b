"""Turns to queries and the rules to contrast them with."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from zoo.data.features import Features, Featuriser, Opaque, ints
from zoo.layers.common import longs
from zoo.models.dpr.settings import DPRSettings
from zoo.tasks.rules.records import RuleTurn
from zoo.tasks.rules.search import rules_for, seen_rules
from zoo.tasks.types import Collection


class Inputs(NamedTuple):
    queries: list[str]
    collection: Opaque[Collection]
    rules: list[str]
    gold: Tensor
    """Each query's place in `rules`. Both are empty outside training."""


class DPRFeaturiser(Featuriser[RuleTurn]):
    def __init__(self, settings: DPRSettings, collection: Collection) -> None:
        self.settings, self.collection = settings, collection
        self.texts = [rule.text for rule in collection.values()]
        self._seen = np.empty(0, int)

    def key(self) -> Any:
        return self.settings.negatives

    def survey(self, records: Iterable[RuleTurn]) -> None:
        self._seen = seen_rules(records, self.collection)

    def prepare(self, records: Sequence[RuleTurn], training: bool) -> list[Features]:
        # Each record brings a random share of the seen rules; a step draws its negatives from its records' shares.
        rng = np.random.default_rng([len(record.question) for record in records])
        share = min(len(self._seen), 4 * self.settings.negatives) if training else 0
        return [
            {"seen": ints(rng.choice(self._seen, share, replace=False)), "size": ints(0), "unusable": ints(0)}
            for _ in records
        ]

    def collate(
        self, records: Sequence[RuleTurn], features: Sequence[Features], rng: np.random.Generator | None
    ) -> Inputs:
        queries = [record.query(self.settings.history_in_query) for record in records]
        if rng is None:
            return Inputs(queries, Opaque(self.collection), [], longs([]))
        gold = [rules_for(record, self.collection)[record.gold_rule or ""].text for record in records]
        drawn = rng.permutation(np.unique(ints(*(row["seen"] for row in features))))[: self.settings.negatives]
        inline = [rule.text for record in records for rule in record.rules][: self.settings.negatives]
        rules = list(dict.fromkeys([*gold, *inline, *(self.texts[number] for number in drawn)]))
        return Inputs(queries, Opaque(self.collection), rules, longs([rules.index(text) for text in gold]))
