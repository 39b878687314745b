"""T5's arithmetic on the weights of a `transformers` model, arranged for fusion.

The encoder runs without padding. The decoder projects each example's keys and values once, for all its beams.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from zoo.errors import UserError
from zoo.layers.backbone import Backbone
from zoo.layers.common import Ragged
from zoo.layers.packing import Pack, attention, encode_packed, padding_bias
from zoo.text.windows import Sequences

KeysValues = tuple[Tensor, Tensor]


class Memory(NamedTuple):
    """What the decoder attends to: keys and values for each layer, as (examples, heads, tokens, size)."""

    layers: list[KeysValues]
    bias: Tensor

    def select(self, examples: Tensor) -> "Memory":
        return Memory([(keys[examples], values[examples]) for keys, values in self.layers], self.bias[examples])


class _UnitScale(torch.autograd.Function):
    """Divides each row by its root mean square. torch's own CPU path takes many full-precision passes."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, epsilon: float) -> Tensor:
        inverse = ((x * x).mean(-1, keepdim=True).float() + epsilon).rsqrt().to(x.dtype)
        unit = x * inverse
        ctx.save_for_backward(unit, inverse)
        return unit

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None]:
        unit, inverse = ctx.saved_tensors
        along = (grads[0] * unit).mean(-1, keepdim=True)
        return (grads[0] - unit * along).mul_(inverse), None


def _norm(layer: Any, x: Tensor) -> Tensor:
    if x.device.type == "cpu":
        return _UnitScale.apply(x, layer.variance_epsilon) * layer.weight
    return functional.rms_norm(x, x.shape[-1:], layer.weight.to(x.dtype), layer.variance_epsilon)


