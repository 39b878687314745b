"""The presets and ablations under `configs/`. Listing them imports nothing heavy."""

from pathlib import Path
from typing import Any

import yaml

from zoo.errors import UserError

_PACKAGE = Path(__file__).parents[1]
# A wheel has the folder inside the package, and a checkout beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_NOT_PRESETS = {"ablations", "dashboard", "published", "sweep"}


def presets(architecture: str) -> dict[str, dict[str, Any]]:
    paths = sorted((CONFIGS / architecture).glob("*.yaml"))
    return {path.stem: yaml.safe_load(path.read_bytes()) for path in paths if path.stem not in _NOT_PRESETS}


def notes(architecture: str, name: str) -> dict[str, Any]:
    """One of the optional files beside a model's presets."""
    path = CONFIGS / architecture / f"{name}.yaml"
    return yaml.safe_load(path.read_bytes()) if path.exists() else {}


def ablations(architecture: str) -> dict[str, dict[str, Any]]:
    return notes(architecture, "ablations")


def pick(options: dict[str, dict[str, Any]], name: str, kind: str) -> dict[str, Any]:
    if name not in options:
        raise UserError(f"no {kind} '{name}' for this model; choose from: {', '.join(options) or 'none'}")
    return options[name]
