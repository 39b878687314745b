"""Low-rank adapters that cost one matrix product: the update is merged into the weight before use."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from zoo.layers import int8

SCALE = 2.0


class _MergedProduct(torch.autograd.Function):
    """`x @ merged.T` for rows `x`, with gradients for the two factors and none for the full matrix."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, merged: Tensor | int8.Rounded, bias: Tensor | None, down: Tensor, up: Tensor
    ) -> Tensor:
        ctx.save_for_backward(x, down, up)
        ctx.merged = merged
        if isinstance(merged, Tensor):
            return functional.linear(x, merged, bias)
        product = int8.times_transposed(x, merged)
        return product if bias is None else product.add_(bias)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (x, down, up), (grad,), grad_x = ctx.saved_tensors, grads, None
        if ctx.needs_input_grad[0]:
            grad_x = grad @ ctx.merged if isinstance(ctx.merged, Tensor) else int8.times(grad, ctx.merged)
        grad_down = (grad @ up.to(x.dtype)).T @ x
        grad_up = ((x @ down.to(x.dtype).T).T @ grad).T
        return grad_x, None, None, grad_down.to(down.dtype).mul_(SCALE), grad_up.to(up.dtype).mul_(SCALE)


class LoraLinear(nn.Module):
    """`(W + SCALE * up @ down) x + b` with W and b frozen. Call `merge` before each pass."""

    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.weight, self.bias = base.weight, base.bias
        self.in_features, self.out_features = base.in_features, base.out_features
        self.down = nn.Parameter(torch.randn(rank, base.in_features) / math.sqrt(3 * base.in_features))
        self.up = nn.Parameter(torch.zeros(base.out_features, rank))
        self.merged = torch.empty(0)
        self.rounded: int8.Rounded | None = None
        self.is_off = False

    def merge(self, in_int8: bool = False) -> None:
        weight = self.weight
        with torch.no_grad(), torch.autocast(weight.device.type, enabled=False):
            self.merged = torch.addmm(weight, self.up.to(weight.dtype), self.down.to(weight.dtype), alpha=SCALE)
            # An update smaller than one step of the rounding still tips its share of the weights over a step.
            self.rounded = int8.Rounded.of(self.merged) if in_int8 else None

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.merged.dtype)
        if self.is_off:
            return functional.linear(x, self.weight, self.bias)
        if torch.is_grad_enabled():
            # Reshaped out here, since a view that a custom function returns may not be changed in place.
            rows = _MergedProduct.apply(x.flatten(0, -2), self.rounded or self.merged, self.bias, self.down, self.up)
            return rows.unflatten(0, x.shape[:-1])
        return functional.linear(x, self.merged, self.bias)


def applied_weight(layer: Any) -> Tensor:
    """The matrix that a linear layer multiplies by. No gradient reaches an adapter through it."""
    return layer.merged if isinstance(layer, LoraLinear) and not layer.is_off else layer.weight


class Adapters:
    """Gives the linear layers inside `modules` adapters, and keeps their merged weights up to date."""

    def __init__(self, modules: Sequence[nn.Module], rank: int, unused: Collection[nn.Module] = ()) -> None:
        self.layers: list[LoraLinear] = []
        for parent in [parent for module in modules for parent in module.modules()]:
            for name, child in parent.named_children():
                if isinstance(child, nn.Linear) and child not in unused:
                    self.layers.append(LoraLinear(child, rank))
                    setattr(parent, name, self.layers[-1])
        self.trains_in_int8 = False
        self._merged_from: Tensor | None = None

    @contextmanager
    def switched_off(self) -> Iterator[None]:
        """Within the block, the backbone is the pretrained one."""
        for layer in self.layers:
            layer.is_off = True
        try:
            yield
        finally:
            for layer in self.layers:
                layer.is_off = False

    def merge(self) -> None:
        """Passes without gradients share one merge for as long as the adapters stay the same.

        They are compared, because weight averaging swaps weights in a way that leaves no other sign.
        """
        if not self.layers:
            return
        current, before, first = None, self._merged_from, self.layers[0]
        if not torch.is_grad_enabled():
            current = torch.cat([factor.flatten() for layer in self.layers for factor in (layer.down, layer.up)])
            is_placed = (first.merged.dtype, first.merged.device) == (first.weight.dtype, first.weight.device)
            if before is not None and is_placed and torch.equal(current, before):
                return
        for layer in self.layers:
            layer.merge(self.trains_in_int8 and torch.is_grad_enabled())
        self._merged_from = current
