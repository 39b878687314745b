"""Makes a stored model into one that runs. Ours answer without importing Lightning."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from zoo import hub, registry
from zoo.errors import UserError
from zoo.layers.onnx_backbone import replacing
from zoo.models.backends import OnnxOpener, uses_onnx
from zoo.models.pipeline import Pipeline
from zoo.models.saved import SavedModel, locate
from zoo.models.settings import ALWAYS_ADJUSTABLE, Settings
from zoo.models.weights import check_backbones, restore_weights

if TYPE_CHECKING:
    from zoo.models.module import ZooModule


def load_pipeline(
    name: str | Path, changes: dict[str, Any] | None = None, device: torch.device | None = None
) -> Pipeline:
    """`changes` may hold only settings that the weights do not depend on.

    Give the `device` only if the model is to do nothing but answer there: it may then run on another back end.
    """
    return _pipeline_from(SavedModel.read(locate(name)), changes or {}, name, device)


def load_module(
    name: str | Path, changes: dict[str, Any] | None = None, training: bool = False, device: torch.device | None = None
) -> "ZooModule":
    """With `training`, the optimiser's settings and the like may change too."""
    return _module_from(SavedModel.read(locate(name)), changes or {}, name, training, device)


def adopt(pipeline: Pipeline, saved: SavedModel) -> None:
    """Gives a pipeline all that a saved model holds beside its own weights."""
    check_backbones(pipeline.backbones(), saved.manifest.backbones)
    pipeline.calibration, pipeline.provenance = saved.manifest.calibration, saved.provenance()
    for name, part in saved.parts.items():
        if held := pipeline.parts.get(name):
            restore_weights(held.as_module(), part.weights)
            adopt(held, part)
        else:
            pipeline.parts[name] = _pipeline_from(part, {}, name)
            pipeline.parts[name].place(pipeline.device, pipeline.compute_dtype)
    pipeline.weights_changed()


def _pipeline_from(
    saved: SavedModel, changes: dict[str, Any], name: str | Path, device: torch.device | None = None
) -> Pipeline:
    architecture = saved.manifest.architecture
    if architecture not in registry.MODELS:
        # A subclass may have changed the network in its constructor.
        return _module_from(saved, changes, name, False, device).pipeline
    pipeline_type = registry.resolve(registry.MODELS[architecture].pipeline)
    settings = _changed_settings(pipeline_type.settings_type, saved, changes, name, training=False)
    opener = OnnxOpener(saved, settings, locate(name)) if uses_onnx(settings, device) else None
    with hub.pinned(saved.manifest.revisions()), replacing(opener):
        pipeline = pipeline_type(settings)
    pipeline.architecture = architecture
    adopt(pipeline, saved)
    restore_weights(pipeline.as_module(), opener.remaining if opener else saved.weights)
    pipeline.network.eval()
    return pipeline


def _module_from(
    saved: SavedModel, changes: dict[str, Any], name: str | Path, training: bool, device: torch.device | None
) -> "ZooModule":
    cls = registry.model_class(saved.manifest.architecture)
    settings = _changed_settings(cls.arguments_type(), saved, changes, name, training)
    preset = saved.manifest.card.get("preset")
    preset = preset if preset in cls.recipes().preset_names() else None
    opener = OnnxOpener(saved, settings, locate(name)) if uses_onnx(settings, device) else None
    with replacing(opener):
        model = cls.build(preset, settings, saved.manifest.revisions())
    adopt(model.pipeline, saved)
    restore_weights(model, opener.remaining if opener else saved.weights)
    return model.train(training)


def _changed_settings(
    settings_type: type[Settings], saved: SavedModel, changes: dict[str, Any], name: str | Path, training: bool
) -> Settings:
    before = settings_type.checked(saved.manifest.settings)
    settings = settings_type.checked(saved.manifest.settings | changes)
    free = settings.adjustable | settings.for_training if training else settings.adjustable
    for key, value in settings:
        if key not in free | ALWAYS_ADJUSTABLE and value != getattr(before, key):
            raise UserError(
                f"--model.{key} {value} conflicts with {name}, which was trained with {getattr(before, key)}"
            )
    return settings
