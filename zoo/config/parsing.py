"""A run's configuration, type-checked by LightningCLI's parser."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml
from jsonargparse import ArgumentError, Namespace
from omegaconf.errors import OmegaConfBaseException
from pytorch_lightning import Trainer
from pytorch_lightning.cli import LightningArgumentParser

from zoo import migrations
from zoo.data.settings import DataSettings
from zoo.errors import UserError
from zoo.models.module import ZooModule
from zoo.models.settings import Settings

FREE_ON_RESUME = ("checkpoint_minutes", "data.workers", "trainer.enable_progress_bar", "trainer.log_every_n_steps")
"""Settings that have no bearing on a run's result."""
NAMES = ("format", "architecture", "preset", "ablation", "init_from", "stages")
"""The keys of a config file that say what the run is, and that the parser does not see."""
_TRAINER_DEFAULTS = {"num_sanity_val_steps": 0, "enable_model_summary": False, "log_every_n_steps": 10}
_RUN_SETTINGS = {
    "seed_everything": (int, 0, 0, "The seed of all randomness."),
    "patience": (int | None, 3, 1, "Stop after this many validations with no gain. null never stops early."),
    "checkpoint_minutes": (float, 10.0, 0, "Time between checkpoints."),
    "batch_devices": (
        int | None,
        1,
        1,
        "How many devices the batch size and the accumulation are meant for. On another number they are adapted, to "
        "keep the same total. null, which setting either of them implies, takes them as they are.",
    ),
}


def _build_parser(model_class: type[ZooModule]) -> LightningArgumentParser:
    parser = LightningArgumentParser(prog="zoo", parser_mode="omegaconf+", exit_on_error=False, allow_abbrev=False)
    parser.add_argument("--config", action="config")
    for name, (kind, default, _, summary) in _RUN_SETTINGS.items():
        aliases = ["--seed"] if name == "seed_everything" else []
        parser.add_argument(f"--{name}", *aliases, type=kind, default=default, help=summary)
    parser.add_class_arguments(model_class.arguments_type(), "model", instantiate=False)
    parser.add_class_arguments(DataSettings, "data", instantiate=False)
    parser.add_lightning_class_args(Trainer, "trainer")
    parser.set_defaults({f"trainer.{key}": value for key, value in _TRAINER_DEFAULTS.items()})
    parser.add_optimizer_args()
    parser.add_lr_scheduler_args()
    return parser


@dataclass
class RunConfig:
    model_class: type[ZooModule]
    parser: LightningArgumentParser
    values: Namespace
    """Every setting, by dotted name."""
    preset: str | None = None
    ablation: list[str] = field(default_factory=list)
    init_from: str | None = None
    """The trained model that this run starts from."""
    stages: dict[str, "RunConfig"] = field(default_factory=dict)
    """Models to train first, by the setting that names each."""

    @classmethod
    def parse(cls, model_class: type[ZooModule], base: dict[str, Any], flags: Sequence[str]) -> "RunConfig":
        """`base` holds what the preset and the files say, and `flags` are laid over it."""
        parser = _build_parser(model_class)
        try:
            values = parser.parse_args(["--config", json.dumps(base, default=str), *flags])
        except (ArgumentError, OmegaConfBaseException) as error:
            lines = [line.strip() for line in str(error).splitlines() if line.strip()]
            raise UserError(" ".join(lines[:3])) from error
        config = cls(model_class, parser, values)
        for name, (_, _, least, _) in _RUN_SETTINGS.items():
            if values[name] is not None and values[name] < least:
                raise UserError(f"--{name} must be at least {least}")
        # Building both checks their ranges.
        for section, settings in (("model", config.model), ("data", config.data)):
            for key, value in settings:
                values[f"{section}.{key}"] = value
        return config

    @property
    def architecture(self) -> str:
        return self.model_class.architecture()

    @property
    def model(self) -> Settings:
        return self.model_class.arguments_type().checked(self.values.model.as_dict())

    @property
    def data(self) -> DataSettings:
        return DataSettings.checked(self.values.data.as_dict())

    def trainer_arguments(self) -> dict[str, Any]:
        """Arguments for Trainer, with each `class_path` made into a new object."""
        try:
            return dict(vars(self.parser.instantiate_classes(self.values).trainer))
        except (TypeError, ValueError) as error:
            raise UserError(f"trainer settings: {str(error).splitlines()[0]}") from error

    def as_dict(self) -> dict[str, Any]:
        """Complete, so that it means the same whatever becomes of the preset."""
        names = {"format": migrations.FORMAT, "architecture": self.architecture}
        names |= {"preset": self.preset, "ablation": self.ablation, "init_from": self.init_from}
        values = json.loads(self.parser.dump(self.values, format="json", skip_none=False, skip_validation=True))
        return names | values | {"stages": {name: stage.as_dict() for name, stage in self.stages.items()}}

    def as_yaml(self) -> str:
        return yaml.safe_dump(literal(self.as_dict()), sort_keys=False, allow_unicode=True)


def leaves(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting under its dotted name."""
    for key, value in values.items():
        yield from leaves(value, f"{prefix}{key}.") if isinstance(value, dict) else [(f"{prefix}{key}", value)]


def literal(value: Any) -> Any:
    """Escapes `${`, so that OmegaConf reads resolved text back as it is."""
    if isinstance(value, dict):
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [literal(item) for item in value]
    return value.replace("${", r"\${") if isinstance(value, str) else value
