"""EFT: one encoder, an answer decoder over the fused rules, and an entailment decoder over one of them."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from zoo.layers.common import group_means
from zoo.layers.onnx_backbone import replaceable
from zoo.models.eft.features import Inputs
from zoo.models.eft.heads import EntailmentDecoder, RuleHead
from zoo.models.eft.settings import EFTSettings
from zoo.models.eft.t5 import T5


class EFTNetwork(nn.Module):
    def __init__(self, settings: EFTSettings) -> None:
        super().__init__()
        tuning = (settings.lora_rank, settings.backbone_dropout, settings.gradient_checkpointing)
        self.t5 = replaceable("t5", partial(T5, settings.backbone, *tuning))
        width = settings.entailment_width or self.t5.width
        self.entailment = EntailmentDecoder(self.t5.width, width, self.t5.heads) if settings.entailment_weight else None
        self.rule_head = RuleHead(self.t5.width)
        self.yes, self.no = (int(ids[0]) for ids in self.t5.tokenizer.ids(["yes", "no"]))

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """For a training batch: the encoder's states, and the decoder's logits under teacher forcing."""
        assert inputs.targets is not None
        states = self.encode(inputs)
        memory = self.t5.memory(states, inputs.tokens)
        return states, self.t5.logits(memory, inputs.targets.inputs, inputs.targets.layout)

    def encode(self, inputs: Inputs) -> Tensor:
        return self.t5.encode(inputs.sequences, np.arange(inputs.sequences.total))

    def rule_logits(self, states: Tensor, inputs: Inputs) -> Tensor:
        """Which candidate the answer rests on. This head is beyond the paper, and does not train the encoder."""
        rows = states.detach().index_select(0, inputs.summary_rows)
        count = len(inputs.layout.slots)
        summaries = group_means(rows, inputs.summary_groups, 2 * count).view(count, -1)
        return self.rule_head(summaries, inputs.retrieval_scores, inputs.layout)

    def decisions(self, first: Tensor) -> Tensor:
        """Log-probabilities of yes, no and anything else, from the first token's."""
        others = first.clone()
        others[:, self.yes].fill_(-torch.inf)
        others[:, self.no].fill_(-torch.inf)
        return torch.stack([first[:, self.yes], first[:, self.no], others.logsumexp(1)], 1)
