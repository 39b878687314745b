"""A trained model as it is stored: a folder of JSON and safetensors, or the same inside a checkpoint."""

import io
import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, TypeAdapter, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from zoo import migrations, registry
from zoo.data.trained_on import TrainedOn
from zoo.errors import UserError, first_problem
from zoo.files import atomic, write_json, write_text
from zoo.hub import hub_folder
from zoo.models.calibration import Calibration
from zoo.models.pipeline import Pipeline, Provenance
from zoo.models.weights import own_weights
from zoo.tasks.types import Collection

MANIFEST, WEIGHTS, TRAINED_ON, COLLECTION = "model.json", "weights.safetensors", "trained_on.safetensors", "rules.json"
EXTRA_STATE = "_extra_state"
"""torch's name for the entry of a state dict that is not a weight."""
_TEXTS = TypeAdapter(Collection)


class Manifest(BaseModel):
    format: int = migrations.FORMAT
    architecture: str
    """A registered name, or a class path."""
    settings: dict[str, Any]
    backbones: dict[str, dict[str, str]]
    parts: list[str] = []
    calibration: Calibration | None = None
    card: dict[str, Any] = {}

    def revisions(self) -> dict[str, str]:
        return revisions_in(self.backbones)


def revisions_in(backbones: dict[str, dict[str, str]]) -> dict[str, str]:
    return {item["name"]: item["revision"] for item in backbones.values() if "revision" in item}


