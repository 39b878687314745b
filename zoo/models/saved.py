"""The saved model: a folder of JSON and safetensors that names only registered classes."""

import json
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, TypeAdapter, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from zoo import registry
from zoo.downloads import hub_folder
from zoo.errors import UserError, first_problem
from zoo.files import atomic, write_json
from zoo.models.base import ZooModule
from zoo.models.calibration import Calibration
from zoo.models.settings import Settings
from zoo.tasks.types import Collection

FORMAT = 1
MANIFEST, WEIGHTS, TRAINED_ON, COLLECTION = "model.json", "weights.safetensors", "trained_on.safetensors", "rules.json"


class Manifest(BaseModel):
    format: int
    architecture: str
    settings: dict[str, Any]
    backbones: dict[str, dict[str, str]]
    calibration: Calibration | None = None
    card: dict[str, Any] = {}


def model_type(architecture: str) -> type[ZooModule]:
    if architecture not in registry.MODELS:
        raise UserError(f"unknown architecture '{architecture}'; this release has {', '.join(registry.MODELS)}")
    return registry.resolve(registry.MODELS[architecture].path)


def architecture_of(model: ZooModule) -> str:
    path = f"{type(model).__module__}:{type(model).__qualname__}"
    return next(name for name, entry in registry.MODELS.items() if entry.path == path)


def save_model(model: ZooModule, folder: Path, short_adapters: bool = False) -> None:
    """Writes a new folder, whole or not at all. Short adapters are in bf16, to which a bf16 run rounds them anyway."""
    with atomic(folder) as scratch:
        scratch.mkdir()
        settings = model.settings.model_dump() | {name: name for name in model.parts}
        manifest = Manifest(
            format=FORMAT,
            architecture=architecture_of(model),
            settings=settings,
            backbones=model.fingerprints(),
            calibration=model.calibration,
            card=model.card,
        )
        write_json(scratch / MANIFEST, manifest.model_dump())
        weights = {name: tensor.cpu().contiguous() for name, tensor in model.trained_weights().items()}
        if short_adapters:
            weights |= {name: tensor.bfloat16() for name, tensor in weights.items() if name.endswith((".down", ".up"))}
        (scratch / WEIGHTS).write_bytes(save(weights))
        (scratch / TRAINED_ON).write_bytes(save({"hashes": torch.tensor(model.trained_on)}))
        if model.collection:
            texts = {name: passage.model_dump(exclude_defaults=True) for name, passage in model.collection.items()}
            write_json(scratch / COLLECTION, texts)
        for name, part in model.parts.items():
            save_model(part, scratch / name, short_adapters)


def locate(name: str | Path) -> Path:
    """The folder of a run folder, an exported folder, a shipped model or a hub id, tried in that order."""
    path = Path(name).expanduser()
    for folder in (path, path / "model"):
        if (folder / MANIFEST).is_file():
            return folder
    if str(name).lower() in registry.MODELS:
        raise UserError(f"'{name}' is an untrained architecture; give {registry.trained_choices()}")
    if (path / "config.yaml").exists():
        raise UserError(f"{name} has not finished training; continue it with `zoo fit --resume {name}`")
    if packaged := registry.shipped().get(str(name).lower()):
        return packaged
    # A mistyped local path is not sent to the hub.
    if path.exists() or str(name).count("/") != 1 or path.parent.exists() or path.parts[0] == "runs":
        raise UserError(f"--model {name}: no trained model there; give {registry.trained_choices()}")
    return hub_folder(str(name), ["*.json", "*.safetensors"], [[MANIFEST], [WEIGHTS]])


def read_manifest(folder: Path) -> Manifest:
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        if isinstance(content, dict) and isinstance(version := content.get("format"), int) and version > FORMAT:
            raise UserError(f"{folder} is in format {version}, and this release reads up to {FORMAT}; upgrade zoo")
        manifest = Manifest.model_validate(content)
    except ValueError as error:
        cause = first_problem(error) if isinstance(error, ValidationError) else error
        raise UserError(f"{folder / MANIFEST}: {cause}") from error
    model_type(manifest.architecture)
    return manifest


def validated(settings_type: type[Settings], values: dict[str, Any]) -> Settings:
    try:
        return settings_type.model_validate(values)
    except ValidationError as error:
        raise UserError(f"model settings, {first_problem(error)}") from error


def load_model(name: str | Path, changes: dict[str, Any] | None = None, training: bool = False) -> ZooModule:
    """`changes` may hold only settings that the weights do not depend on."""
    folder = locate(name)
    manifest = read_manifest(folder)
    cls = model_type(manifest.architecture)
    saved = validated(cls.settings_type, manifest.settings)
    settings = validated(cls.settings_type, manifest.settings | (changes or {}))
    free = settings.adjustable | settings.for_training if training else settings.adjustable
    for key, value in settings:
        if key not in free and value != getattr(saved, key):
            raise UserError(
                f"--model.{key} {value} conflicts with {name}, which was trained with {getattr(saved, key)}"
            )
    model = cls(settings, {part: load_model(folder / part) for part in settings.parts if getattr(settings, part)})
    try:
        model.restore(load_file(folder / WEIGHTS), manifest.backbones)
        model.trained_on = load_file(folder / TRAINED_ON)["hashes"].numpy()
        if (folder / COLLECTION).exists():
            model.collection = TypeAdapter(Collection).validate_json((folder / COLLECTION).read_bytes())
    except (SafetensorError, ValidationError) as error:
        raise UserError(f"{folder} is damaged: {str(error).splitlines()[0]}") from error
    model.card, model.calibration = manifest.card, manifest.calibration
    return model.train(training)
