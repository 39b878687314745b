"""Turns to queries and the rules to contrast them with."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from zoo.data.features import Features, Featuriser, Opaque, ints
from zoo.layers.common import longs
from zoo.models.dpr.settings import DPRSettings
from zoo.retrieval.rules import seen_rules
from zoo.retrieval.step import RetrievalStep
from zoo.tasks.rules.records import RuleTurn
from zoo.tasks.types import Collection

_SHARE_PER_NEGATIVE = 4


class Inputs(NamedTuple):
    queries: list[str]
    collection: Opaque[Collection]
    rules: list[str]
    gold: Tensor
    """Each query's place in `rules`. Both are empty outside training."""


class RandomNegatives(RetrievalStep):
    """Each training turn brings a random share of the seen rules. A step draws its negatives from its turns' shares."""

    def __init__(self, settings: DPRSettings, collection: Collection) -> None:
        self.share, self.collection = _SHARE_PER_NEGATIVE * settings.negatives, collection
        self._seen = np.empty(0, int)

    def key(self) -> Any:
        return self.share

    def scan_training_set(self, records: Iterable[RuleTurn]) -> None:
        self._seen = seen_rules(records, self.collection)

    def __call__(self, records: Sequence[RuleTurn], training: bool) -> Sequence[RuleTurn]:
        if not training:
            return records
        rng, names = np.random.default_rng([len(record.question) for record in records]), list(self.collection)
        shares = (rng.choice(self._seen, min(len(self._seen), self.share), replace=False) for _ in records)
        return [
            record.model_copy(update={"retrieved": {names[number]: 0.0 for number in share}})
            for record, share in zip(records, shares, strict=True)
        ]


class DPRFeaturiser(Featuriser[RuleTurn]):
    def __init__(self, settings: DPRSettings, collection: Collection) -> None:
        self.settings, self.collection = settings, collection
        self.place_of = {name: place for place, name in enumerate(collection)}

    def key(self) -> Any:
        return None

    def prepare(self, records: Sequence[RuleTurn], training: bool) -> list[Features]:
        return [{"size": ints(0), "unusable": ints(0)} for _ in records]

    def collate(
        self, records: Sequence[RuleTurn], features: Sequence[Features], rng: np.random.Generator | None
    ) -> Inputs:
        queries = [record.query(self.settings.history_in_query) for record in records]
        if rng is None:
            return Inputs(queries, Opaque(self.collection), [], longs([]))
        gold = [record.rules_in(self.collection)[record.gold_rule or ""].text for record in records]
        offered = sorted({name for record in records for name in record.retrieved}, key=self.place_of.__getitem__)
        drawn = [self.collection[offered[i]].text for i in rng.permutation(len(offered))[: self.settings.negatives]]
        inline = [rule.text for record in records for rule in record.rules][: self.settings.negatives]
        rules = list(dict.fromkeys([*gold, *inline, *drawn]))
        return Inputs(queries, Opaque(self.collection), rules, longs([rules.index(text) for text in gold]))
