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
from zoo.layers.devices import send, shape_free_attention
from zoo.layers.parallel import JOBS, can_run_in_parallel, run_in_parallel
from zoo.text.windows import Sequences


class _Shape(NamedTuple):
    step: int
    """Lengths are rounded up to a multiple of this, so that kernels meet few shapes."""
    group_tokens: int
    pack_tokens: int


# A CPU wants work that fits its cache; a GPU wants few, large kernels.
_ON_CPU, _ON_GPU = _Shape(8, 256, 2048), _Shape(64, 16384, 16384)
_LEAST_JOB_TOKENS, _LEAST_JOB_BALANCE = 256, 0.78
_MASKED = -1e9
_EXAMPLE_LENGTH = 19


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

    @classmethod
    def single(cls, ids: Tensor, types: Tensor) -> "Pack":
        """One sequence of any length, as a traced graph reads it."""
        length = ids.shape[0]
        return cls(ids, types, torch.arange(length), [Group(1, length, torch.ones(1, length, dtype=torch.bool))])

    def split(self, flat: Tensor) -> Iterator[tuple[Group, Tensor]]:
        """Each group's part of a (tokens, ...) tensor, as (sequences, width, ...)."""
        if len(self.groups) == 1:
            yield self.groups[0], flat.reshape(self.groups[0].sequences, -1, *flat.shape[1:])
            return
        parts = flat.split([group.sequences * group.width for group in self.groups])
        for group, part in zip(self.groups, parts, strict=True):
            yield group, part.unflatten(0, (group.sequences, group.width))

    def masks(self, dtype: torch.dtype, positions: Tensor | None = None) -> list[Tensor]:
        """Each group's attention bias, for all layers. `positions` is a relative bias as wide as the widest group."""
        if torch.compiler.is_exporting():
            # A graph reads one sequence, with no padding.
            return [] if positions is None else [positions]
        masks = [padding_bias(group.real, dtype) for group in self.groups]
        if positions is None:
            return masks
        return [mask + positions[..., : mask.shape[-1], : mask.shape[-1]] for mask in masks]

    def attend(self, query: Tensor, key: Tensor, value: Tensor, masks: list[Tensor], dropout: float) -> Tensor:
        """Self-attention within each sequence, on (tokens, heads, size) tensors. `query` is already scaled."""
        if torch.compiler.is_exporting():
            q, k, v = (part.flatten(1)[None] for part in (query, key, value))
            heads = query.shape[1]
            fused, *_ = torch.onnx.ops.attention(q, k, v, *masks, q_num_heads=heads, kv_num_heads=heads, scale=1.0)
            return fused[0].unflatten(1, query.shape[1:])
        parts = ([part.transpose(1, 2) for _, part in self.split(flat)] for flat in (query, key, value))
        attended = (attention(q, k, v, mask, dropout) for q, k, v, mask in zip(*parts, masks, strict=True))
        return torch.cat([part.transpose(1, 2).flatten(0, 1) for part in attended])


def example_sequence() -> tuple[Tensor, Tensor]:
    """Ids and types to trace a graph on."""
    return torch.arange(_EXAMPLE_LENGTH), torch.zeros(_EXAMPLE_LENGTH, dtype=torch.long)


def padding_bias(real: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.where(real, 0.0, max(_MASKED, torch.finfo(dtype).min / 2)).to(dtype)[:, None, None]


@cache
def _products_beat_fused_attention(device: str, dtype: torch.dtype) -> bool:
    # Without AMX, torch's fused CPU kernel does not use bf16 instructions, and plain products are twice as fast.
    return device == "cpu" and dtype == torch.bfloat16 and not torch.cpu.get_capabilities().get("amx_bf16", False)


def attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor, dropout: float) -> Tensor:
    """`softmax(query key^T + bias) value` on (batch, heads, length, size) tensors."""
    if torch.compiler.is_exporting() or _products_beat_fused_attention(query.device.type, query.dtype):
        weights = (query @ key.transpose(-1, -2)).add_(bias).softmax(-1)
        return (functional.dropout(weights, dropout) if dropout else weights) @ value
    with shape_free_attention(query.device):
        return functional.scaled_dot_product_attention(query, key, value, bias.to(query.dtype), dropout, scale=1.0)


