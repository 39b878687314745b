"""Chooses what runs a saved model's backbones: torch, or their int8 graphs in ONNX Runtime."""

import logging
from collections.abc import Callable
from pathlib import Path

import torch
import xxhash
from torch import Tensor

from zoo.errors import UserError
from zoo.files import optional_cache
from zoo.layers.backbone import Backbone
from zoo.layers.onnx_backbone import FORMAT, OnnxBackbone, converted
from zoo.models.saved import SavedModel
from zoo.models.settings import ALWAYS_ADJUSTABLE, Settings
from zoo.models.weights import check_backbones, restore_weights

log = logging.getLogger("zoo")

EXPORTED = "onnx"
"""The folder inside an exported model that holds its graphs."""


def uses_onnx(settings: Settings, device: torch.device | None) -> bool:
    """`device` is where the model is to answer, or None if it may yet be trained or saved."""
    backend = settings.backend
    if device is None or backend == "torch":
        return False
    if not settings.has_onnx() and backend == "onnx":
        raise UserError("this model runs on the torch backend only")
    if backend == "onnx" and device.type != "cpu":
        raise UserError(f"the onnx backend runs on a CPU, and the device is {device}")
    return backend == "onnx" or (settings.has_onnx() and device.type == "cpu" and optional_cache("onnx") is not None)


class OnnxOpener:
    """Gives each backbone of one saved model as graphs that hold its trained weights."""

    def __init__(self, saved: SavedModel, settings: Settings, path: Path) -> None:
        self.saved, self.settings, self.path = saved, settings, path
        self.remaining = dict(saved.weights)
        """The weights that no graph holds."""

    def __call__(self, place: str, build: Callable[[], Backbone]) -> OnnxBackbone:
        prefix = f"network.{place}."
        names = sorted(name for name in self.remaining if name.startswith(prefix))
        weights = {name.removeprefix(prefix): self.remaining.pop(name) for name in names}
        if (exported := self.path / EXPORTED / place).is_dir():
            if (graphs := _exported(exported)).format == FORMAT:
                return graphs
            log.warning(f"{exported} is from another version of zoo, so the cache's graphs are used. Export it again")

        def trained() -> Backbone:
            backbone = build()
            check_backbones({place: backbone.description()}, self.saved.manifest.backbones)
            restore_weights(backbone, weights)
            return backbone.eval()

        fixed = self.settings.model_dump(
            exclude={*self.settings.adjustable, *self.settings.for_training, *ALWAYS_ADJUSTABLE}
        )
        return converted([self.saved.manifest.backbones.get(place), fixed, list(map(_hash, weights.values()))], trained)


def _exported(folder: Path) -> OnnxBackbone:
    try:
        return OnnxBackbone(folder)
    except Exception as error:
        raise UserError(f"{folder} is damaged: {str(error).splitlines()[0]}") from error


def _hash(tensor: Tensor) -> str:
    return xxhash.xxh3_64_hexdigest(tensor.float().contiguous().numpy().data)
