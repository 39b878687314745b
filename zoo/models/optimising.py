"""The optimiser and the learning-rate schedule that a model's settings describe."""

from typing import Any

import torch
from torch import nn

from zoo.errors import UserError
from zoo.layers.backbone import Backbone
from zoo.models.settings import Settings


def parameter_groups(model: nn.Module) -> dict[tuple[bool, bool], dict[str, nn.Parameter]]:
    """The trained weights by name, grouped by whether they are in a backbone and whether they are matrices."""
    backbones = (module for module in model.modules() if isinstance(module, Backbone))
    pretrained = {id(parameter) for backbone in backbones for parameter in backbone.parameters()}
    groups: dict[tuple[bool, bool], dict[str, nn.Parameter]] = {}
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            groups.setdefault((id(parameter) in pretrained, parameter.dim() > 1), {})[name] = parameter
    return groups


def build_optimizer(model: nn.Module, settings: Settings, scales_loss: bool) -> torch.optim.Optimizer:
    groups: list[dict[str, Any]] = [
        {
            "params": list(parameters.values()),
            "lr": settings.lr if in_backbone else settings.head_lr or settings.lr,
            "weight_decay": settings.weight_decay * is_matrix,
        }
        for (in_backbone, is_matrix), parameters in parameter_groups(model).items()
    ]
    if settings.optimizer == "adamax":
        return torch.optim.Adamax(groups, foreach=True)
    # A fused optimiser undoes fp16 loss scaling itself, too late for clipping.
    return torch.optim.AdamW(groups, fused=not scales_loss)


def build_schedule(
    optimizer: torch.optim.Optimizer, settings: Settings, steps: float
) -> torch.optim.lr_scheduler.LambdaLR:
    """A linear warm-up, then a constant rate or a linear fall to zero."""
    if not 0 <= steps < float("inf"):
        raise UserError("the learning-rate schedule needs an end: set the Trainer's max_epochs or max_steps")
    warmup = settings.warmup * steps

    def factor(step: int) -> float:
        if step + 1 < warmup:
            return (step + 1) / warmup
        return 1.0 if settings.schedule == "constant" else min(1.0, max(0, steps - step) / max(1, steps - warmup))

    return torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
