"""What reads the encoder's states beside the answer decoder."""

import math

import torch
from torch import Tensor, nn

from zoo.layers.common import NEVER, Ragged, mlp
from zoo.tasks.rules.entailment import STATES


class EntailmentDecoder(nn.Module):
    """An inter-sentence Transformer over one rule's markers, which classifies the state of each EDU."""

    def __init__(self, inputs: int, width: int, heads: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.1)
        self.narrow = (
            nn.Sequential(nn.LayerNorm(inputs), nn.Linear(inputs, width)) if width != inputs else nn.Identity()
        )
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, math.gcd(width, heads), 4 * width, batch_first=True) for _ in range(2)
        )
        self.classify = nn.Linear(width, len(STATES))

    def forward(self, markers: Tensor, layout: Ragged) -> Tensor:
        with torch.autocast(markers.device.type, enabled=False):
            states = layout.pad(self.narrow(self.dropout(markers.float())))
            for layer in self.layers:
                states = layer(states, src_key_padding_mask=~layout.real)
            return self.classify(layout.flatten(states))


class RuleHead(nn.Module):
    """Names the candidate that the answer rests on. It starts as the retriever's order and learns to correct it."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.LayerNorm(2 * inputs), mlp(2 * inputs, 64, 1))
        self.trust = nn.Parameter(torch.ones(()))

    def forward(self, summaries: Tensor, retrieval_scores: Tensor, layout: Ragged) -> Tensor:
        with torch.autocast(summaries.device.type, enabled=False):
            return layout.pad(self.score(summaries).squeeze(1) + self.trust * retrieval_scores, NEVER)
