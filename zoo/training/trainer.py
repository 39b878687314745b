"""The Trainer of the `zoo` command: the user's arguments, with our callbacks and loggers added."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint, ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.io import CheckpointIO, TorchCheckpointIO
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities import rank_zero_only

from zoo.errors import UserError
from zoo.files import atomic
from zoo.layers.devices import default_device
from zoo.models.saved import read_checkpoint
from zoo.training.callbacks import LossGuard, Progress

log = logging.getLogger("zoo")

_FROM_ONE_PARENT = ("ddp_spawn", "ddp_fork", "ddp_notebook")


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


def _listed(value: Any) -> list[Any]:
    return [] if value is None or isinstance(value, bool) else list(value) if isinstance(value, list) else [value]


def _strategy(given: Any) -> Any:
    """The command needs its results in the process that it started, which spawning would hand them away from."""
    if isinstance(given, str) and given.startswith(_FROM_ONE_PARENT):
        log.info(f"The command starts its own processes, so {given} runs as ddp, with the same result")
        return "ddp_find_unused_parameters_true" if given.endswith("_true") else "ddp"
    if isinstance(given, DDPStrategy) and given._start_method != "popen":
        raise UserError("the command starts its own processes; leave the strategy's start_method as popen")
    return given


def build_trainer(
    arguments: dict[str, Any], callbacks: Sequence[Callback] = (), loggers: Sequence[Logger] = ()
) -> Trainer:
    callbacks, plugins = [*callbacks, *_listed(arguments["callbacks"])], _listed(arguments["plugins"])
    if arguments["enable_progress_bar"] is not False and not any(isinstance(item, ProgressBar) for item in callbacks):
        callbacks.append(Progress(next((item for item in callbacks if isinstance(item, LossGuard)), None)))
    has_checkpoints = any(isinstance(item, Checkpoint) for item in callbacks)
    ours: dict[str, Any] = {
        "callbacks": callbacks,
        "logger": [*loggers, *_listed(arguments["logger"])] or False,
        "plugins": plugins
        if any(isinstance(item, CheckpointIO) for item in plugins)
        else [_SafeCheckpointIO(), *plugins],
        # Otherwise Lightning would add a checkpoint callback of its own.
        "enable_checkpointing": has_checkpoints and arguments["enable_checkpointing"] is not False,
        "strategy": _strategy(arguments["strategy"]),
    }
    if arguments["accelerator"] == "auto":
        ours["accelerator"] = default_device().type
    try:
        return Trainer(**arguments | ours)
    except (MisconfigurationException, ValueError, ImportError) as error:
        raise UserError(f"trainer settings: {str(error).splitlines()[0]}") from error
