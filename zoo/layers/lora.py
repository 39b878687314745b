"""Low-rank adapters that cost one matrix product: the update is merged into the weight before use."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

SCALE = 2.0


class _MergedProduct(torch.autograd.Function):
    """`x @ merged.T`, with gradients for the two factors and none for the full matrix."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, merged: Tensor, bias: Tensor | None, down: Tensor, up: Tensor) -> Tensor:
        ctx.save_for_backward(x, merged, down, up)
        return functional.linear(x, merged, bias)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        x, merged, down, up = ctx.saved_tensors
        rows, grad = x.flatten(0, -2), grads[0].flatten(0, -2)
        grad_x = (grad @ merged).view_as(x) if ctx.needs_input_grad[0] else None
        grad_down = (grad @ up.to(x.dtype)).T @ rows
        grad_up = ((rows @ down.to(x.dtype).T).T @ grad).T
        return grad_x, None, None, grad_down.to(down.dtype).mul_(SCALE), grad_up.to(up.dtype).mul_(SCALE)


class LoraLinear(nn.Module):
    """`(W + SCALE * up @ down) x + b` with W and b frozen. Call `merge_adapters` before each pass."""

    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.weight, self.bias = base.weight, base.bias
        self.down = nn.Parameter(torch.randn(rank, base.in_features) / math.sqrt(3 * base.in_features))
        self.up = nn.Parameter(torch.zeros(base.out_features, rank))
        self.merged = torch.empty(0)
        self._settled = False
        self.register_load_state_dict_post_hook(LoraLinear._unsettle)

    def _unsettle(self, _: Any) -> None:
        self._settled = False

    def merge(self) -> None:
        """Passes without gradients share one merge; any pass with them may be followed by an update."""
        learning, weight = torch.is_grad_enabled(), self.weight
        if learning or not self._settled or (self.merged.dtype, self.merged.device) != (weight.dtype, weight.device):
            with torch.no_grad(), torch.autocast(weight.device.type, enabled=False):
                self.merged = torch.addmm(weight, self.up.to(weight.dtype), self.down.to(weight.dtype), alpha=SCALE)
        self._settled = not learning

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.merged.dtype)
        if torch.is_grad_enabled():
            return _MergedProduct.apply(x, self.merged, self.bias, self.down, self.up)
        return functional.linear(x, self.merged, self.bias)


def add_adapters(module: nn.Module, rank: int) -> None:
    """Gives every linear layer inside `module` an adapter."""
    for parent in list(module.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                setattr(parent, name, LoraLinear(child, rank))


def merge_adapters(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, LoraLinear):
            layer.merge()
