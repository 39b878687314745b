"""From records to answers, in plain torch. `validate`, `predict`, `ask` and `serve` all answer through this."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import torch
import xxhash
from torch import nn

from zoo.data.features import Batch, Featuriser, Preparation
from zoo.data.trained_on import TrainedOn
from zoo.errors import UserError
from zoo.files import digest
from zoo.layers.backbone import Backbone
from zoo.layers.devices import to_device, use_prebuilt_kernels
from zoo.layers.onnx_backbone import OnnxBackbone
from zoo.models.calibration import Calibration, judge
from zoo.models.matrix import LabelledMatrix
from zoo.models.settings import Settings
from zoo.models.weights import own_weights
from zoo.retrieval.step import RetrievalStep
from zoo.tasks.base import Table, Task
from zoo.tasks.types import Answer, Collection

_OVERFLOWS = "this model's activations overflow in 16-mixed precision; use bf16-mixed or 32-true"


@dataclass
class Provenance:
    """What a model keeps of its training."""

    card: dict[str, Any] = field(default_factory=dict)
    trained_on: TrainedOn = field(default_factory=TrainedOn)
    collection: Collection = field(default_factory=dict)
    """The texts that it looked up, which it answers from when it is given no others."""


class Pipeline(ABC):
    """A model supplies its settings, its network, a featuriser and a decoder."""

    task: Task
    settings_type: ClassVar[type[Settings]]
    network_type: ClassVar[Any]
    """Called with the settings."""
    works_in_fp16: ClassVar[bool] = True

    def __init__(self, settings: Settings) -> None:
        self.settings: Any = settings
        self.network: Any = self.network_type(settings)
        self.parts: dict[str, Pipeline] = {}
        """Other models that this one uses, by the setting that names each. They do not train with it."""
        self.architecture = ""
        self.calibration: Calibration | None = None
        self.provenance = Provenance()
        self.compute_dtype = torch.float32

    @abstractmethod
    def featuriser(self, collection: Collection) -> Featuriser:
        """`collection` holds the texts to look up, for tasks that have them."""

    @abstractmethod
    def decode(self, batch: Batch) -> Sequence[Answer]:
        """Runs the network. Gives one answer for each answer id of each record, in order."""

    def retrieval(self, collection: Collection, cache: Path | None) -> RetrievalStep:
        """`cache` is a folder that may keep the collection's index."""
        return RetrievalStep()

    def matrices(self, batch: Batch) -> dict[str, LabelledMatrix]:
        """What happens inside the model for a batch of one question."""
        return {}

    def tables(self) -> dict[str, Table]:
        """Tables about the weights, for a dashboard."""
        return {}

    def join(self, others: Sequence["Pipeline"]) -> None:
        """Makes this model answer as the average of itself and `others`."""
        raise UserError(f"{self.architecture} models cannot be averaged; give one --model")

    def weights_changed(self) -> None:
        """Drops anything that was computed from the weights and kept."""
        return None

    def preparation(self, collection: Collection, cache: Path | None = None) -> Preparation:
        if missing := self.missing_parts():
            name, architecture = next(iter(missing.items()))
            raise UserError(f"this model's {architecture} is not trained yet: fit the model, or name one as {name}")
        return Preparation(self.retrieval(collection, cache), self.featuriser(collection))

    def answer(self, batch: Batch) -> list[Answer]:
        """The one path from a batch to finished answers."""
        if not batch.records:
            return []
        with torch.inference_mode(), self.autocast():
            answers = list(self.decode(to_device(batch, self.device)))
        judge(answers, self.calibration, self.settings.threshold)
        return answers

    def inspect(self, batch: Batch) -> dict[str, LabelledMatrix]:
        with torch.inference_mode(), self.autocast():
            return self.matrices(to_device(batch, self.device))

    def missing_parts(self) -> dict[str, str]:
        """Settings that name a model which this one does not hold yet."""
        named = {name: getattr(self.settings, name) for name in self.settings.parts}
        return {name: value for name, value in named.items() if value and name not in self.parts}

    def backbones(self) -> dict[str, dict[str, str]]:
        """The pretrained things that the trained weights depend on, by their place in the network."""
        return {name: item.description() for name, item in self.network.named_modules() if isinstance(item, Backbone)}

    def identity(self) -> str:
        """A key that changes whenever this model's outputs could."""
        tensors = own_weights(self.network).values()
        weights = [xxhash.xxh3_64_hexdigest(tensor.cpu().contiguous().numpy().data) for tensor in tensors]
        return digest(self.settings.model_dump(), self.backbones(), weights, str(self.compute_dtype))

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @property
    def runs_on_onnx(self) -> bool:
        return any(isinstance(module, OnnxBackbone) for module in self.network.modules())

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        """Readies the model and its parts to run on `device` under autocast to `dtype`."""
        self.check_precision(dtype)
        if dtype == torch.float16 and any(getattr(module, "has_decoder", False) for module in self.network.modules()):
            raise UserError(_OVERFLOWS)
        if device.type == "cuda":
            use_prebuilt_kernels()
        self.compute_dtype = dtype
        for module in self.network.modules():
            if isinstance(module, Backbone):
                module.cast_frozen(dtype)
        self.network.to(device)
        for part in self.parts.values():
            part.place(device, dtype)

    @classmethod
    def check_precision(cls, dtype: torch.dtype) -> None:
        if dtype == torch.float16 and not cls.works_in_fp16:
            raise UserError(_OVERFLOWS)

    def autocast(self) -> torch.autocast:
        enabled = self.compute_dtype != torch.float32
        return torch.autocast(self.device.type, self.compute_dtype if enabled else None, enabled=enabled)

    def as_module(self) -> nn.Module:
        """The network under the name that it has in a LightningModule, and so in saved weights."""
        return nn.ModuleDict({"network": self.network})