@dataclass
class SavedModel:
    manifest: Manifest
    weights: dict[str, Tensor]
    trained_on: TrainedOn
    collection: Collection
    parts: dict[str, "SavedModel"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # A part reads its owner's texts. Its own may be older ones, which nobody would think to check before sharing.
        self.parts = {name: replace(part, collection={}) for name, part in self.parts.items()}

    @classmethod
    def of(cls, pipeline: Pipeline, weights: dict[str, Tensor] | None = None, **arguments: Any) -> "SavedModel":
        """`arguments` are those of a subclass's constructor."""
        if pipeline.runs_on_onnx and weights != {}:
            raise UserError("a model on the onnx backend has no weights to save; load it with backend='torch'")
        parts = {name: part.architecture for name, part in pipeline.parts.items()}
        manifest = Manifest(
            architecture=pipeline.architecture,
            settings=arguments | pipeline.settings.model_dump() | parts,
            backbones=pipeline.backbones(),
            parts=list(parts),
            calibration=pipeline.calibration,
            card=pipeline.provenance.card,
        )
        return cls(
            manifest,
            own_weights(pipeline.as_module()) if weights is None else weights,
            pipeline.provenance.trained_on,
            pipeline.provenance.collection,
            {name: cls.of(part) for name, part in pipeline.parts.items()},
        )

    def provenance(self) -> Provenance:
        return Provenance(dict(self.manifest.card), self.trained_on, self.collection)

    @classmethod
    def read(cls, path: Path) -> "SavedModel":
        """From what `locate` gives."""
        if path.is_file():
            return cls._from_checkpoint(path)
        manifest, version = _read_manifest(path)
        try:
            weights, hashes = load_file(path / WEIGHTS), load_file(path / TRAINED_ON)
            collection = _TEXTS.validate_json((path / COLLECTION).read_bytes()) if (path / COLLECTION).exists() else {}
            if version == 1:
                weights = migrations.weights(manifest.architecture, weights)
                hashes = {"format1_hashes": hashes["hashes"]}
            trained_on = TrainedOn(**{name: tensor.numpy() for name, tensor in hashes.items()})
        except (SafetensorError, ValidationError, KeyError, TypeError) as error:
            raise UserError(f"{path} is damaged: {str(error).splitlines()[0]}") from error
        return cls(manifest, weights, trained_on, collection, {name: cls.read(path / name) for name in manifest.parts})

    def write(self, folder: Path, readme: str | None = None, folders: Mapping[str, Path] | None = None) -> None:
        """Writes a new folder, whole or not at all. `folders` are copied into it, under the names given."""
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UserError(f"{folder} is not an empty folder; saving a model never overwrites anything")
        with atomic(folder.resolve()) as scratch:
            scratch.mkdir()
            write_json(scratch / MANIFEST, self._manifest_as_json())
            (scratch / WEIGHTS).write_bytes(
                save({name: item.cpu().contiguous() for name, item in self.weights.items()})
            )
            (scratch / TRAINED_ON).write_bytes(save(self._hashes()))
            if readme:
                write_text(scratch / "README.md", readme)
            if self.collection:
                write_json(scratch / COLLECTION, _TEXTS.dump_python(self.collection, exclude_defaults=True))
            for name, part in self.parts.items():
                part.write(scratch / name)
            for name, source in (folders or {}).items():
                shutil.copytree(source, scratch / name)

    def as_tensor(self) -> Tensor:
        """For a state dict, where tools expect nothing but tensors."""
        stream = io.BytesIO()
        torch.save(self._as_plain(), stream)
        return torch.frombuffer(stream.getbuffer(), dtype=torch.uint8).clone()

    @classmethod
    def from_tensor(cls, tensor: Tensor) -> "SavedModel":
        return cls._from_plain(torch.load(io.BytesIO(tensor.cpu().numpy().tobytes()), "cpu", weights_only=True))

    def _manifest_as_json(self) -> Any:
        try:
            return self.manifest.model_dump(mode="json")
        except ValueError as error:
            raise UserError(f"a model's constructor arguments must be plain values to be saved: {error}") from error

    def _hashes(self) -> dict[str, Tensor]:
        return {name: torch.tensor(hashes) for name, hashes in vars(self.trained_on).items()}

    def _as_plain(self) -> dict[str, Any]:
        return {
            "manifest": json.dumps(self._manifest_as_json()),
            "weights": {name: tensor.cpu() for name, tensor in self.weights.items()},
            "hashes": self._hashes(),
            "collection": _TEXTS.dump_json(self.collection, exclude_defaults=True).decode(),
            "parts": {name: part._as_plain() for name, part in self.parts.items()},
        }

    @classmethod
    def _from_plain(cls, content: dict[str, Any]) -> "SavedModel":
        manifest = json.loads(content["manifest"])
        migrations.check_format(manifest["format"], "the checkpoint")
        return cls(
            Manifest.model_validate(manifest),
            content["weights"],
            TrainedOn(**{name: tensor.numpy() for name, tensor in content["hashes"].items()}),
            _TEXTS.validate_json(content["collection"]),
            {name: cls._from_plain(part) for name, part in content["parts"].items()},
        )

    @classmethod
    def _from_checkpoint(cls, path: Path) -> "SavedModel":
        weights = dict(read_checkpoint(path).get("state_dict", {}))
        if EXTRA_STATE not in weights:
            raise UserError(f"{path} does not describe its model; give the folder of its run")
        return replace(cls.from_tensor(weights.pop(EXTRA_STATE)), weights=weights)


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise UserError(f"{path} is damaged, or holds more than weights and plain values") from error


def _read_manifest(folder: Path) -> tuple[Manifest, int]:
    """With the format that the folder is in."""
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        migrations.check_format(version := content["format"], folder)
        migrated = migrations.manifest(content) if version == 1 else migrations.without_check_yes(content)
        manifest = Manifest.model_validate(migrated)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = first_problem(error) if isinstance(error, ValidationError) else f"not a model's manifest ({error})"
        raise UserError(f"{folder / MANIFEST}: {cause}") from error
    if not all(name.isidentifier() for name in manifest.parts):
        raise UserError(f"{folder / MANIFEST}: field 'parts': must name folders inside the model's own")
    return manifest, version


def read_manifest(path: Path) -> Manifest:
    return SavedModel.read(path).manifest if path.is_file() else _read_manifest(path)[0]


def locate(name: str | Path) -> Path:
    """A checkpoint; or the model of a run folder, an exported folder, a shipped model or a hub id, in that order."""
    path = Path(name).expanduser()
    if path.is_file() and path.suffix == ".ckpt":
        return path
    for folder in (path, path / "model"):
        if (folder / MANIFEST).is_file():
            return folder
    if (path / "config.yaml").exists():
        raise UserError(f"{name} has not finished training; continue it with `zoo fit --resume {name}`")
    if packaged := registry.shipped().get(str(name).lower()):
        return packaged
    if registry.is_architecture(str(name)):
        raise UserError(f"'{name}' is an untrained architecture; give {registry.trained_choices()}")
    # A mistyped local path is not sent to the hub.
    if path.exists() or str(name).count("/") != 1 or path.parent.exists() or path.parts[0] == "runs":
        raise UserError(f"--model {name}: no trained model there; give {registry.trained_choices()}")
    return hub_folder(str(name), ["*.json", "*.safetensors", "*.onnx", "*.onnx.data"], [[MANIFEST], [WEIGHTS]])
