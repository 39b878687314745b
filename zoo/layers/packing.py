"""Runs sequences of mixed lengths as one flat run of tokens, so that almost no work goes into padding."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from zoo.layers.backbone import Backbone
from zoo.layers.lanes import LANES, in_lanes, lanes_open
from zoo.text.windows import Sequences


class _Shape(NamedTuple):
    step: int
    """Lengths are rounded up to a multiple of this, so that kernels meet few shapes."""
    group_tokens: int
    pack_tokens: int


# A CPU wants work that fits its cache; a GPU wants few, large kernels.
_ON_CPU, _ON_GPU = _Shape(8, 256, 2048), _Shape(64, 16384, 16384)
_LANE_TOKENS, _LANE_BALANCE = 256, 0.78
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
    encode: Callable[[Pack], Tensor], backbone: Backbone, sequences: Sequences, rows: np.ndarray
) -> Tensor:
    """The states of the tokens `rows`, numbered as in `sequences`."""
    device, recompute = backbone.device, backbone.recompute
    shape = _ON_CPU if device.type == "cpu" else _ON_GPU
    lengths = np.array([len(ids) for ids in sequences.ids])
    starts = np.cumsum(lengths) - lengths
    widths = -(-lengths // shape.step) * shape.step
    ids, types = np.concatenate(sequences.ids), np.concatenate(sequences.types)
    owners = np.searchsorted(starts, rows, "right") - 1

    def send(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(device, non_blocking=True)

    def wanted(members: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(owners, members))

    def states(members: np.ndarray) -> Tensor:
        offsets = np.zeros(len(lengths), int)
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
        places = wanted(members)
        return output.index_select(0, send(rows[places] + (offsets - starts)[owners[places]]))

    def lane_states(packs: list[np.ndarray]) -> Tensor:
        return torch.cat([states(members) for members in packs])

    apart = lanes_open(device) and not (backbone.training and (backbone.has_dropout or recompute))
    shares = _shares(widths) if apart else [np.arange(len(widths))]
    budget = shape.pack_tokens // (4 if recompute else len(shares))
    lanes = [[share[pack] for pack in _packs(widths[share], budget)] for share in shares]
    jobs = [partial(lane_states, packs) for packs in lanes]
    found = torch.cat([*in_lanes(jobs, list(backbone.parameters()))]) if len(jobs) > 1 else jobs[0]()
    produced = np.concatenate([wanted(members) for packs in lanes for members in packs])
    return found.index_select(0, send(np.argsort(produced)))


def _shares(widths: np.ndarray) -> list[np.ndarray]:
    """Sequence numbers for each lane; or all in one, if the work is too small or too uneven to divide."""
    loads, lane = [0] * LANES, np.empty(len(widths), int)
    for number in np.argsort(-widths, kind="stable"):
        lane[number] = loads.index(min(loads))
        loads[lane[number]] += widths[number]
    if min(loads) < max(_LANE_TOKENS, _LANE_BALANCE * max(loads)):
        return [np.arange(len(widths))]
    return [np.flatnonzero(lane == index) for index in range(LANES)]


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
