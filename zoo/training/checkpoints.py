"""Keeps the best and the last checkpoint, and turns a request to stop into one more checkpoint."""

import logging
import os
import signal
import threading
import time
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import Checkpoint, WeightAveraging
from torch import distributed

from zoo.errors import UserError
from zoo.training.callbacks import LossGuard
from zoo.training.csv_log import CSVLog

log = logging.getLogger("zoo")

# Processes must agree on when to save, which holds each until the slowest has queued its step.
_STEPS_BETWEEN_VOTES = 10


class Interrupted(BaseException):
    """Training stopped on a signal, after saving."""

    def __init__(self, number: int) -> None:
        self.number = number


class Checkpoints(Checkpoint):
    def __init__(self, folder: Path, minutes: float, guard: LossGuard, table: CSVLog | None) -> None:
        self.table = table
        self.best, self.last = folder / "best.ckpt", folder / "last.ckpt"
        self.seconds, self.guard, self.saved_at = 60 * minutes, guard, time.monotonic()
        self.state: dict[str, Any] = {"best_score": None, "best_step": None, "finished": False, "world_size": None}
        self.signal = 0
        self._handlers: dict[int, Any] = {}
        self._hosts: Any = None

    def state_dict(self) -> dict[str, Any]:
        return dict(self.state)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.state = dict(state_dict)

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        if self.state["world_size"] not in (None, trainer.world_size):
            raise UserError(f"this run was on {self.state['world_size']} devices, not {trainer.world_size}")
        self.state["world_size"] = trainer.world_size
        if trainer.world_size > 1:
            # A vote among the hosts, which the devices take no part in and so cannot hold up.
            self._hosts = distributed.new_group(backend="gloo")
        loop = trainer.fit_loop
        if loop.restarted_on_epoch_end:
            # When max_steps is set, Lightning would end the saved epoch a second time and so skip the next one.
            loop.epoch_progress.increment_completed()
            loop.epoch_loop.restarting = False
            loop.epoch_loop.reset_restart_stage()
            loop.reset_restart_stage()
        if threading.current_thread() is threading.main_thread():
            self._handlers = {number: signal.signal(number, self._note) for number in (signal.SIGINT, signal.SIGTERM)}

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._release_signals()
        self._stop_if_asked(trainer)

    def on_exception(self, trainer: Trainer, pl_module: Any, exception: BaseException) -> None:
        self._release_signals()

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        done = batch_idx + 1
        if 0 <= trainer.max_steps <= trainer.global_step:
            # Otherwise Lightning ends in mid-epoch without validating.
            trainer.should_stop = True
        # Lightning would resume from these steps by skipping a validation, or with part of a gradient lost.
        at_interval = done % (trainer.val_check_batch or trainer.num_training_batches) == 0
        validating = trainer.should_stop or done == trainer.num_training_batches or at_interval
        if validating or done % trainer.accumulate_grad_batches:
            return
        if trainer.world_size > 1 and pl_module.device.type != "cpu" and trainer.global_step % _STEPS_BETWEEN_VOTES:
            return
        due = bool(self.signal) or time.monotonic() - self.saved_at >= self.seconds
        if self._any_process(trainer, due):
            self._save_last(trainer)

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.state.fn != "fit" or trainer.sanity_checking:
            return
        results = trainer.datamodule.results  # type: ignore[attr-defined]
        # A few batches may hold no whole record of the kind that the headline scores.
        score, best = trainer.callback_metrics.get(f"val/{results.headline}", 0), self.state["best_score"]
        if best is None or score >= best:
            self.state |= {"best_score": float(score), "best_step": trainer.global_step}
            # Averaged weights are put in by their callback, which only a full checkpoint consults.
            is_averaged = any(isinstance(item, WeightAveraging) for item in trainer.callbacks)  # type: ignore[attr-defined]
            trainer.save_checkpoint(self.best, weights_only=not is_averaged)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        stopping = trainer.should_stop and trainer.fit_loop._can_stop_early
        self.state["finished"] = stopping or trainer.current_epoch + 1 == trainer.max_epochs
        self._save_last(trainer)

    def _save_last(self, trainer: Trainer) -> None:
        self.guard.check()
        trained = [parameter for parameter in trainer.lightning_module.parameters() if parameter.requires_grad]
        if not torch.stack([parameter.isfinite().all() for parameter in trained]).all():
            raise UserError(f"the weights are not finite after step {trainer.global_step}; try a lower --model.lr")
        if self.table:
            self.table.flush()
        trainer.save_checkpoint(self.last, weights_only=False)
        self.saved_at = time.monotonic()
        self._stop_if_asked(trainer)

    def _any_process(self, trainer: Trainer, wish: bool) -> bool:
        votes = torch.tensor(int(wish))
        if trainer.world_size > 1:
            distributed.all_reduce(votes, group=self._hosts)
        return bool(votes)

    def _stop_if_asked(self, trainer: Trainer) -> None:
        if self._any_process(trainer, bool(self.signal)):
            raise Interrupted(self.signal or signal.SIGTERM)

    def _note(self, number: int, frame: Any) -> None:
        if self.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal = number
        os.write(2, b"\nStopping after the next checkpoint. Ctrl-C stops at once.\n")

    def _release_signals(self) -> None:
        while self._handlers:
            signal.signal(*self._handlers.popitem())
