"""Scores the rules that each turn may be answered from."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from zoo.retrieval.retrievers import Index, Retriever
from zoo.tasks.rules.records import RuleTurn
from zoo.tasks.types import Collection, Passage

RETRIEVED = 20
"""How many rule ids an answer lists."""


def seen_rules(records: Iterable[RuleTurn], collection: Collection) -> np.ndarray:
    """The places in the collection of the training turns' gold rules. No other rule may enter training."""
    gold = {record.gold_rule for record in records if not record.rules}
    return np.flatnonzero([name in gold for name in collection])


class RuleSearch:
    def __init__(
        self, retriever: Retriever, collection: Collection, with_history: bool, cache: Path | None = None
    ) -> None:
        self.retriever, self.collection, self.with_history, self.cache = retriever, collection, with_history, cache

    @cached_property
    def _index(self) -> Index:
        return self.retriever.index([rule.text for rule in self.collection.values()], self.cache)

    def scores(self, records: Sequence[RuleTurn]) -> list[np.ndarray]:
        """For each turn, in the order of `RuleTurn.rules_in`."""
        queries = [record.query(self.with_history) for record in records if not record.rules]
        found = iter(self._index(queries) if queries else ())
        return [self.among(record.rules, record) if record.rules else next(found) for record in records]

    def among(self, rules: Sequence[Passage], record: RuleTurn) -> np.ndarray:
        return self.retriever.index([rule.text for rule in rules])([record.query(self.with_history)])[0]
