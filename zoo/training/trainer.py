"""The one Trainer set-up."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.io import TorchCheckpointIO
from pytorch_lightning.utilities import rank_zero_only

from zoo.errors import UserError
from zoo.files import atomic
from zoo.layers.hardware import default_device, fast_at_bf16
from zoo.training.callbacks import Progress

DTYPES = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


def default_precision(accelerator: Any) -> str:
    device = torch.device("cpu") if accelerator == "cpu" else default_device()
    return "bf16-mixed" if accelerator != "mps" and fast_at_bf16(device) else "32-true"


def is_main_process() -> bool:
    """Known from the launcher's environment, before any Trainer exists."""
    return getattr(rank_zero_only, "rank", 0) == 0 and os.environ.get("NODE_RANK", "0") == "0"


class _SafeCheckpointIO(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic(Path(path)) as scratch, scratch.open("wb") as stream:
            try:
                torch.save(checkpoint, stream)
            except RuntimeError as error:
                raise OSError(f"could not write {path}; is the disk full?") from error
            stream.flush()
            os.fsync(stream.fileno())

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: bool | None = None) -> dict[str, Any]:
        return read_checkpoint(Path(path))


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise UserError(f"{path} is damaged, or holds more than weights and plain values") from error


def _listed(value: Any) -> list[Any]:
    return [] if value is None or isinstance(value, bool) else list(value) if isinstance(value, list) else [value]


def build_trainer(
    arguments: dict[str, Any], callbacks: Sequence[Callback] = (), loggers: Sequence[Logger] = ()
) -> Trainer:
    """The user's arguments, with the user's callbacks, loggers and plugins added to ours."""
    callbacks = [*callbacks, *_listed(arguments["callbacks"])]
    if arguments["enable_progress_bar"] is not False and not any(isinstance(item, ProgressBar) for item in callbacks):
        callbacks.append(Progress())
    ours: dict[str, Any] = {
        "callbacks": callbacks,
        "logger": [*loggers, *_listed(arguments["logger"])] or False,
        "plugins": [_SafeCheckpointIO(), *_listed(arguments["plugins"])],
        "enable_checkpointing": bool(loggers),
        "use_distributed_sampler": False,
    }
    if arguments["accelerator"] == "auto":
        ours["accelerator"] = default_device().type
    try:
        trainer = Trainer(**arguments | ours)
    except (MisconfigurationException, ValueError) as error:
        raise UserError(f"trainer settings: {str(error).splitlines()[0]}") from error
    if trainer.precision not in DTYPES:
        raise UserError(f"--trainer.precision {trainer.precision} is not supported; use {', '.join(DTYPES)}")
    return trainer
