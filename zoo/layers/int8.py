"""Matrix products in 8-bit integers, for training adapters on a CPU that has VNNI but no bf16.

As in SwitchBack (Wortsman et al. 2023), the forward pass and the gradient of its input are rounded, with a scale for
each row. The gradients of the trained weights are not.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Rounded(NamedTuple):
    """A matrix as `values * scales`."""

    values: Tensor
    scales: Tensor
    """(rows, 1)"""

    @classmethod
    def of(cls, matrix: Tensor, steps: int = 127) -> "Rounded":
        largest = torch.maximum(matrix.amax(1, keepdim=True), -matrix.amin(1, keepdim=True))
        scales = largest.clamp_(min=1e-30) / steps
        return cls((matrix * scales.reciprocal()).round_().to(torch.int8), scales)


def is_fast() -> bool:
    """torch has an optimised integer product for these CPUs only."""
    return bool(torch.cpu.get_capabilities().get("avx512_vnni"))


def times_transposed(x: Tensor, weight: Rounded) -> Tensor:
    """`x @ weight.T`"""
    rows = Rounded.of(x)
    return torch._int_mm(rows.values, weight.values.T).float().mul_(rows.scales).mul_(weight.scales.T)


def times(x: Tensor, weight: Rounded) -> Tensor:
    """`x @ weight`. The weight's scales lie along the dimension that is summed, so they go into `x` first."""
    rows = Rounded.of(x * weight.scales.T)
    return torch._int_mm(rows.values, weight.values).float().mul_(rows.scales)
