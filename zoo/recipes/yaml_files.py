"""Reads a YAML file that someone else may have written."""

from pathlib import Path
from typing import Any

import yaml

from zoo.errors import UserError

_MOST_BYTES, _MOST_ALIASES = 1 << 20, 16


def is_yaml(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise UserError(f"{path}: a YAML file may hold at most 1 MB")
        text = path.read_text(encoding="utf-8-sig")
        # Aliases that nest can make a small file enormous.
        if sum(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)) > _MOST_ALIASES:
            raise UserError(f"{path}: too many YAML aliases; use ${{...}} to repeat a value")
        content = yaml.safe_load(text) or {}
    except (yaml.YAMLError, UnicodeDecodeError, RecursionError) as error:
        raise UserError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path}: must be a mapping of names to values")
    return content
