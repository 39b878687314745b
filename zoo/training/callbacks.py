"""Callbacks that seed each step, show progress and watch the loss."""

import time
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ProgressBar

from zoo.errors import UserError
from zoo.progress import progress

_STEPS_BETWEEN_GPU_CHECKS = 50


class Reseed(Callback):
    """Seeds torch at each step, so that dropout does not depend on where a run was resumed."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int) -> None:
        sequence = np.random.SeedSequence((self.seed, trainer.current_epoch, batch_idx, trainer.global_rank))
        torch.manual_seed(int(sequence.generate_state(1)[0]))


class LossGuard(Callback):
    """Stops at a non-finite loss. On a GPU it looks only now and then, since looking waits for the device."""

    def __init__(self) -> None:
        self.pending: list[tuple[torch.Tensor, list[str]]] = []

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        self.pending.append((outputs["loss"], [record.id for record in batch.records]))
        if pl_module.device.type == "cpu" or len(self.pending) >= _STEPS_BETWEEN_GPU_CHECKS:
            self.check()

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        self.check()

    def check(self) -> None:
        pending, self.pending = self.pending, []
        for loss, ids in pending:
            if not loss.isfinite():
                raise UserError(f"the loss is {float(loss)} on records {', '.join(ids)}; try a lower --model.lr")


class Throughput(Callback):
    def __init__(self) -> None:
        self.records, self.seconds, self.started = 0, 0.0, 0.0

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int) -> None:
        self.started = time.perf_counter()

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        self.records += len(batch.records) * trainer.world_size
        self.seconds += time.perf_counter() - self.started
        rate = trainer.optimizers[0].param_groups[0]["lr"]
        pl_module.log_dict({"train/records_per_second": self.records / self.seconds, "train/lr": rate}, batch_size=1)


class Progress(ProgressBar):
    """Bars on stderr."""

    def __init__(self) -> None:
        super().__init__()
        self.enabled = True
        self.training = self.evaluating = progress("", disable=True)

    def disable(self) -> None:
        self.enabled = False

    def enable(self) -> None:
        self.enabled = True

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int) -> None:
        if self.training.disable and self.enabled:
            self.training = progress(
                f"Epoch {trainer.current_epoch + 1}", total=self.total_train_batches, initial=batch_idx
            )

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if batch_idx % trainer.log_every_n_steps == 0:  # type: ignore[attr-defined]
            self.training.set_postfix(loss=float(outputs["loss"]) * trainer.accumulate_grad_batches, refresh=False)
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
