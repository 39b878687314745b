"""A T5 reader whose lower layers read a passage once for all of its questions.

DeFormer (Cao et al. 2020) keeps question and passage apart in those layers. Here only the passage is blind: a
question attends to it from the first layer on, which costs little, since a question is short.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from zoo.errors import UserError
from zoo.layers.backbone import Graph
from zoo.layers.common import Ragged, longs
from zoo.layers.devices import to_device
from zoo.layers.packing import Pack, encode_packed, example_sequence, padding_bias
from zoo.layers.t5 import norm
from zoo.layers.t5_reader import T5Reader
from zoo.text.windows import Sequences


class SharedPassageT5(T5Reader):
    """Gives the states of its top `layers`. The passage is read alone in the first `apart`: by default, two thirds.

    If it is not `joint`, no question ever meets a passage, and `forward` reads each by itself.
    """

    def __init__(
        self,
        name: str,
        lora_rank: int | None,
        dropout: float | None,
        layers: int | None,
        apart: int | None,
        joint: bool,
    ) -> None:
        super().__init__(name, lora_rank, dropout)
        self.depth = self.config.num_layers
        self.joint = joint
        self.apart = (2 * self.depth // 3 if apart is None else apart) if joint else 0
        if self.apart >= self.depth:
            raise UserError(f"apart_layers must be less than {self.depth}, the number of layers in '{name}'")
        self.layers = min(layers or self.depth, self.depth - self.apart)
        # The question follows the passage, and ends by prompting for its answer.
        (prompt,) = self.tokenizer.ids(["A:"])
        self.tokenizer.opening, self.tokenizer.middle = prompt[:0], prompt

    def forward(self, sequences: Sequences, rows: np.ndarray) -> Tensor:
        """(rows, layers, width)"""
        self.adapters.merge()
        return encode_packed(lambda pack: self._upper(self.embed(pack.ids), pack), self, sequences, rows)

    def read_passages(self, passages: Sequences) -> Tensor:
        """(tokens, 1 + 2 * apart, width): the states after the lower layers, then each layer's keys and values.

        Starts a pass.
        """
        self.adapters.merge()
        return encode_packed(
            lambda pack: self._passage(self.embed(pack.ids), pack), self, passages, np.arange(passages.total)
        )

    def read_questions(self, passage: Tensor, questions: Sequence[np.ndarray]) -> Tensor:
        """(tokens, width): the states after the lower layers of each question in turn, as it follows one passage."""
        layout, ids = to_device((Ragged.of(list(map(len, questions))), longs(np.concatenate(questions))), self.device)
        return layout.flatten(self._questions(layout.pad(self.embed(ids)), layout.real, passage))

    def read_together(self, states: Tensor, sequences: Sequences) -> Tensor:
        """(tokens, layers, width) from the upper layers. In place of token ids, `sequences` hold rows of `states`."""

        def encode(pack: Pack, states: Tensor) -> Tensor:
            return self._upper(states.index_select(0, pack.ids), pack)

        return encode_packed(encode, self, sequences, np.arange(sequences.total), states)

    def graphs(self) -> dict[str, Graph]:
        def alone(x: Tensor) -> Pack:
            blank = x.new_zeros(x.shape[0], dtype=torch.long)
            return Pack.single(blank, blank)

        def question(x: Tensor, passage: Tensor) -> Tensor:
            return self._questions(x[None], alone(x).groups[0].real, passage)[0]

        ids, _ = example_sequence()
        x, embed = self.embed(ids), Graph(self.embed, (ids,))
        if not self.joint:
            states = Graph(lambda ids, types: self._upper(self.embed(ids), Pack.single(ids, types)), example_sequence())
            return {"embed": embed, "states": states}
        return {
            "embed": embed,
            "passage": Graph(lambda x: self._passage(x, alone(x)), (x,)),
            "question": Graph(question, (x[1:].clone(), x.new_zeros(len(x), 1 + 2 * self.apart, self.width))),
            "together": Graph(lambda x: self._upper(x, alone(x)), (x,)),
            "first_step": super().graphs()["first_step"],
        }

    def _passage(self, x: Tensor, pack: Pack) -> Tensor:
        stack, kept = self.model.encoder, []
        x, masks = self._drop(x), self._masks(x, pack)
        for block in stack.block[: self.apart]:
            query, key, value = self._projections(block, x)
            kept += [key.flatten(1), value.flatten(1)]
            x = self._after_attention(block, x, pack.attend(query, key, value, masks, self._rate))
        return torch.stack([x, *(part.to(x.dtype) for part in kept)], 1)

    def _questions(self, x: Tensor, real: Tensor, passage: Tensor) -> Tensor:
        stack, length = self.model.encoder, passage.shape[0]
        padding = padding_bias(torch.cat([real.new_ones(x.shape[0], length), real], 1), x.dtype)
        bias = (self._position_bias(stack, length + x.shape[1], first_query=length) + padding).transpose(0, 1)
        # `unbind` would be traced as a sequence of tensors, and `[:, part]` with a slice. Both copy the passage again.
        kept = [self._heads(passage.select(1, part)).transpose(0, 1) for part in range(1, passage.shape[1])]
        x = self._drop(x)
        for block, keys, values in zip(stack.block[: self.apart], kept[::2], kept[1::2], strict=True):
            own = [part.permute(2, 0, 1, 3) for part in self._projections(block, x)]
            attended = _after_passage(keys, values, own, bias, self._rate)
            x = self._after_attention(block, x, attended.permute(1, 2, 0, 3))
        return x

    def _upper(self, x: Tensor, pack: Pack) -> Tensor:
        stack, masks, states = self.model.encoder, self._masks(x, pack), []
        for block in stack.block[self.apart :]:
            x = self._encoder_layer(block, x, pack, masks)
            states.append(x)
        # The final norm's weights also shrink the few huge features that every layer of T5 has.
        return torch.stack([norm(stack.final_layer_norm, x) for x in states[-self.layers :]], 1)


def _after_passage(keys: Tensor, values: Tensor, own: Sequence[Tensor], bias: Tensor, dropout: float) -> Tensor:
    """Each question's attention to the passage and to itself, with no copy of the passage for each question.

    `keys` and `values` are (heads, tokens, size). The questions' `own` three are (heads, questions, tokens, size).
    """
    query, own_keys, own_values = own
    to_passage = (query.flatten(1, 2) @ keys.to(query.dtype).mT).unflatten(1, query.shape[1:3])
    weights = torch.cat([to_passage, query @ own_keys.mT], 3).add_(bias).softmax(3).to(query.dtype)
    weights = functional.dropout(weights, dropout) if dropout else weights
    on_passage, on_question = weights.split([keys.shape[1], query.shape[2]], 3)
    return (on_passage.flatten(1, 2) @ values.to(query.dtype)).unflatten(1, query.shape[1:3]) + on_question @ own_values