def encode_packed(
    encode: Callable[..., Tensor],
    backbone: Backbone,
    sequences: Sequences,
    rows: np.ndarray,
    *inputs: Tensor,
    firsts_only: bool = False,
) -> Tensor:
    """The states of the tokens `rows`, numbered as in `sequences`. `encode` gets a pack, then `inputs`.

    With `firsts_only` it gives one state for each sequence of the pack, and `rows` are first tokens.
    """
    if torch.compiler.is_compiling():
        # Packs have new shapes at every step, so a compiled graph would never be used twice.
        return torch.compiler.disable(encode_packed)(
            encode, backbone, sequences, rows, *inputs, firsts_only=firsts_only
        )
    device = backbone.device
    packer = _Packer(sequences, rows, device)

    # Random numbers must be drawn in a fixed order, and a recomputed pass must stay on its thread.
    must_be_serial = backbone.training and (backbone.has_dropout or backbone.recompute)
    is_parallel = can_run_in_parallel(device) and not must_be_serial
    shares = _shares(packer.widths) if is_parallel else [np.arange(len(packer.widths))]
    tokens_per_pack = packer.shape.pack_tokens // (4 if backbone.recompute else len(shares))
    packs_by_share = [[share[pack] for pack in _packs(packer.widths[share], tokens_per_pack)] for share in shares]

    def encode_share(packs: list[np.ndarray], *inputs: Tensor) -> Tensor:
        found = []
        for members in packs:
            pack, wanted = packer.pack(members, firsts_only)
            recompute = backbone.recompute and torch.is_grad_enabled()
            states = checkpoint(encode, pack, *inputs, use_reentrant=False) if recompute else encode(pack, *inputs)
            found.append(states.index_select(0, wanted))
        return torch.cat(found)

    jobs = [partial(encode_share, packs) for packs in packs_by_share]
    weights = list(backbone.parameters())
    states = torch.cat([*run_in_parallel(jobs, weights, *inputs)]) if len(jobs) > 1 else jobs[0](*inputs)

    # The states came pack by pack, and go back into the order of `rows`.
    produced = np.concatenate([packer.rows_in(members) for packs in packs_by_share for members in packs])
    return states.index_select(0, send(np.argsort(produced), device))


class _Packer:
    """Lays chosen sequences end to end, each padded only to its rounded width."""

    def __init__(self, sequences: Sequences, rows: np.ndarray, device: torch.device) -> None:
        self.rows, self.device = rows, device
        self.shape = _ON_CPU if device.type == "cpu" else _ON_GPU
        self.ids, self.types = np.concatenate(sequences.ids), np.concatenate(sequences.types)
        self.lengths = np.array([len(ids) for ids in sequences.ids])
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.widths = -(-self.lengths // self.shape.step) * self.shape.step
        self.sequence_of_row = np.searchsorted(self.starts, rows, "right") - 1

    def rows_in(self, members: np.ndarray) -> np.ndarray:
        """The places in `rows` of the tokens that belong to these sequences."""
        return np.flatnonzero(np.isin(self.sequence_of_row, members))

    def pack(self, members: np.ndarray, firsts_only: bool) -> tuple[Pack, Tensor]:
        """The pack of the sequences `members`, and where in it their wanted rows lie."""
        widths = self.widths[members]
        start_in_pack = np.zeros(len(self.lengths), int)
        start_in_pack[members] = np.cumsum(widths) - widths

        # For each slot of the pack: its sequence, its position there, and the token that fills it.
        sequence = np.repeat(members, widths)
        position = np.arange(len(sequence)) - start_in_pack[sequence]
        real = position < self.lengths[sequence]
        # Padding repeats the sequence's first token, which attention then ignores.
        position[~real] = 0
        token = self.starts[sequence] + position

        sizes = list(_groups(widths, self.shape.group_tokens))
        masks = send(real, self.device).split([count * width for count, width in sizes])
        groups = [
            Group(count, width, mask.view(count, width)) for (count, width), mask in zip(sizes, masks, strict=True)
        ]
        ids, types, positions = (
            send(part, self.device).long() for part in (self.ids[token], self.types[token], position)
        )

        places = self.rows_in(members)
        owners = self.sequence_of_row[places]
        wanted = self.rows[places] - self.starts[owners] + start_in_pack[owners]
        if firsts_only:
            wanted = np.searchsorted(start_in_pack[members], wanted)
        return Pack(ids, types, positions, groups), send(wanted, self.device)


def _shares(widths: np.ndarray) -> list[np.ndarray]:
    """Sequence numbers for each parallel job; or all in one, if the work is too small or too uneven to divide."""
    loads, job = [0] * JOBS, np.empty(len(widths), int)
    for number in np.argsort(-widths, kind="stable"):
        job[number] = loads.index(min(loads))
        loads[job[number]] += widths[number]
    if min(loads) < max(_LEAST_JOB_TOKENS, _LEAST_JOB_BALANCE * max(loads)):
        return [np.arange(len(widths))]
    return [np.flatnonzero(job == index) for index in range(JOBS)]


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
