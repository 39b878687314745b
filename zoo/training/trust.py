"""Keeps a config file from running code: parsing one imports whatever it names, so it is checked first."""

import re
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from zoo.errors import UserError

_TRUSTED = ("pytorch_lightning", "lightning_fabric", "torch", "zoo")
_SECTIONS = {"model", "data", "trainer", "stages"}
_SCALARS = {"architecture", "preset", "ablation", "init_from", "seed_everything", "patience", "checkpoint_minutes"}
_TAKE_OBJECTS = ("callbacks", "logger", "plugins", "strategy", "accelerator", "profiler")
_IMPORT_PATH = re.compile(r"\s*[^\W\d]\w*(\.[^\W\d]\w*)+\s*")
_PLAIN_TEXT = re.compile(r"[\w /.=@+~-]*")


def check_config(config: dict[str, Any], path: Path, allowed: Sequence[str]) -> None:
    for key, value in config.items():
        if key not in _SECTIONS | _SCALARS:
            raise UserError(f"{path}: unknown key '{key}'")
        if key in _SECTIONS and not isinstance(value, dict):
            raise UserError(f"{path}: '{key}' must be a mapping of settings")
    for stage in config.get("stages", {}).values():
        check_config(stage if isinstance(stage, dict) else {"stages": None}, path, allowed)
    for key, value in config.get("trainer", {}).items():
        for name, text in _strings(str(key), value) if str(key).startswith(_TAKE_OBJECTS) else ():
            if not _is_safe(name, text, allowed):
                raise UserError(
                    f"{path}: trainer.{key} holds '{text}', which could run code from outside Lightning, torch and "
                    "zoo; if you trust it, pass --allow with that text or its package"
                )


def _strings(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _strings(str(key), item)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(name, item)


def _is_safe(name: str, text: str, allowed: Sequence[str]) -> bool:
    if any(text == entry or (_IMPORT_PATH.fullmatch(text) and text.startswith(f"{entry}.")) for entry in allowed):
        return True
    if _IMPORT_PATH.fullmatch(text):
        return _is_trusted_class(text)
    if name == "filename":
        return "class_path" not in text and "${" not in text
    # The parser would read a file's name, or inline YAML, as more configuration.
    return bool(_PLAIN_TEXT.fullmatch(text)) and not Path(text).expanduser().is_file()


def _is_trusted_class(path: str) -> bool:
    module, name = path.rsplit(".", 1)
    if module.split(".")[0] not in _TRUSTED or "__" in path:
        return False
    try:
        found = getattr(import_module(module), name)
    except (ImportError, AttributeError):
        return False
    return isinstance(found, type) and found.__module__.split(".")[0] in _TRUSTED
