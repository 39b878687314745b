"""Callbacks that watch a run and say how it goes. None of them makes a training step wait for the device."""

import logging
import time
from collections import deque
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import EarlyStopping, ProgressBar, Timer

from zoo.errors import UserError
from zoo.layers.devices import HostCopy
from zoo.progress import progress

log = logging.getLogger("zoo")


class LossGuard(Callback):
    """Stops at a non-finite loss. A GPU's losses are looked at as they arrive, a few steps late."""

    def __init__(self) -> None:
        self.pending: deque[tuple[HostCopy, list[str]]] = deque()
        self.latest: float | None = None

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if outputs:
            self.pending.append((HostCopy(outputs["loss"]), [record.id for record in batch.records]))
        self.check(wait=False)

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        self.check()

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        self.check()

    def check(self, wait: bool = True) -> None:
        while self.pending and (wait or self.pending[0][0].has_arrived()):
            copy, ids = self.pending.popleft()
            self.latest = float(copy.wait()[0])
            if not np.isfinite(self.latest):
                raise UserError(f"the loss is {self.latest} on records {', '.join(ids)}; try a lower --model.lr")


class Throughput(Callback):
    """The clock runs from step to step, through every wait for data or for the device. Only validation stops it."""

    def __init__(self) -> None:
        self.records, self.started, self.paused_at = 0, 0.0, 0.0

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self.records, self.started = 0, time.perf_counter()

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        self.paused_at = time.perf_counter()

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        self.started += time.perf_counter() - self.paused_at

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        self.records += len(batch.records) * trainer.world_size
        figures = {
            "train/records_per_second": self.records / (time.perf_counter() - self.started),
            "train/lr": trainer.optimizers[0].param_groups[0]["lr"],
        }
        # Lightning would copy a plain number to the device, and wait for that.
        pl_module.log_dict({name: torch.as_tensor(value) for name, value in figures.items()}, batch_size=1)


class Narrator(Callback):
    """Gives the scores of each validation, and the reason why training ended."""

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if not trainer.sanity_checking:
            shown, scores = trainer.datamodule.results.shown, trainer.callback_metrics  # type: ignore[attr-defined]
            figures = (f"{name} {float(scores[f'val/{name}']):.1f}" for name in shown if f"val/{name}" in scores)
            log.info(f"Step {trainer.global_step}: {', '.join(figures)}")

    def on_fit_end(self, trainer: Trainer, pl_module: Any) -> None:
        log.info(f"Training ended at step {trainer.global_step}, in epoch {trainer.current_epoch}: {_reason(trainer)}")


def _reason(trainer: Trainer) -> str:
    if 0 <= trainer.max_steps <= trainer.global_step:
        return f"it reached --trainer.max_steps {trainer.max_steps}"
    for callback in trainer.callbacks if trainer.should_stop else ():  # type: ignore[attr-defined]
        if isinstance(callback, EarlyStopping) and callback.wait_count >= callback.patience:
            return (
                f"stopped early, since {callback.monitor} had no gain in {callback.patience} validations (--patience)"
            )
        if isinstance(callback, Timer) and (left := callback.time_remaining()) is not None and left <= 0:
            return "it reached --trainer.max_time"
    return "a callback asked it to stop" if trainer.should_stop else f"it finished its {trainer.max_epochs} epochs"


class Progress(ProgressBar):
    """Bars on stderr."""

    def __init__(self, guard: LossGuard | None = None) -> None:
        super().__init__()
        self.guard, self.enabled = guard, True
        self.training = self.evaluating = progress("", disable=True)

    def disable(self) -> None:
        self.enabled = False

    def enable(self) -> None:
        self.enabled = True

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int) -> None:
        if self.training.disable and self.enabled:
            total = self.total_train_batches
            if trainer.max_steps >= 0:
                total = min(
                    total, batch_idx + (trainer.max_steps - trainer.global_step) * trainer.accumulate_grad_batches
                )
            self.training = progress(f"Epoch {trainer.current_epoch + 1}", total=total, initial=batch_idx)

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if self.guard and self.guard.latest is not None:
            self.training.set_postfix(loss=self.guard.latest * trainer.accumulate_grad_batches, refresh=False)
        self.training.update()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        self.training.close()

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        counts = trainer.num_test_batches if trainer.testing else trainer.num_val_batches
        counts = trainer.num_predict_batches if trainer.predicting else counts
        self.evaluating = progress("Answering", total=np.sum(counts).item(), disable=not self.enabled)

    def on_validation_batch_end(self, *args: Any, **kwargs: Any) -> None:
        self.evaluating.update()

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        self.evaluating.close()

    on_test_start = on_predict_start = on_validation_start
    on_test_batch_end = on_predict_batch_end = on_validation_batch_end
    on_test_end = on_predict_end = on_validation_end
