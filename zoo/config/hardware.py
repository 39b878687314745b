"""Fits a configuration to the devices that it will run on."""

from typing import Any

import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning.accelerators import AcceleratorRegistry

from zoo.config.parsing import RunConfig
from zoo.errors import UserError
from zoo.layers.devices import default_device, fast_at_bf16
from zoo.recipes.scaling import BatchSplit, split_batch

_BATCH_SETTINGS = {"data.batch_size", "trainer.accumulate_grad_batches"}
_PRECISION_ALIASES = {"32": "32-true", "16": "16-mixed", "bf16": "bf16-mixed"}


def precision_name(given: Any, accelerator: Any) -> str:
    if given:
        return _PRECISION_ALIASES.get(str(given), str(given))
    device = torch.device("cpu") if accelerator == "cpu" else default_device()
    return "bf16-mixed" if accelerator != "mps" and fast_at_bf16(device) else "32-true"


def device_count(config: RunConfig) -> int:
    """Over all nodes. A number is taken at its word, so that a cluster's run can be planned on a laptop."""
    trainer = config.values.trainer
    devices, accelerator = trainer.devices, trainer.accelerator
    if isinstance(devices, list):
        return len(devices) * trainer.num_nodes
    if str(devices).isdigit():
        return max(1, int(devices)) * trainer.num_nodes
    if accelerator not in AcceleratorRegistry.available_accelerators():
        accelerator = default_device().type
    kind = AcceleratorRegistry.get(accelerator)
    try:
        found = kind.parse_devices(kind.auto_device_count() if devices == "auto" else devices)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"--trainer.devices {devices}: {' '.join(str(error).split())}") from error
    return (len(found) if isinstance(found, list) else found or 1) * trainer.num_nodes


def batch_of(config: RunConfig) -> BatchSplit:
    return BatchSplit(
        config.values.data.batch_size, config.values.trainer.accumulate_grad_batches, device_count(config)
    )


def fit_batch(config: RunConfig, chosen: set[str]) -> None:
    """Keeps the recipe's total batch on any number of devices. `chosen` names the settings that the user gave."""
    values = config.values
    if chosen & _BATCH_SETTINGS and "batch_devices" not in chosen:
        values.batch_devices = None
    if values.batch_devices is None:
        return
    batch = batch_of(config)
    if batch.devices != values.batch_devices:
        batch = split_batch(batch.per_device, batch.accumulation * values.batch_devices, batch.devices)
    values.data.batch_size, values.trainer.accumulate_grad_batches, values.batch_devices = batch


def batch_notice(config: RunConfig) -> str | None:
    """What to say before training on several devices, or with a batch that is not the preset's."""
    batch, recipes = batch_of(config), config.model_class.recipes()
    recipe = recipes.preset(config.preset) if config.preset in recipes.preset_names() else {}
    intended = recipe.get("data", {}).get("batch_size", 0) * recipe.get("trainer", {}).get("accumulate_grad_batches", 1)
    if batch.devices == 1:
        return None
    if intended in (0, batch.total):
        return f"The total batch is {batch}"
    cause = (
        "as you set it" if config.values.batch_devices is None else f"which {batch.devices} devices cannot share evenly"
    )
    return f"The total batch is {batch}, and not the {config.preset} preset's {intended}, {cause}"
