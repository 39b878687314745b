"""T5's decoder, arranged for fusion. It projects each example's keys and values once, for all its beams."""

from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch import Tensor

from zoo.layers.backbone import Graph
from zoo.layers.common import Ragged
from zoo.layers.packing import attention, example_sequence, padding_bias
from zoo.layers.t5 import T5Backbone, norm

KeysValues = tuple[Tensor, Tensor]


class Memory(NamedTuple):
    """What the decoder attends to: keys and values for each layer, as (examples, heads, tokens, size)."""

    layers: list[KeysValues]
    bias: Tensor

    def select(self, examples: Tensor) -> "Memory":
        return Memory([(keys[examples], values[examples]) for keys, values in self.layers], self.bias[examples])


class T5(T5Backbone):
    def __init__(self, name: str, lora_rank: int | None, dropout: float | None, recompute: bool) -> None:
        super().__init__(name, dropout, recompute)
        self._tune([self.model.encoder, self.model.decoder], lora_rank)

    def memory(self, states: Tensor, examples: Ragged) -> Memory:
        """`states` holds each example's fused tokens in turn."""
        layers = self._keys_and_values(states, examples.pad)
        return Memory(layers, padding_bias(examples.real, layers[0][0].dtype))

    def _keys_and_values(self, states: Tensor, by_example: Callable[[Tensor], Tensor]) -> list[KeysValues]:
        layers = []
        for block in self.model.decoder.block:
            cross = block.layer[1].EncDecAttention
            keys, values = (self._heads(by_example(project(states))).transpose(1, 2) for project in (cross.k, cross.v))
            # Only a search reads them often enough to repay a copy.
            layers.append((keys, values) if torch.is_grad_enabled() else (keys.contiguous(), values.contiguous()))
        return layers

    def graphs(self) -> dict[str, Graph]:
        """They take one example, with all of its beams."""

        def memory(states: Tensor) -> tuple[Tensor, ...]:
            return tuple(chain.from_iterable(self._keys_and_values(states, lambda x: x[None])))

        def step(tokens: Tensor, keys: Tensor, values: Tensor, *parts: Tensor) -> tuple[Tensor, ...]:
            past = list(zip(keys.unbind(1), values.unbind(1), strict=True))
            layers = list(zip(parts[::2], parts[1::2], strict=True))
            logits = self.step(Memory(layers, keys.new_zeros(())), tokens[None], past)
            return logits[0], *(torch.stack(side, 1) for side in zip(*past, strict=True))

        self.adapters.merge()
        ids, _ = example_sequence()
        states, tokens = torch.zeros(len(ids), self.width), ids[:3]
        parts = memory(states)
        past = torch.zeros(len(tokens), self.config.num_decoder_layers, self.heads, 5, self.config.d_kv)
        return super().graphs() | {
            "memory": Graph(memory, (states,)),
            "step": Graph(step, (tokens, past, past.clone(), *parts), [[0], [0, 3], [0, 3], *[[2]] * len(parts)]),
        }

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"start": self.start, "end": self.end}

    def logits(self, memory: Memory, tokens: Tensor, layout: Ragged) -> Tensor:
        """Teacher forcing: next-token logits for `tokens`, which holds each example's decoder inputs in turn."""
        length = layout.real.shape[1]
        bias = self._position_bias(self.model.decoder, length)
        bias = bias + torch.full((length, length), -torch.inf, device=bias.device, dtype=bias.dtype).triu(1)

        def attend_to_self(index: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            q, k, v = (layout.pad(part).transpose(1, 2) for part in (query, key, value))
            return layout.flatten(attention(q, k, v, bias, self._rate).transpose(1, 2))

        return self._decode(tokens, memory, attend_to_self, layout.pad, layout.flatten)

    def first_logits(self, states: Tensor, examples: Ragged) -> Tensor:
        """Each example's logits for its answer's first token. Only training needs every token's keys and values."""
        if torch.is_grad_enabled():
            start = torch.full((len(examples.real), 1), self.start, device=self.device)
            return self.step(self.memory(states, examples), start, [])[:, 0]
        return self.model.lm_head(self._first_state(examples.pad(states), examples.real)).float()

    def step(self, memory: Memory, tokens: Tensor, past: list[KeysValues]) -> Tensor:
        """Logits after (examples, beams) `tokens`. `past` holds each layer's earlier steps and is extended in place."""
        length = past[0][0].shape[2] + 1 if past else 1
        bias = self._position_bias(self.model.decoder, length, first_query=length - 1)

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
            own, normed = block.layer[0].SelfAttention, norm(block.layer[0].layer_norm, x)
            query, key, value = (self._heads(project(normed)) for project in (own.q, own.k, own.v))
            x = x + self._drop(own.o(attend_to_self(index, query, key, value).flatten(1)))
            cross = block.layer[1].EncDecAttention
            query = by_example(self._heads(cross.q(norm(block.layer[1].layer_norm, x)))).transpose(1, 2)
            attended = attention(query, *memory.layers[index], memory.bias, self._rate)
            x = x + self._drop(cross.o(flatten(attended.transpose(1, 2)).flatten(1)))
            x = self._feed_forward(block.layer[2], x)
        return self.model.lm_head(self._decoder_output(x)).float()
