"""DPR-r ranks rules for a query. Other models use it only as a `Retriever`."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from zoo.data.features import Batch
from zoo.files import cached, digest
from zoo.models.dpr.features import DPRFeaturiser, RandomNegatives
from zoo.models.dpr.network import DPRNetwork, dot_products
from zoo.models.dpr.settings import DPRSettings
from zoo.models.pipeline import Pipeline
from zoo.progress import progress
from zoo.retrieval.retrievers import Index, best_first
from zoo.retrieval.rules import RETRIEVED, RuleSearch
from zoo.tasks.rules.records import RULE_RETRIEVAL, RuleAnswer
from zoo.tasks.types import Collection

_TEXTS_AT_ONCE = 128


class DPRPipeline(Pipeline):
    task = RULE_RETRIEVAL
    settings_type = DPRSettings
    network_type = DPRNetwork
    settings: DPRSettings
    network: DPRNetwork

    _search: RuleSearch | None = None
    """Holds the rules' vectors from one batch to the next."""

    def retrieval(self, collection: Collection, cache: Path | None) -> RandomNegatives:
        return RandomNegatives(self.settings, collection)

    def featuriser(self, collection: Collection) -> DPRFeaturiser:
        return DPRFeaturiser(self.settings, collection)

    def weights_changed(self) -> None:
        self._search = None

    def index(self, texts: Sequence[str], cache: Path | None = None) -> Index:
        vectors = cached(
            cache / f"dense-{digest(self.identity(), list(texts))}.safetensors" if cache else None,
            read=lambda path: load_file(path)["vectors"],
            build=lambda: self._vectors(texts, as_rules=True),
            write=lambda value, path: save_file({"vectors": value}, path),
        )
        return lambda queries: dot_products(self._vectors(queries, as_rules=False), vectors).numpy()

    def _vectors(self, texts: Sequence[str], as_rules: bool) -> Tensor:
        starts = range(0, len(texts), _TEXTS_AT_ONCE)
        with torch.inference_mode(), self.autocast(), progress("Indexing", iterable=starts) as counted:
            return torch.cat([self.network.embed(texts[i : i + _TEXTS_AT_ONCE], as_rules).cpu() for i in counted])

    def decode(self, batch: Batch) -> list[RuleAnswer]:
        collection = batch.inputs.collection.value
        if self._search is None or self._search.collection != collection:
            self._search = RuleSearch(self, collection, self.settings.history_in_query)
        answers = []
        for record, scores in zip(batch.records, self._search.scores(batch.records), strict=True):
            rules = record.rules_in(collection)
            names = list(rules)
            retrieved = [names[i] for i in best_first(scores, RETRIEVED)]
            best = rules[retrieved[0]]
            chance = float(torch.from_numpy(scores).softmax(0).max())
            evidence = best.evidence_by_page(0, len(best.text))
            answers.append(
                RuleAnswer(id=record.id, text=best.text, score=chance, evidence=evidence, retrieved=retrieved)
            )
        return answers

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_search": None}
