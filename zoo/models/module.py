"""The LightningModule that every model extends."""

import inspect
from abc import ABC, abstractmethod
from copy import copy
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from pydantic import create_model
from pytorch_lightning import LightningModule, Trainer
from torch import Tensor, distributed, nn

from zoo import hub, migrations, registry
from zoo.data.features import Batch
from zoo.data.module import DataModule
from zoo.data.sampling import global_seed
from zoo.errors import UserError
from zoo.layers.backbone import train_in_int8
from zoo.layers.devices import PRECISIONS
from zoo.models.calibrate import calibrate
from zoo.models.loading import adopt, load_pipeline
from zoo.models.optimising import build_optimizer, build_schedule, parameter_groups
from zoo.models.pipeline import Pipeline
from zoo.models.provenance import note_scores, note_training
from zoo.models.saved import EXTRA_STATE, SavedModel, revisions_in
from zoo.models.settings import Settings
from zoo.models.stages import train_part
from zoo.models.weights import check_backbones, own_weights, trained_names
from zoo.recipes.presets import Recipes
from zoo.tasks.types import Answer

_OWN_ARGUMENTS = ("preset", "stages", "revisions")


class ZooModule(LightningModule, ABC):
    """A model supplies a pipeline and its losses. Training, scoring and saving are shared, under any Trainer.

    `settings` are the `--model.*` flags, on top of the `preset`, which is `paper` by default. `stages` changes the
    recipe of a model that is trained first, as in `{"dense": {"model": {"negatives": 8}}}`. `revisions` gives the
    hub's commit for each backbone.
    """

    pipeline_type: ClassVar[type[Pipeline]]
    configs: ClassVar[Path | None] = None
    """A folder of presets and ablations, which add to those of the parent class."""

    def __init__(
        self,
        preset: str | None = None,
        *,
        stages: dict[str, dict[str, Any]] | None = None,
        revisions: dict[str, str] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__()
        self.preset = preset or self.recipes().default_preset("paper")
        self.recipe = self.recipes().preset(self.preset)
        names = self.pipeline_type.settings_type.model_fields
        from_preset = {key: value for key, value in self.recipe.get("model", {}).items() if key in names}
        given = {key: str(value) if isinstance(value, Path) else value for key, value in settings.items()}
        self.settings: Any = self.pipeline_type.settings_type.checked(from_preset | given)
        with hub.pinned(revisions or {}):
            self.pipeline: Any = self.pipeline_type(self.settings)
        self.pipeline.architecture = self.architecture()
        self.network = self.pipeline.network
        for name, source in self.pipeline.missing_parts().items():
            if not registry.is_architecture(source):
                self.pipeline.parts[name] = load_pipeline(source)
        if unknown := (stages or {}).keys() - self.pipeline.missing_parts().keys():
            raise UserError(f"stages: this model trains no '{min(unknown)}' first")

        # The first call finds a subclass's own arguments. The values that follow are complete, so that a checkpoint
        # outlives changes to its preset, to the hub, and to the folder that a part came from.
        self.save_hyperparameters(ignore=list(names))
        resolved = SavedModel.of(self.pipeline, weights={}).manifest
        self.hparams.update(resolved.settings, preset=self.preset, revisions=revisions_in(resolved.backbones))
        self._hparams_initial = copy(self.hparams)
        self.register_load_state_dict_post_hook(_forgive_pretrained_weights)
        self._answers: list[tuple[int, Answer]] = []

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """`loss` is minimised, and every entry is logged."""

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.network(*args, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "network":
            # The network that trains must be the one that answers.
            self.pipeline.network = value

    # What the command needs to know of the class.

    @classmethod
    def architecture(cls) -> str:
        """Its registered name, or else its class path."""
        return registry.name_of(cls, registry.model_names())

    @classmethod
    def recipes(cls) -> Recipes:
        family = [member for member in reversed(cls.__mro__) if issubclass(member, ZooModule)]
        found = (Recipes.of(member.architecture(), vars(member).get("configs")) for member in family[1:])
        return Recipes([folder for recipes in found for folder in recipes.folders])

    @classmethod
    def arguments_type(cls) -> type[Settings]:
        """The pipeline's settings, and any arguments that a subclass's constructor adds."""
        return _with_constructor_arguments(cls)

    @classmethod
    def build(cls, preset: str | None, settings: Settings, revisions: dict[str, str] | None = None) -> Self:
        return cls(preset=preset, revisions=revisions, **settings.model_dump())

    # Training.

    def setup(self, stage: str) -> None:
        self.prepare_for(self.trainer)

    def prepare_for(self, trainer: Trainer) -> None:
        """Preparing data may run a part of the model, so the DataModule calls this before Lightning would."""
        if trainer.precision not in PRECISIONS:
            raise UserError(f"the precision {trainer.precision} is not supported; use {', '.join(PRECISIONS)}")
        self.pipeline.place(trainer.strategy.root_device, PRECISIONS[trainer.precision])

    def train_missing_parts(self, data: DataModule) -> None:
        for name, architecture in self.pipeline.missing_parts().items() if data.trainer else ():
            changes = (self.hparams.get("stages") or {}).get(name, {})
            self.pipeline.parts[name] = part = train_part(architecture, self.preset, changes, data)
            part.place(self.pipeline.device, self.pipeline.compute_dtype)

    def on_train_start(self) -> None:
        if getattr(self.settings, "int8_training", False):
            train_in_int8(self.network, self.pipeline.compute_dtype)
        if data := self._data():
            note_training(self.pipeline, data, self.preset)
            data.results.clear()

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        # Dropout then depends on the step alone, and not on where a run was resumed or what ran in between.
        seed = data.seed if (data := self._data()) else global_seed()
        sequence = np.random.SeedSequence((seed, self.current_epoch, batch_idx, self.global_rank))
        torch.manual_seed(int(sequence.generate_state(1)[0]))

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        losses = self.losses(batch)
        self._log_losses(losses)
        return losses["loss"]

    @torch.compiler.disable
    def _log_losses(self, losses: dict[str, Tensor]) -> None:
        self.log_dict({f"train/{name}": value.detach() for name, value in losses.items()}, batch_size=1)

    def configure_optimizers(self) -> Any:
        optimizer = build_optimizer(self, self.settings, scales_loss=self.trainer.precision == "16-mixed")
        schedule = build_schedule(optimizer, self.settings, self.trainer.estimated_stepping_batches)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        # Lightning refuses to clip for a fused optimiser under any mixed precision, though bf16 has no loss scaling.
        if gradient_clip_val:
            clip = nn.utils.clip_grad_value_ if gradient_clip_algorithm == "value" else nn.utils.clip_grad_norm_
            clip([parameter for group in optimizer.param_groups for parameter in group["params"]], gradient_clip_val)

    # Evaluation. The official scores need whole records and corpus-level counts, so they come at the epoch's end.

    def on_validation_epoch_start(self) -> None:
        self._answers = []
        self.pipeline.weights_changed()

    @torch.compiler.disable
    def validation_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> list[Answer]:
        answers = self.pipeline.answer(batch)
        self._answers += [(dataloader_idx, answer) for answer in answers]
        return answers

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def on_predict_epoch_end(self) -> None:
        if data := self._data():
            data.collect(self._gather_answers())

    on_test_epoch_start = on_predict_epoch_start = on_validation_epoch_start
    test_step = predict_step = validation_step

    def _data(self) -> DataModule | None:
        data = getattr(self._trainer, "datamodule", None)
        return data if isinstance(data, DataModule) else None

    def _gather_answers(self) -> list[tuple[int, Answer]]:
        shares, own, self._answers = [self._answers] * self.trainer.world_size, self._answers, []
        if self.trainer.world_size > 1:
            distributed.all_gather_object(shares, own)
        return [answer for share in shares for answer in share]

    def _log_scores(self, prefix: str) -> None:
        if not (data := self._data()):
            raise UserError("scores need the gold records: give the Trainer a zoo.DataModule as datamodule=")
        results = data.collect(self._gather_answers())
        is_for_card = prefix == "val" and not self.trainer.sanity_checking
        scores = note_scores(self.pipeline, results) if is_for_card else results.scores()
        # Every process holds all the answers, so there is nothing to average.
        self.log_dict({f"{prefix}/{name}": value for name, value in scores.items()}, reduce_fx="max", sync_dist=True)

    def calibrate(self, data: DataModule) -> None:
        """After `trainer.validate`: fits each answer's score, and the threshold below which the model declines."""
        if not data.results:
            raise UserError("calibrating needs validation answers; call trainer.validate(model, datamodule=data) first")
        earlier, self.pipeline.calibration = self.pipeline.calibration, None
        self.eval()
        calibrate(self.pipeline, data.evaluation, data.results, earlier)
        note_scores(self.pipeline, data.results)

    # Saving. A state dict leaves out what the backbones can supply again, and describes the model in its extra state.

    def save(self, folder: str | Path) -> None:
        """Writes a new folder that `zoo.load` and `--model` open. Of several processes, only the first writes."""
        if self._trainer is None or self._trainer.is_global_zero:
            self._as_saved(own_weights(self)).write(Path(folder).expanduser())

    def _as_saved(self, weights: dict[str, Tensor]) -> SavedModel:
        own = self.arguments_type().model_fields.keys() - self.pipeline_type.settings_type.model_fields.keys()
        return SavedModel.of(
            self.pipeline, weights, **{key: self.hparams[key] for key in sorted(own & self.hparams.keys())}
        )

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        state, prefix = super().state_dict(*args, **kwargs), kwargs.get("prefix", "")
        kept = {prefix + name for name in (*own_weights(self), EXTRA_STATE)}
        for name in [name for name in state if name.startswith(prefix) and name not in kept]:
            del state[name]
        return state

    def get_extra_state(self) -> Tensor:
        return self._as_saved({}).as_tensor()

    def set_extra_state(self, state: Tensor) -> None:
        adopt(self.pipeline, SavedModel.from_tensor(state))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # Weight averaging puts its copy's state here, which was described before training began.
        if "current_model_state" in checkpoint:
            checkpoint["state_dict"][EXTRA_STATE] = checkpoint["current_model_state"][EXTRA_STATE]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if backbones := checkpoint.pop("backbones", None):
            check_backbones(self.pipeline.backbones(), backbones)
            groups = [list(group) for group in parameter_groups(self).values()]
            migrations.checkpoint(checkpoint, self.pipeline.architecture, groups)


def _forgive_pretrained_weights(model: nn.Module, keys: Any) -> None:
    """Only a trained weight can be missing from a state dict. The names may have a wrapper's prefix."""
    needed = trained_names(model)
    keys.missing_keys[:] = [key for key in keys.missing_keys if any(key.endswith(name) for name in needed)]


@cache
def _with_constructor_arguments(cls: type[ZooModule]) -> type[Settings]:
    base, fields = cls.pipeline_type.settings_type, {}
    for member in reversed(cls.__mro__[: cls.__mro__.index(ZooModule)]):
        for name, item in list(inspect.signature(member.__init__, eval_str=True).parameters.items())[1:]:  # type: ignore[misc]
            is_named = item.kind in (item.POSITIONAL_OR_KEYWORD, item.KEYWORD_ONLY)
            if is_named and name not in _OWN_ARGUMENTS and name not in base.model_fields:
                default = ... if item.default is item.empty else item.default
                fields[name] = (Any if item.annotation is item.empty else item.annotation, default)
    return create_model(base.__name__, __base__=base, **fields) if fields else base  # type: ignore[call-overload]
