"""Keeps a config file from running code: parsing one imports whatever it names, so it is checked first."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from zoo import registry
from zoo.errors import UserError

_TRUSTED = ("pytorch_lightning", "lightning_fabric", "torch", "zoo")
_SECTIONS = {"model", "data", "trainer", "stages"}
_SCALARS = {"format", "architecture", "preset", "ablation", "init_from"}
_SCALARS |= {"seed_everything", "patience", "checkpoint_minutes", "batch_devices"}
_OBJECTS = {"optimizer", "lr_scheduler"}
_TAKE_OBJECTS = ("callbacks", "logger", "plugins", "strategy", "accelerator", "profiler")
_IMPORT_PATH = re.compile(r"\s*[^\W\d]\w*(\.[^\W\d]\w*)+\s*")
_PLAIN_TEXT = re.compile(r"[\w /.=@+~-]*")


def check_config(config: dict[str, Any], path: Path) -> None:
    """The class of a model is not checked here: `registry` imports one only if it was allowed."""
    for key, value in config.items():
        if key not in _SECTIONS | _SCALARS | _OBJECTS:
            hint = "; use --resume RUN, or --model FILE.ckpt" if key == "ckpt_path" else ""
            raise UserError(f"{path}: unknown key '{key}'{hint}")
        if key in _SECTIONS and not isinstance(value, dict):
            raise UserError(f"{path}: '{key}' must be a mapping of settings")
        if key in ("architecture", "preset", "init_from") and not isinstance(value, str | None):
            raise UserError(f"{path}: '{key}' must be a name")
    for stage in config.get("stages", {}).values():
        check_config(stage if isinstance(stage, dict) else {"stages": None}, path)
    for place, name, text in _suspects(config):
        if not _is_safe(name, text):
            raise UserError(
                f"{path}: {place} holds '{text}', which could run code from outside Lightning, torch and "
                "zoo; if you trust it, pass --allow with that text or its package"
            )


def _suspects(config: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Each text that the parser might import, with its setting and its nearest key."""
    settings = {key: value for key, value in config.items() if key in _OBJECTS}
    settings |= {
        f"trainer.{key}": value
        for key, value in config.get("trainer", {}).items()
        if str(key).startswith(_TAKE_OBJECTS)
    }
    for place, value in settings.items():
        yield from ((place, name, text) for name, text in _strings(place, value))
    # A subclass's constructor may take objects too.
    yield from (
        ("model", name, text) for name, text in _strings("", config.get("model")) if "class_path" in name + text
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


def _is_safe(name: str, text: str) -> bool:
    if registry.is_allowed(text, whole=not _IMPORT_PATH.fullmatch(text)):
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
