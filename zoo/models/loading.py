"""Makes a stored model into one that runs. Ours answer without importing Lightning."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from zoo import hub, registry
from zoo.errors import UserError
from zoo.models.pipeline import Pipeline
from zoo.models.saved import SavedModel, locate
from zoo.models.settings import Settings
from zoo.models.weights import check_backbones, restore_weights

if TYPE_CHECKING:
    from zoo.models.module import ZooModule


def load_pipeline(name: str | Path, changes: dict[str, Any] | None = None) -> Pipeline:
    """`changes` may hold only settings that the weights do not depend on."""
    return _pipeline_from(SavedModel.read(locate(name)), changes or {}, name)


def load_module(name: str | Path, changes: dict[str, Any] | None = None, training: bool = False) -> "ZooModule":
    """With `training`, the optimiser's settings and the like may change too."""
    return _module_from(SavedModel.read(locate(name)), changes or {}, name, training)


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


def _pipeline_from(saved: SavedModel, changes: dict[str, Any], name: str | Path) -> Pipeline:
    architecture = saved.manifest.architecture
    if architecture not in registry.MODELS:
        # A subclass may have changed the network in its constructor.
        return _module_from(saved, changes, name, training=False).pipeline
    pipeline_type = registry.resolve(registry.MODELS[architecture].pipeline)
    settings = _changed_settings(pipeline_type.settings_type, saved, changes, name, training=False)
    with hub.pinned(saved.manifest.revisions()):
        pipeline = pipeline_type(settings)
    pipeline.architecture = architecture
    adopt(pipeline, saved)
    restore_weights(pipeline.as_module(), saved.weights)
    pipeline.network.eval()
    return pipeline


def _module_from(saved: SavedModel, changes: dict[str, Any], name: str | Path, training: bool) -> "ZooModule":
    cls = registry.model_class(saved.manifest.architecture)
    settings = _changed_settings(cls.arguments_type(), saved, changes, name, training)
    preset = saved.manifest.card.get("preset")
    model = cls.build(preset if preset in cls.recipes().preset_names() else None, settings, saved.manifest.revisions())
    adopt(model.pipeline, saved)
    restore_weights(model, saved.weights)
    return model.train(training)


def _changed_settings(
    settings_type: type[Settings], saved: SavedModel, changes: dict[str, Any], name: str | Path, training: bool
) -> Settings:
    before = settings_type.checked(saved.manifest.settings)
    settings = settings_type.checked(saved.manifest.settings | changes)
    free = settings.adjustable | settings.for_training if training else settings.adjustable
    for key, value in settings:
        if key not in free and value != getattr(before, key):
            raise UserError(
                f"--model.{key} {value} conflicts with {name}, which was trained with {getattr(before, key)}"
            )
    return settings
