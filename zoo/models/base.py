"""The LightningModule that every model extends."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
import xxhash
from pytorch_lightning import LightningModule
from torch import Tensor, distributed, nn

from zoo.data.features import Batch, Featuriser
from zoo.errors import UserError
from zoo.files import digest
from zoo.layers.backbone import Backbone
from zoo.models.calibration import Calibration
from zoo.models.grid import Grid
from zoo.models.settings import Settings
from zoo.tasks.base import Table, Task
from zoo.tasks.types import Answer, Collection


class ZooModule(LightningModule, ABC):
    """A model supplies a featuriser, its losses and its answers; training, scoring and saving are shared."""

    task: Task
    settings_type: ClassVar[type[Settings]]

    def __init__(self, settings: Settings, parts: dict[str, "ZooModule"] | None = None) -> None:
        super().__init__()
        self.settings: Any = settings
        # A plain dict keeps other models out of this one's optimiser and checkpoints.
        self.parts = parts or {}
        self.collection: Collection = {}
        self.trained_on = np.empty(0, np.int64)
        self.calibration: Calibration | None = None
        self.compute_dtype = torch.float32
        self.card: dict[str, Any] = {}
        self.records: list[Any] = []
        self.answers: list[Answer] = []
        self.scores: dict[str, float] = {}
        self.strict_loading = False
        self._own_answers: list[Answer] = []

    @abstractmethod
    def featuriser(self, collection: Collection, cache: Path | None = None) -> Featuriser:
        """`collection` holds the texts to look up, for tasks that have them; `cache` may keep their index."""

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """`loss` is minimised, and every entry is logged."""

    @abstractmethod
    def answer(self, batch: Batch) -> Sequence[Answer]:
        """One answer for each answer id of each record, in order."""

    def inspect(self, batch: Batch) -> dict[str, Grid]:
        """What happens inside the model for a batch of one question."""
        return {}

    def join(self, others: Sequence["ZooModule"]) -> None:
        """Makes this model answer as the average of itself and `others`."""
        raise UserError(f"{type(self).__name__} models cannot be averaged; give one --model")

    def tables(self) -> dict[str, Table]:
        """Tables for a dashboard, about the model and its `answers`."""
        return self.task.breakdown(self.records, {answer.id: answer for answer in self.answers})

    def backbones(self) -> dict[str, Backbone]:
        return {name: module for name, module in self.named_modules() if isinstance(module, Backbone)}

    def trained_weights(self) -> dict[str, Tensor]:
        return {name: parameter.detach() for name, parameter in self.named_parameters() if parameter.requires_grad}

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        """Readies the model and its parts to run on `device` under autocast to `dtype`."""
        self.compute_dtype = dtype
        for backbone in self.backbones().values():
            backbone.cast_frozen(dtype)
        self.to(device)
        for part in self.parts.values():
            part.place(device, dtype)

    def autocast(self) -> torch.autocast:
        enabled = self.compute_dtype != torch.float32
        return torch.autocast(self.device.type, self.compute_dtype if enabled else None, enabled=enabled)

    def on_device(self, value: Any) -> Any:
        return self.transfer_batch_to_device(value, self.device, 0)

    def respond(self, batch: Batch) -> Sequence[Answer]:
        """The one path from a batch to finished answers."""
        with torch.inference_mode(), self.autocast():
            answers = self.answer(self.on_device(batch))
        if self.calibration:
            self.calibration.apply(answers)
        return answers

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        losses = self.losses(batch)
        self.log_dict({f"train/{name}": value.detach() for name, value in losses.items()}, batch_size=1)
        return losses["loss"]

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        if batch.records:
            self._own_answers += self.respond(batch)

    test_step = predict_step = validation_step

    def on_validation_epoch_end(self) -> None:
        self._gather()
        self.scores = self.task.score(self.records, self.answers)
        if self.trainer.state.fn == "fit":
            # Every process holds all the answers, so there is nothing to average.
            self.log_dict(
                {f"val/{name}": value for name, value in self.scores.items()}, reduce_fx="max", sync_dist=True
            )

    on_test_epoch_end = on_validation_epoch_end

    def on_predict_epoch_end(self) -> None:
        self._gather()

    def _gather(self) -> None:
        """Collects every process's answers, and the records that they answer, in file order."""
        shares = [self._own_answers] * self.trainer.world_size
        if self.trainer.world_size > 1:
            distributed.all_gather_object(shares, self._own_answers)
        self._own_answers = []
        by_id = {answer.id: answer for share in shares for answer in share}
        everything = self.trainer.datamodule.evaluation_records()  # type: ignore[attr-defined]
        self.records = [record for record in everything if all(key in by_id for key in record.answer_ids())]
        self.answers = [by_id[key] for record in self.records for key in record.answer_ids()]

    def configure_optimizers(self) -> Any:
        settings, groups = self.settings, list(self._parameter_groups())
        optimizer: torch.optim.Optimizer
        if settings.optimizer == "adamax":
            optimizer = torch.optim.Adamax(groups, foreach=True)
        else:
            # A fused optimiser undoes fp16 loss scaling itself, too late for clipping.
            optimizer = torch.optim.AdamW(groups, fused=self.trainer.precision != "16-mixed")
        total = self.trainer.estimated_stepping_batches
        if not 0 <= total < float("inf"):
            raise UserError("the learning-rate schedule needs an end: set --trainer.max_epochs or --trainer.max_steps")
        warmup = settings.warmup * total

        def factor(step: int) -> float:
            if step + 1 < warmup:
                return (step + 1) / warmup
            return 1.0 if settings.schedule == "constant" else min(1.0, max(0, total - step) / max(1, total - warmup))

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        # Lightning refuses to clip for a fused optimiser under any mixed precision, though bf16 has no loss scaling.
        if gradient_clip_val:
            clip = nn.utils.clip_grad_value_ if gradient_clip_algorithm == "value" else nn.utils.clip_grad_norm_
            clip([parameter for group in optimizer.param_groups for parameter in group["params"]], gradient_clip_val)

    def _parameter_groups(self) -> Iterator[dict[str, Any]]:
        pretrained = {id(parameter) for backbone in self.backbones().values() for parameter in backbone.parameters()}
        groups: dict[tuple[bool, bool], list[Tensor]] = {}
        for parameter in self.parameters():
            if parameter.requires_grad:
                groups.setdefault((id(parameter) in pretrained, parameter.dim() > 1), []).append(parameter)
        for (in_backbone, is_matrix), parameters in groups.items():
            lr = self.settings.lr if in_backbone else self.settings.head_lr or self.settings.lr
            yield {"params": parameters, "lr": lr, "weight_decay": self.settings.weight_decay * is_matrix}

    def fingerprints(self) -> dict[str, dict[str, str]]:
        return {key: {"name": item.name, "fingerprint": item.fingerprint} for key, item in self.backbones().items()}

    def identity(self) -> str:
        """A key that changes whenever this model's outputs could."""
        weights = [xxhash.xxh3_64_hexdigest(tensor.cpu().numpy().data) for tensor in self.trained_weights().values()]
        return digest(self.settings.model_dump(), self.fingerprints(), weights, str(self.compute_dtype))

    def restore(self, weights: dict[str, Tensor], fingerprints: dict[str, dict[str, str]]) -> None:
        """Loads trained weights, refusing any that were trained on other backbones or in another shape."""
        for key, locked in self.fingerprints().items():
            if fingerprints.get(key, {}).get("fingerprint") != locked["fingerprint"]:
                raise UserError(f"the backbone '{locked['name']}' has changed since this model was trained on it")
        expected = {name: tensor.shape for name, tensor in self.trained_weights().items()}
        if odd := expected.items() ^ {name: tensor.shape for name, tensor in weights.items()}.items():
            raise UserError(f"the saved weights do not fit the model's settings, at {min(odd)[0]}")
        self.load_state_dict(weights, strict=False)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["state_dict"], checkpoint["backbones"] = self.trained_weights(), self.fingerprints()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.restore(checkpoint["state_dict"], checkpoint["backbones"])
