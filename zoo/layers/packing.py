"""Runs sequences of mixed lengths as one flat run of tokens, so that almost no work goes into padding."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from zoo.text.windows import Sequences


class _Shape(NamedTuple):
    step: int
    """Lengths are rounded up to a multiple of this, so that kernels meet few shapes."""
    group_tokens: int
    pack_tokens: int


# A CPU wants work that fits its cache; a GPU wants few, large kernels.
_ON_CPU, _ON_GPU = _Shape(8, 256, 2048), _Shape(64, 16384, 16384)
_MASKED = -1e9


class Group(NamedTuple):
    """Neighbouring sequences of the same padded width."""

    sequences: int
    width: int
    real: Tensor
    """(sequences, width): false on padding."""


class Pack(NamedTuple):
    ids: Tensor
    types: Tensor
    positions: Tensor
    groups: list[Group]

    def split(self, flat: Tensor) -> Iterator[tuple[Group, Tensor]]:
        """Each group's part of a (tokens, ...) tensor, as (sequences, width, ...)."""
        parts = flat.split([group.sequences * group.width for group in self.groups])
        for group, part in zip(self.groups, parts, strict=True):
            yield group, part.unflatten(0, (group.sequences, group.width))

    def masks(self, dtype: torch.dtype, positions: Tensor | None = None) -> list[Tensor]:
        """Each group's attention bias, for all layers. `positions` is a relative bias as wide as the widest group."""
        masks = [padding_bias(group.real, dtype) for group in self.groups]
        if positions is None:
            return masks
        return [mask + positions[..., : mask.shape[-1], : mask.shape[-1]] for mask in masks]

    def attend(self, query: Tensor, key: Tensor, value: Tensor, masks: list[Tensor], dropout: float) -> Tensor:
        """Self-attention within each sequence, on (tokens, heads, size) tensors. `query` is already scaled."""
        parts = ([part.transpose(1, 2) for _, part in self.split(flat)] for flat in (query, key, value))
        attended = (attention(q, k, v, mask, dropout) for q, k, v, mask in zip(*parts, masks, strict=True))
        return torch.cat([part.transpose(1, 2).flatten(0, 1) for part in attended])


def padding_bias(real: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.where(real, 0.0, max(_MASKED, torch.finfo(dtype).min / 2)).to(dtype)[:, None, None]


@cache
def _products_beat_fused_attention(device: str, dtype: torch.dtype) -> bool:
    # Without AMX, torch's fused CPU kernel does not use bf16 instructions, and plain products are twice as fast.
    return device == "cpu" and dtype == torch.bfloat16 and not torch.cpu.get_capabilities().get("amx_bf16", False)


def attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor, dropout: float) -> Tensor:
    """`softmax(query key^T + bias) value` on (batch, heads, length, size) tensors."""
    if _products_beat_fused_attention(query.device.type, query.dtype):
        weights = (query @ key.transpose(-1, -2)).add_(bias).softmax(-1)
        return functional.dropout(weights, dropout) @ value
    return functional.scaled_dot_product_attention(query, key, value, bias.to(query.dtype), dropout, scale=1.0)


def encode_packed(
    encode: Callable[[Pack], Tensor], sequences: Sequences, rows: np.ndarray, device: torch.device, recompute: bool
) -> Tensor:
    """The states of the tokens `rows`, numbered as in `sequences`. `recompute` trades time for memory in training."""
    shape = _ON_CPU if device.type == "cpu" else _ON_GPU
    lengths = np.array([len(ids) for ids in sequences.ids])
    starts = np.cumsum(lengths) - lengths
    widths = -(-lengths // shape.step) * shape.step
    ids, types = np.concatenate(sequences.ids), np.concatenate(sequences.types)
    owners = np.searchsorted(starts, rows, "right") - 1

    def send(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(device, non_blocking=True)

    states, produced = [], []
    for members in _packs(widths, shape.pack_tokens // (4 if recompute else 1)):
        offsets = np.full(len(lengths), -1)
        offsets[members] = np.cumsum(widths[members]) - widths[members]
        member = np.repeat(members, widths[members])
        position = np.arange(len(member)) - offsets[member]
        real = position < lengths[member]
        # Padding repeats the sequence's first token, which attention then ignores.
        position *= real
        source = starts[member] + position
        sizes = list(_groups(widths[members], shape.group_tokens))
        masks = send(real).split([count * width for count, width in sizes])
        groups = [
            Group(count, width, mask.view(count, width)) for (count, width), mask in zip(sizes, masks, strict=True)
        ]
        pack = Pack(send(ids[source]).long(), send(types[source]).long(), send(position), groups)
        output = (
            checkpoint(encode, pack, use_reentrant=False) if recompute and torch.is_grad_enabled() else encode(pack)
        )
        wanted = np.flatnonzero(offsets[owners] >= 0)
        states.append(output.index_select(0, send(rows[wanted] + (offsets - starts)[owners[wanted]])))
        produced.append(wanted)
    return torch.cat(states).index_select(0, send(np.argsort(np.concatenate(produced))))


def _packs(widths: np.ndarray, budget: int) -> list[np.ndarray]:
    """Sequence numbers in order of width, cut into packs of about equal size."""
    order = np.argsort(widths, kind="stable")
    ends = np.cumsum(widths[order])
    count = -(-ends[-1] // budget)
    return np.split(order, np.flatnonzero(np.diff((ends - 1) * count // ends[-1])) + 1)


def _groups(widths: np.ndarray, budget: int) -> Iterator[tuple[int, int]]:
    for width, run in groupby(widths.tolist()):
        total, most = len(list(run)), max(1, budget // width)
        yield from ((min(most, total - done), width) for done in range(0, total, most))
