"""A bi-encoder: queries and rules become vectors, and a dot product scores them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from zoo.layers.common import group_means, longs
from zoo.layers.devices import send
from zoo.layers.encoder import Encoder
from zoo.models.dpr.settings import DPRSettings
from zoo.text.windows import Sequences

_COSINE_SCALE = 20.0


class DPRNetwork(nn.Module):
    def __init__(self, settings: DPRSettings) -> None:
        super().__init__()
        self.settings = settings

        def encoder(name: str) -> Encoder:
            return Encoder(
                name, settings.lora_rank, settings.backbone_dropout, recompute=settings.gradient_checkpointing
            )

        self.query_encoder = encoder(settings.query_encoder)
        self.rule_encoder = encoder(settings.rule_encoder) if settings.rule_encoder else None

    def forward(self, queries: Sequence[str], rules: Sequence[str]) -> Tensor:
        """(queries, rules) scores."""
        return dot_products(self.embed(queries, as_rules=False), self.embed(rules, as_rules=True))

    def embed(self, texts: Sequence[str], as_rules: bool) -> Tensor:
        """A text longer than the window is the mean of its windows."""
        encoder = self.rule_encoder if as_rules and self.rule_encoder else self.query_encoder
        sequences, rows = Sequences(), []
        for ids in encoder.tokenizer.ids(texts):
            placed = sequences.add_single(encoder.tokenizer, ids, min(self.settings.length, encoder.max_length))
            whole = np.concatenate([placed.prefix, placed.body, placed.suffix])
            rows.append(placed.firsts if self.settings.pooling == "cls" else whole)
        owners = send(longs(np.repeat(np.arange(len(texts)), [len(part) for part in rows])), encoder.device)
        vectors = group_means(encoder(sequences, np.concatenate(rows)), owners, len(texts))
        return vectors if self.settings.pooling == "cls" else functional.normalize(vectors) * _COSINE_SCALE**0.5


def dot_products(queries: Tensor, rules: Tensor) -> Tensor:
    with torch.autocast(queries.device.type, enabled=False):
        return queries @ rules.T
