"""DPR-r: ranks rules for a query. Other models use it only as a Retriever."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor
from torch.nn import functional

from zoo.data.features import Batch
from zoo.files import atomic, digest
from zoo.layers.common import group_means, longs
from zoo.layers.encoder import Encoder
from zoo.models.base import ZooModule
from zoo.models.dpr.features import DPRFeaturiser
from zoo.models.dpr.settings import DPRSettings
from zoo.progress import progress
from zoo.tasks.rules.records import RuleAnswer
from zoo.tasks.rules.search import RETRIEVED, RuleSearch, rules_for
from zoo.tasks.rules.task import RULE_RETRIEVAL
from zoo.tasks.types import Collection
from zoo.text.retrieval import Index, best_first
from zoo.text.windows import Sequences

_COSINE_SCALE = 20.0
_TEXTS_AT_ONCE = 128


class DPR(ZooModule):
    task = RULE_RETRIEVAL
    settings_type = DPRSettings
    settings: DPRSettings

    def __init__(self, settings: DPRSettings, parts: dict[str, ZooModule] | None = None) -> None:
        super().__init__(settings, parts)

        def encoder(name: str) -> Encoder:
            return Encoder(
                name, settings.lora_rank, settings.backbone_dropout, recompute=settings.gradient_checkpointing
            )

        self.query_encoder = encoder(settings.query_encoder)
        self.rule_encoder = encoder(settings.rule_encoder) if settings.rule_encoder else None
        # Holds the rules' vectors, so it is dropped whenever the weights may change.
        self._search: RuleSearch | None = None

    def featuriser(self, collection: Collection, cache: Path | None = None) -> DPRFeaturiser:
        return DPRFeaturiser(self.settings, collection)

    def embed(self, texts: Sequence[str], as_rules: bool) -> Tensor:
        """A text longer than the window is the mean of its windows."""
        encoder = self.rule_encoder if as_rules and self.rule_encoder else self.query_encoder
        sequences, rows = Sequences(), []
        for ids in encoder.pieces.ids(texts):
            placed = sequences.add_single(encoder.pieces, ids, min(self.settings.length, encoder.max_length))
            whole = np.concatenate([placed.prefix, placed.body, placed.suffix])
            rows.append(placed.firsts if self.settings.pooling == "cls" else whole)
        owners = longs(np.repeat(np.arange(len(texts)), [len(part) for part in rows])).to(self.device)
        vectors = group_means(encoder(sequences, np.concatenate(rows)), owners, len(texts))
        return vectors if self.settings.pooling == "cls" else functional.normalize(vectors) * _COSINE_SCALE**0.5

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        self._search = None
        scores = _products(self.embed(batch.inputs.queries, False), self.embed(batch.inputs.rules, True))
        return {"loss": functional.cross_entropy(scores, batch.inputs.gold)}

    def index(self, texts: Sequence[str], cache: Path | None = None) -> Index:
        stored = cache / f"dense-{digest(self.identity(), list(texts))}.safetensors" if cache else None
        if stored and stored.exists():
            vectors = load_file(stored)["vectors"]
        else:
            vectors = self._vectors(texts, as_rules=True)
            if stored:
                with atomic(stored) as scratch:
                    scratch.write_bytes(save({"vectors": vectors}))
        return lambda queries: _products(self._vectors(queries, as_rules=False), vectors).numpy()

    def _vectors(self, texts: Sequence[str], as_rules: bool) -> Tensor:
        starts = range(0, len(texts), _TEXTS_AT_ONCE)
        with torch.inference_mode(), self.autocast(), progress("Indexing", iterable=starts) as counted:
            return torch.cat([self.embed(texts[start : start + _TEXTS_AT_ONCE], as_rules).cpu() for start in counted])

    def restore(self, weights: dict[str, Tensor], fingerprints: dict[str, dict[str, str]]) -> None:
        self._search = None
        super().restore(weights, fingerprints)

    def answer(self, batch: Batch) -> list[RuleAnswer]:
        collection = batch.inputs.collection.value
        if self._search is None or self._search.collection != collection:
            self._search = RuleSearch(self, collection, self.settings.history_in_query)
        answers = []
        for record, scores in zip(batch.records, self._search.scores(batch.records), strict=True):
            rules = rules_for(record, collection)
            names = list(rules)
            retrieved = [names[i] for i in best_first(scores, RETRIEVED)]
            best = rules[retrieved[0]]
            chance = float(torch.from_numpy(scores).softmax(0).max())
            evidence = [best.evidence(0, len(best.text))]
            answers.append(
                RuleAnswer(id=record.id, text=best.text, score=chance, evidence=evidence, retrieved=retrieved)
            )
        return answers


def _products(queries: Tensor, rules: Tensor) -> Tensor:
    with torch.autocast(queries.device.type, enabled=False):
        return queries @ rules.T
