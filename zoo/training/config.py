"""A run's configuration: the preset, then config files, then ablations, then flags, parsed by LightningCLI."""

import json
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import ArgumentError
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError
from pytorch_lightning import Trainer
from pytorch_lightning.cli import LightningArgumentParser, LightningCLI

from zoo.data.module import DataSettings
from zoo.errors import UserError, first_problem
from zoo.models.saved import model_type, validated
from zoo.models.settings import Settings

FREE_ON_RESUME = ("checkpoint_minutes", "data.workers", "trainer.enable_progress_bar", "trainer.log_every_n_steps")
"""Settings that have no bearing on a run's result."""
_TRAINER_DEFAULTS = {"num_sanity_val_steps": 0, "enable_model_summary": False, "log_every_n_steps": 10}


class _Parser(LightningCLI):
    """Parses and type-checks. Objects are built afterwards, since a model may first need another one trained."""

    def __init__(self, settings_type: type[Settings], args: list[str]) -> None:
        self.settings_type = settings_type
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "LightningCLI's args parameter")
            super().__init__(
                args=args,
                run=False,
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
                parser_kwargs={
                    "prog": "zoo",
                    "parser_mode": "omegaconf+",
                    "exit_on_error": False,
                    "allow_abbrev": False,
                },
            )

    def add_default_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--seed_everything", "--seed", type=int, default=0, help="The seed of all randomness.")
        parser.add_argument("--patience", type=int, default=3, help="Stop after this many validations with no gain.")
        parser.add_argument("--checkpoint_minutes", type=float, default=10.0, help="Time between checkpoints.")

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_class_arguments(self.settings_type, "model", instantiate=False)
        parser.add_class_arguments(DataSettings, "data", instantiate=False)
        parser.add_lightning_class_args(Trainer, "trainer")
        parser.set_defaults({f"trainer.{key}": value for key, value in _TRAINER_DEFAULTS.items()})

    def _set_seed(self) -> None:
        """Each stage seeds itself when it starts."""

    def instantiate_classes(self) -> None:
        pass


@dataclass
class RunConfig:
    architecture: str
    values: dict[str, Any]
    """Everything that LightningCLI parsed, as plain data."""
    preset: str | None = None
    ablation: list[str] = field(default_factory=list)
    init_from: str | None = None
    """The trained model that this run starts from."""
    stages: dict[str, "RunConfig"] = field(default_factory=dict)
    """Models to train first, by the setting that names each."""

    @classmethod
    def parse(cls, architecture: str, base: dict[str, Any], flags: Sequence[str]) -> "RunConfig":
        cli = _parse(architecture, base, flags)
        config = cls(architecture, json.loads(cli.parser.dump(cli.config, format="json", skip_none=False)))
        # Building both checks their ranges.
        config.values |= {"model": config.model.model_dump(), "data": config.data.model_dump()}
        if config.values["seed_everything"] < 0:
            raise UserError("--seed_everything must not be negative")
        return config

    @property
    def model(self) -> Settings:
        return validated(model_type(self.architecture).settings_type, self.values["model"])

    @property
    def data(self) -> DataSettings:
        try:
            return DataSettings.model_validate(self.values["data"])
        except ValidationError as error:
            raise UserError(f"data settings, {first_problem(error)}") from error

    def trainer_arguments(self) -> dict[str, Any]:
        """Arguments for Trainer, with each `class_path` made into an object."""
        cli = _parse(self.architecture, literal({"trainer": self.values["trainer"]}), [])
        return dict(vars(cli.parser.instantiate_classes(cli.config).trainer))

    def as_dict(self) -> dict[str, Any]:
        names = {key: getattr(self, key) for key in ("architecture", "preset", "ablation", "init_from")}
        return names | self.values | {"stages": {name: stage.as_dict() for name, stage in self.stages.items()}}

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


def _parse(architecture: str, base: dict[str, Any], flags: Sequence[str]) -> _Parser:
    try:
        return _Parser(model_type(architecture).settings_type, ["--config", json.dumps(base, default=str), *flags])
    except (ArgumentError, OmegaConfBaseException) as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        raise UserError(" ".join(lines[:3])) from error


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > 1 << 20:
            raise UserError(f"{path}: a config file may hold at most 1 MB")
        text = path.read_text(encoding="utf-8-sig")
        # Aliases that nest can make a small file enormous.
        if sum(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)) > 16:
            raise UserError(f"{path}: too many YAML aliases; use ${{...}} to repeat a value")
        content = yaml.safe_load(text) or {}
    except (yaml.YAMLError, UnicodeDecodeError, RecursionError) as error:
        raise UserError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path}: a config file is a mapping with model, data and trainer sections")
    return content
