"""Which rules go with a turn. Its pool is cached; in training, its candidates are drawn afresh at each step."""

from collections.abc import Iterable

import numpy as np
import xxhash

from zoo.data.features import Features, ints
from zoo.models.eft.settings import EFTSettings
from zoo.tasks.rules.records import RuleTurn
from zoo.tasks.rules.search import RETRIEVED, rules_for, seen_rules
from zoo.tasks.types import Collection
from zoo.text.retrieval import best_first

_SCENARIOS_LENT = 4


class Pools:
    def __init__(self, settings: EFTSettings, collection: Collection) -> None:
        self.settings, self.collection = settings, collection
        self._seen = np.empty(0, int)
        self._scenarios: list[tuple[str, str]] = []

    def survey(self, records: Iterable[RuleTurn]) -> None:
        turns = [record for record in records if not record.rules]
        self._seen = seen_rules(turns, self.collection)
        self._scenarios = sorted({(turn.gold_rule or "", turn.scenario) for turn in turns if turn.scenario})

    def for_prediction(self, scores: np.ndarray) -> Features:
        return {"pool": ints(best_first(scores, max(RETRIEVED, self.settings.fused)))}

    def for_training(self, record: RuleTurn, scores: np.ndarray) -> Features:
        """The gold rule, then retrieved seen rules, then random seen rules; and a few scenarios about other rules."""
        rng = np.random.default_rng(xxhash.xxh3_64_intdigest(record.id.encode()))
        gold = list(rules_for(record, self.collection)).index(record.gold_rule or "")
        others = np.arange(len(record.rules)) if record.rules else self._seen
        others = others[others != gold]
        retrieved, rest = np.split(others[best_first(scores[others], len(others))], [self.settings.retrieved_pool - 1])
        places = rng.integers(len(self._scenarios), size=_SCENARIOS_LENT) if self._scenarios else ()
        unrelated = [text for rule, text in (self._scenarios[i] for i in places) if rule != record.gold_rule]
        return {
            "pool": ints(gold, retrieved, rng.permutation(rest)[: self.settings.random_pool]),
            "unrelated": np.frombuffer("\0".join(unrelated).encode(), np.uint8),
        }

    def draw(self, row: Features, rng: np.random.Generator | None) -> np.ndarray:
        """Places in the pool. In training, place 0 is the gold rule."""
        scores, margin = row["scores"], self.settings.fusion_margin
        rivals = np.flatnonzero(scores >= scores.max() - (np.inf if margin is None else margin))
        if rng is None:
            return rivals[: self.settings.fused]
        others = rng.permutation(rivals[rivals > 0])[: self.settings.fused_in_training - 1]
        places = np.concatenate([[0], np.sort(others)])
        return rng.permutation(places) if self.settings.shuffle else places


def unrelated_scenarios(row: Features) -> list[str]:
    return [text for text in row["unrelated"].tobytes().decode().split("\0") if text]
