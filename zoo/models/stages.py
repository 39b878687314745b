"""Under a user's own Trainer, trains a model that another needs first. `zoo fit` runs it as a stage instead."""

import logging
from typing import Any

import torch
from pytorch_lightning import Trainer

from zoo import registry
from zoo.data.module import DataModule
from zoo.models.pipeline import Pipeline
from zoo.recipes.scaling import LIMITS, SHARED_DATA, tighter_limits

log = logging.getLogger("zoo")


def train_part(architecture: str, preset: str | None, changes: dict[str, Any], data: DataModule) -> Pipeline:
    """`changes` has `model`, `data` and `trainer` sections. It runs on the devices of the Trainer that `data` is in."""
    outer, cls = data.trainer, registry.model_class(architecture)
    assert outer is not None
    log.warning(f"Training {architecture} first, because this model needs one. Name a trained one to skip this")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(data.seed)
        model = cls(cls.recipes().default_preset(preset or "paper"), **changes.get("model", {}))
    shared = {key: value for key, value in data.given.items() if key in SHARED_DATA}
    own_data = DataModule(seed=data.seed, **shared | changes.get("data", {}))

    arguments = model.recipe.get("trainer", {})
    limits = {key: getattr(outer, key) for key in LIMITS if key != "max_time"}
    # The whole of an epoch, which is Lightning's default, is no limit.
    limits = {key: value for key, value in limits.items() if not (isinstance(value, float) and value == 1.0)}
    accelerator = outer.strategy.root_device.type
    trainer = Trainer(
        accelerator=accelerator,
        devices=outer.num_devices if accelerator == "cpu" else outer.device_ids,
        num_nodes=outer.num_nodes,
        # The processes are already running, and the same group serves both Trainers.
        strategy="ddp" if outer.world_size > 1 else "auto",
        precision=outer.precision,
        enable_progress_bar=outer.progress_bar_callback is not None,
        **{"logger": False, "enable_checkpointing": False, "enable_model_summary": False, "num_sanity_val_steps": 0}
        | arguments
        | tighter_limits(arguments, limits)
        | changes.get("trainer", {}),
    )
    trainer.fit(model, datamodule=own_data)
    model.eval()
    return model.pipeline
