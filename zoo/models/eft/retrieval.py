"""Gives each turn its pool of candidate rules, before it is featurised."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xxhash

from zoo.models.eft.settings import EFTSettings
from zoo.retrieval.retrievers import best_first, standardised
from zoo.retrieval.rules import RETRIEVED, RuleSearch, seen_rules
from zoo.retrieval.step import RetrievalStep
from zoo.tasks.rules.records import RuleTurn


class CandidatePools(RetrievalStep):
    def __init__(self, settings: EFTSettings, search: RuleSearch, retriever_key: str) -> None:
        self.settings, self.search, self.retriever_key = settings, search, retriever_key
        self._seen = np.empty(0, int)

    def key(self) -> Any:
        chosen = {"retrieved_pool", "random_pool", "history_in_query", "lexical_weight", "fused"}
        return [self.settings.model_dump(include=chosen), self.retriever_key]

    def scan_training_set(self, records: Iterable[RuleTurn]) -> None:
        self._seen = seen_rules(records, self.search.collection)

    def __call__(self, records: Sequence[RuleTurn], training: bool) -> list[RuleTurn]:
        others = iter(self.search.scores([record for record in records if not _is_shortlisted(record)]))
        found = []
        for record in records:
            if _is_shortlisted(record):
                names, scores = list(record.shortlist), self._reranked(record)
            else:
                names, scores = list(record.rules_in(self.search.collection)), next(others)
            if training:
                pool = self._training_pool(record, names.index(record.gold_rule or ""), scores)
            else:
                pool = best_first(scores, max(RETRIEVED, self.settings.fused))
            found.append(record.model_copy(update={"retrieved": {names[i]: float(scores[i]) for i in pool}}))
        return found

    def _reranked(self, record: RuleTurn) -> np.ndarray:
        """The mean of the search's scores and the model's own retriever's, in standard deviations."""
        searched = standardised(np.array([list(record.shortlist.values())]))[0]
        own = self.search.among([self.search.collection[name] for name in record.shortlist], record)
        return (searched + own) / 2 if searched.any() else own

    def _training_pool(self, record: RuleTurn, gold: int, scores: np.ndarray) -> np.ndarray:
        """The gold rule, then the best retrieved of the seen rules, then random seen rules."""
        others = np.arange(len(scores)) if record.rules or record.shortlist else self._seen
        others = others[others != gold]
        retrieved, rest = np.split(others[best_first(scores[others], len(others))], [self.settings.retrieved_pool - 1])
        rng = np.random.default_rng(xxhash.xxh3_64_intdigest(record.id.encode()))
        return np.concatenate([[gold], retrieved, rng.permutation(rest)[: self.settings.random_pool]])


def _is_shortlisted(record: RuleTurn) -> bool:
    return bool(record.shortlist) and not record.rules
