"""Settings that every model has. A model's own are a subclass, and each becomes a `--model.*` flag."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, ValidationError

from zoo.errors import UserError, first_problem

Share = Annotated[float, Field(ge=0, le=1)]
WindowLength = Annotated[int, Field(ge=32)]
ALWAYS_ADJUSTABLE = frozenset({"threshold", "backend"})


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    adjustable: ClassVar[frozenset[str]] = frozenset()
    """Settings that may change after training, because the weights do not depend on them.

    A backbone's name is among them, so that it can move; its fingerprint shows whether it is still the same.
    """
    for_training: ClassVar[frozenset[str]] = frozenset(
        {"optimizer", "lr", "head_lr", "weight_decay", "warmup", "schedule", "gradient_checkpointing"}
    )
    """Further settings that may change when fine-tuning."""
    for_prediction: ClassVar[frozenset[str]] = frozenset()
    """Those of the adjustable settings that training does not read, so that an ablation of them needs none."""
    parts: ClassVar[tuple[str, ...]] = ()
    """Settings that name another model: a trained one, or an architecture to train first."""

    optimizer: Literal["adamw", "adamax"] = "adamw"
    """The optimiser."""
    lr: PositiveFloat = 2e-5
    """The peak learning rate."""
    head_lr: PositiveFloat | None = None
    """The learning rate of layers that are not pretrained. By default the same as lr."""
    weight_decay: NonNegativeFloat = 0.01
    """Applied to matrices only."""
    warmup: Share = 0.06
    """The share of steps over which the learning rate rises."""
    schedule: Literal["linear", "constant"] = "linear"
    """What the learning rate does after the warm-up."""
    gradient_checkpointing: bool = False
    """Recompute the backbone's activations in the backward pass, to save memory."""
    threshold: Share | None = None
    """An answer that scores less is given only as a best guess. By default the one that calibration chose."""
    backend: Literal["auto", "torch", "onnx"] = "torch"
    """What runs a saved model's backbones when it answers. onnx is int8 on a CPU; auto is onnx wherever it can run."""

    def has_onnx(self) -> bool:
        """Whether the network makes its backbones through `replaceable`, so that ONNX graphs can stand in for them."""
        return False

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise UserError(f"model settings, {first_problem(error)}") from error


class TunedSettings(Settings):
    """For models that train their backbone."""

    for_training = Settings.for_training | {"backbone_dropout", "int8_training"}

    lora_rank: Annotated[int, Field(ge=0)] | None = None
    """Train adapters of this rank and freeze the backbone. null trains all of it; 0 trains none."""
    backbone_dropout: Share | None = None
    """Dropout inside the backbone. null keeps the pretrained model's."""
    int8_training: bool = False
    """Round the adapted layers' products to 8 bits while training. For a CPU with AVX-512 VNNI but no bf16."""