class T5(Backbone):
    def __init__(self, name: str, lora_rank: int | None, dropout: float | None, recompute: bool) -> None:
        from transformers import T5ForConditionalGeneration

        super().__init__(name, dropout, recompute)
        if self.config.model_type != "t5":
            raise UserError(f"'{name}' is a {self.config.model_type} model, and EFT needs T5 or Flan-T5")
        self.model = self._load(T5ForConditionalGeneration)
        self._tune([self.model.encoder, self.model.decoder], lora_rank)
        self.width: int = self.config.d_model
        self.start: int = self.config.pad_token_id
        self.end: int = self.config.eos_token_id

    @property
    def _rate(self) -> float:
        return self.config.dropout_rate if self.training else 0.0

    def _drop(self, x: Tensor) -> Tensor:
        return functional.dropout(x, self._rate) if self._rate else x

    def _heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.config.num_heads, self.config.d_kv))

    def _feed_forward(self, layer: Any, x: Tensor) -> Tensor:
        dense, normed = layer.DenseReluDense, _norm(layer.layer_norm, x)
        if not self.config.is_gated_act:
            hidden = dense.act(dense.wi(normed))
        elif self.config.dense_act_fn == "gelu_new":
            gate = dense.wi_0(normed)
            # The exact GELU is six times faster on a CPU, and within 5e-4 of the tanh form: less than bf16 rounds off.
            exact = gate.dtype == torch.bfloat16 and gate.device.type == "cpu"
            hidden = functional.gelu(gate, approximate="none" if exact else "tanh") * dense.wi_1(normed)
        else:
            hidden = dense.act(dense.wi_0(normed)) * dense.wi_1(normed)
        return x + self._drop(dense.wo(self._drop(hidden)))

    def _position_bias(self, stack: Any, length: int) -> Tensor:
        return stack.block[0].layer[0].SelfAttention.compute_bias(length, length).contiguous()

    def encode(self, sequences: Sequences, rows: np.ndarray) -> Tensor:
        """Starts a pass: it also brings the decoder's adapters up to date."""
        self.adapters.merge()
        return encode_packed(self._encode_pack, self, sequences, rows)

    def _encode_pack(self, pack: Pack) -> Tensor:
        stack = self.model.encoder
        x = self._drop(stack.embed_tokens(pack.ids))
        masks = pack.masks(x.dtype, self._position_bias(stack, pack.groups[-1].width))
        for block in stack.block:
            own, normed = block.layer[0].SelfAttention, _norm(block.layer[0].layer_norm, x)
            query, key, value = (self._heads(project(normed)) for project in (own.q, own.k, own.v))
            x = x + self._drop(own.o(pack.attend(query, key, value, masks, self._rate).flatten(1)))
            x = self._feed_forward(block.layer[1], x)
        return self._drop(_norm(stack.final_layer_norm, x))

    def memory(self, states: Tensor, examples: Ragged) -> Memory:
        """`states` holds each example's fused tokens in turn."""
        layers = []
        for block in self.model.decoder.block:
            cross = block.layer[1].EncDecAttention
            keys, values = (
                self._heads(examples.pad(project(states))).transpose(1, 2).contiguous()
                for project in (cross.k, cross.v)
            )
            layers.append((keys, values))
        return Memory(layers, padding_bias(examples.real, layers[0][0].dtype))

    def logits(self, memory: Memory, tokens: Tensor, layout: Ragged) -> Tensor:
        """Teacher forcing: next-token logits for `tokens`, which holds each example's decoder inputs in turn."""
        length = layout.real.shape[1]
        bias = self._position_bias(self.model.decoder, length)
        bias = bias + torch.full((length, length), -torch.inf, device=bias.device, dtype=bias.dtype).triu(1)

        def attend_to_self(index: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            q, k, v = (layout.pad(part).transpose(1, 2) for part in (query, key, value))
            return layout.flatten(attention(q, k, v, bias, self._rate).transpose(1, 2))

        return self._decode(tokens, memory, attend_to_self, layout.pad, layout.flatten)

    def step(self, memory: Memory, tokens: Tensor, past: list[KeysValues]) -> Tensor:
        """Logits after (examples, beams) `tokens`. `past` holds each layer's earlier steps and is extended in place."""
        length = past[0][0].shape[2] + 1 if past else 1
        bias = self._position_bias(self.model.decoder, length)[:, :, -1:]

        def attend_to_self(index: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            if length == 1:
                past.append((key[:, :, None], value[:, :, None]))
                return value
            keys, values = past[index]
            past[index] = torch.cat([keys, key[:, :, None]], 2), torch.cat([values, value[:, :, None]], 2)
            return attention(query[:, :, None], *past[index], bias, 0.0).squeeze(2)

        logits = self._decode(
            tokens.flatten(), memory, attend_to_self, lambda x: x.unflatten(0, tokens.shape), lambda x: x.flatten(0, 1)
        )
        return logits.unflatten(0, tokens.shape)

    def _decode(
        self,
        tokens: Tensor,
        memory: Memory,
        attend_to_self: Callable[[int, Tensor, Tensor, Tensor], Tensor],
        by_example: Callable[[Tensor], Tensor],
        flatten: Callable[[Tensor], Tensor],
    ) -> Tensor:
        stack = self.model.decoder
        x = self._drop(stack.embed_tokens(tokens))
        for index, block in enumerate(stack.block):
            own, normed = block.layer[0].SelfAttention, _norm(block.layer[0].layer_norm, x)
            query, key, value = (self._heads(project(normed)) for project in (own.q, own.k, own.v))
            x = x + self._drop(own.o(attend_to_self(index, query, key, value).flatten(1)))
            cross = block.layer[1].EncDecAttention
            query = by_example(self._heads(cross.q(_norm(block.layer[1].layer_norm, x)))).transpose(1, 2)
            attended = attention(query, *memory.layers[index], memory.bias, self._rate)
            x = x + self._drop(cross.o(flatten(attended.transpose(1, 2)).flatten(1)))
            x = self._feed_forward(block.layer[2], x)
        x = self._drop(_norm(stack.final_layer_norm, x))
        return self.model.lm_head(x * self.width**-0.5 if self.config.scale_decoder_outputs else x).float()
