"""T5's encoder, run without padding on the weights of a `transformers` model."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from zoo.errors import UserError
from zoo.layers.backbone import Backbone, Graph
from zoo.layers.lora import applied_weight
from zoo.layers.packing import Pack, encode_packed, example_sequence, padding_bias
from zoo.text.windows import Sequences

_TRAINED_LENGTH = 512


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


def norm(layer: Any, x: Tensor) -> Tensor:
    if x.device.type == "cpu" and not torch.compiler.is_exporting():
        return _UnitScale.apply(x, layer.variance_epsilon) * layer.weight
    return functional.rms_norm(x, x.shape[-1:], layer.weight.to(x.dtype), layer.variance_epsilon)


class T5Backbone(Backbone):
    """What the models that use T5 share. Each decides for itself which layers to tune and how to decode."""

    layers_with_outliers = ("wo",)

    def __init__(self, name: str, dropout: float | None, recompute: bool) -> None:
        from transformers import T5ForConditionalGeneration

        super().__init__(name, dropout, recompute)
        if self.config.model_type != "t5":
            raise UserError(f"'{name}' is a {self.config.model_type} model, and T5 or Flan-T5 is needed here")
        self.model = self._load(T5ForConditionalGeneration)
        self.width, self.heads = self.config.d_model, self.config.num_heads
        self.embedding_width, self.max_length = self.width, _TRAINED_LENGTH
        self.start: int = self.config.pad_token_id
        self.end: int = self.config.eos_token_id

    def graphs(self) -> dict[str, Graph]:
        return {"states": Graph(lambda ids, types: self._encode_pack(Pack.single(ids, types)), example_sequence())}

    @property
    def _rate(self) -> float:
        return self.config.dropout_rate if self.training else 0.0

    def _drop(self, x: Tensor) -> Tensor:
        return functional.dropout(x, self._rate) if self._rate else x

    def _heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.config.num_heads, self.config.d_kv))

    def _feed_forward(self, layer: Any, x: Tensor) -> Tensor:
        dense, normed = layer.DenseReluDense, norm(layer.layer_norm, x)
        if not self.config.is_gated_act:
            hidden = dense.act(dense.wi(normed))
        elif self.config.dense_act_fn == "gelu_new":
            gate = dense.wi_0(normed)
            # The exact GELU is six times faster on a CPU, and within 5e-4 of the tanh form: less than bf16 rounds off.
            is_rounded = gate.dtype == torch.bfloat16 or (self.adapters.trains_in_int8 and gate.requires_grad)
            exact = is_rounded and gate.device.type == "cpu"
            hidden = functional.gelu(gate, approximate="none" if exact else "tanh") * dense.wi_1(normed)
        else:
            hidden = dense.act(dense.wi_0(normed)) * dense.wi_1(normed)
        return x + self._drop(dense.wo(self._drop(hidden)))

    def _position_bias(self, stack: Any, length: int, first_query: int = 0) -> Tensor:
        """(1, heads, queries, keys). It depends on distance alone, so each distance is looked up once."""
        own, places = stack.block[0].layer[0].SelfAttention, torch.arange(length, device=self.device)
        buckets = own._relative_position_bucket(
            torch.arange(1 - length, length, device=self.device),
            bidirectional=not own.is_decoder,
            num_buckets=own.relative_attention_num_buckets,
            max_distance=own.relative_attention_max_distance,
        )
        distances = places - places[first_query:, None] + length - 1
        # ONNX Runtime gathers whole rows six times as fast as single numbers, so the heads come last until the end.
        by_pair = own.relative_attention_bias(buckets).index_select(0, distances.flatten())
        return by_pair.T.contiguous().unflatten(1, distances.shape)[None]

    def _masks(self, x: Tensor, pack: Pack) -> list[Tensor]:
        return pack.masks(x.dtype, self._position_bias(self.model.encoder, pack.groups[-1].width))

    def encode(self, sequences: Sequences, rows: np.ndarray) -> Tensor:
        """Starts a pass: it also brings the decoder's adapters up to date."""
        self.adapters.merge()
        return encode_packed(self._encode_pack, self, sequences, rows)

    def _encode_pack(self, pack: Pack) -> Tensor:
        stack = self.model.encoder
        x = self._drop(stack.embed_tokens(pack.ids))
        masks = self._masks(x, pack)
        for block in stack.block:
            x = self._encoder_layer(block, x, pack, masks)
        return self._drop(norm(stack.final_layer_norm, x))

    def _encoder_layer(self, block: Any, x: Tensor, pack: Pack, masks: list[Tensor]) -> Tensor:
        return self._after_attention(block, x, pack.attend(*self._projections(block, x), masks, self._rate))

    def _projections(self, block: Any, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """An encoder layer's queries, keys and values."""
        own, normed = block.layer[0].SelfAttention, norm(block.layer[0].layer_norm, x)
        return self._heads(own.q(normed)), self._heads(own.k(normed)), self._heads(own.v(normed))

    def _after_attention(self, block: Any, x: Tensor, attended: Tensor) -> Tensor:
        x = x + self._drop(block.layer[0].SelfAttention.o(attended.flatten(-2)))
        return self._feed_forward(block.layer[1], x)

    def _decoder_output(self, x: Tensor) -> Tensor:
        """The last decoder layer's states, as the vocabulary's weights expect them."""
        x = self._drop(norm(self.model.decoder.final_layer_norm, x))
        return x * self.width**-0.5 if self.config.scale_decoder_outputs else x

    def _first_state(self, memory: Tensor, real: Tensor) -> Tensor:
        """The decoder's output at its first step, from the encoder's padded states."""
        stack, padding = self.model.decoder, padding_bias(real, memory.dtype)[:, 0]
        x = stack.embed_tokens.weight[self.start].expand(memory.shape[0], -1)
        for block in stack.block:
            own, cross = block.layer[0].SelfAttention, block.layer[1].EncDecAttention
            # The first token can attend only to itself.
            x = x + own.o(own.v(norm(block.layer[0].layer_norm, x)))
            query = self._heads(cross.q(norm(block.layer[1].layer_norm, x)))
            # With one query, it is far cheaper to project it than to project every token to a key and a value.
            keys, values = (applied_weight(layer).unflatten(0, query.shape[1:]) for layer in (cross.k, cross.v))
            projected = (query.transpose(0, 1) @ keys).transpose(0, 1)
            weights = ((memory @ projected.mT).mT + padding).softmax(-1)
            attended = values @ (weights @ memory).permute(1, 2, 0)
            x = x + cross.o(attended.permute(2, 0, 1).flatten(1))
            x = self._feed_forward(block.layer[2], x)
        return self._decoder_output(x)
