"""An instruction-tuned T5 as the encoder of an extractive reader.

Its decoder takes one step and writes nothing. That step already knows much: whether the answer is yes or no, and
otherwise which token the answer begins with.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from zoo.layers.backbone import Graph
from zoo.layers.common import Ragged, longs
from zoo.layers.packing import example_sequence
from zoo.layers.t5 import T5Backbone
from zoo.text.windows import Sequences


class FirstStep(NamedTuple):
    state: Tensor
    """(questions, width): the decoder's output."""
    yes_no: Tensor
    """(questions, 2): its logits for beginning with yes, and with no."""
    tokens: Tensor
    """(questions, tokens): its logit for beginning with each token that was read."""


def unit_scale(states: Tensor) -> Tensor:
    """T5's states are several times smaller than BERT's, which would slow the learning of the layers on top."""
    return functional.rms_norm(states.float(), states.shape[-1:], eps=1e-6)


class T5Reader(T5Backbone):
    span_head = None
    has_decoder = True

    def __init__(self, name: str, lora_rank: int | None, dropout: float | None = None, recompute: bool = False) -> None:
        super().__init__(name, dropout, recompute)
        self._tune([self.model.encoder], lora_rank)
        # One step has no use for these, and distributed training allows no unused weights.
        attentions = [block.layer[0].SelfAttention for block in self.model.decoder.block]
        for unused in (
            attentions[0].relative_attention_bias,
            *(own.q for own in attentions),
            *(own.k for own in attentions),
        ):
            unused.requires_grad_(False)
        # T5 has no segment marks, so words say which part is which.
        self.tokenizer.opening, self.tokenizer.middle = self.tokenizer.ids(["Question:", "Context:"])
        spellings = [ids[-1] for ids in self.tokenizer.ids(["yes", "Yes", "no", "No"])]
        self.yes_no_ids: Tensor
        self.register_buffer("yes_no_ids", longs(spellings), persistent=False)

    def forward(self, sequences: Sequences, rows: np.ndarray) -> Tensor:
        return self.encode(sequences, rows)

    def first_step(self, states: Tensor, ids: Tensor, questions: Ragged) -> FirstStep:
        """`states` and `ids` hold each question's tokens in turn, from all of its windows."""
        return self._first_step(questions.pad(states), questions.pad(ids), questions.real)

    def graphs(self) -> dict[str, Graph]:
        ids = example_sequence()[0].repeat(3, 1)
        example = (torch.zeros(*ids.shape, self.width), ids, ids > 0)
        first_step = Graph(lambda *inputs: tuple(self._first_step(*inputs)), example, [[0, 1]] * 3, batched=True)
        return super().graphs() | {"first_step": first_step}

    def _first_step(self, memory: Tensor, ids: Tensor, real: Tensor) -> FirstStep:
        state, vocabulary = self._first_state(memory, real), self.model.lm_head.weight
        yes_no = (state @ functional.embedding(self.yes_no_ids, vocabulary).T).float().unflatten(1, (2, 2)).logsumexp(2)
        tokens = (functional.embedding(ids, vocabulary) @ state[:, :, None]).squeeze(2)
        return FirstStep(state, yes_no, tokens.float())
