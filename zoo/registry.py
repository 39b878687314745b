"""Finds models and data sets by name, by entry point or by class path, and decides which may be imported.

Ours are listed as strings, so that listing them imports nothing.
"""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from zoo.errors import UserError

if TYPE_CHECKING:
    from zoo.datasets.base import DataSet
    from zoo.models.module import ZooModule


class Architecture(NamedTuple):
    module: str
    pipeline: str
    """The part that answers, which can be loaded without Lightning."""
    benchmark: str
    summary: str


def _ours(name: str, class_name: str, benchmark: str, summary: str) -> Architecture:
    package = f"zoo.models.{name}"
    return Architecture(
        f"{package}.module.{class_name}", f"{package}.pipeline.{class_name}Pipeline", benchmark, summary
    )


MODELS = {
    "sae": _ours("sae", "SAE", "hotpotqa", "multi-hop questions, with supporting sentences"),
    "eft": _ours("eft", "EFT", "or_sharc", "rule-following dialogue, with condition states"),
    "sdnet": _ours("sdnet", "SDNet", "coqa", "conversation about a passage"),
    "dpr": _ours("dpr", "DPR", "or_sharc", "EFT's dense rule retriever"),
}

# A file belongs to the first of these that recognises its rows, so the more particular come first.
DATASETS = {
    "2wikimultihopqa": "zoo.datasets.two_wiki.TwoWikiMultihopQA",
    "hotpotqa": "zoo.datasets.hotpotqa.HotpotQA",
    "musique": "zoo.datasets.musique.MuSiQue",
    "sharc": "zoo.datasets.sharc.ShARC",
    "or_sharc": "zoo.datasets.or_sharc.ORShARC",
    "coqa": "zoo.datasets.coqa.CoQA",
    "quac": "zoo.datasets.quac.QuAC",
    "boolq": "zoo.datasets.boolq.BoolQ",
    "squad2": "zoo.datasets.squad2.SQuAD2",
    "questions": "zoo.datasets.questions.Questions",
}

DEFAULT_MODEL = "sae-small"
PRETRAINED = Path(__file__).parent / "pretrained"
STARTER_NOTICE = "Each is a small starter, trained on a subset: its scores do not compare with published ones."

_CLASS_PATH = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*[.:]_*[A-Z]\w*")
_allowed: ContextVar[tuple[str, ...]] = ContextVar("allowed", default=())


def shipped() -> dict[str, Path]:
    """The trained models in the package, by name."""
    return {path.parent.name: path.parent for path in sorted(PRETRAINED.glob("*/model.json"))}


def trained_choices() -> str:
    """What may name a trained model, for help and errors."""
    return ", ".join([*shipped(), "a run folder from `zoo fit`, an exported folder, a checkpoint or a hub id"])


def plugins(group: str) -> list[tuple[str, str]]:
    """The names and values that installed packages declare in the entry point group `zoo.GROUP`."""
    entries = _entry_points(tuple(sys.path)).select(group=f"zoo.{group}")
    return sorted({(entry.name.lower(), entry.value.replace(":", ".")) for entry in entries})


@lru_cache(1)
def _entry_points(search_path: tuple[str, ...]) -> Any:
    """Reading every installed package's metadata is slow, so it is done again only when the search path changes."""
    from importlib.metadata import entry_points

    return entry_points()


def model_names() -> dict[str, str]:
    """Each architecture's class path. A plug-in cannot take over one of our names."""
    ours = {name: model.module for name, model in MODELS.items()}
    return ours | {name: path for name, path in plugins("models") if name not in ours}


def dataset_names() -> dict[str, str]:
    return DATASETS | {name: path for name, path in plugins("datasets") if name not in DATASETS}


def is_class_path(text: str) -> bool:
    """`package.Class`, unless a file has that name."""
    return bool(_CLASS_PATH.fullmatch(text)) and not os.path.exists(text)


def is_architecture(text: str) -> bool:
    return text.lower() in MODELS or is_class_path(text) or text.lower() in model_names()


def name_of(cls: type, names: dict[str, str]) -> str:
    """The name under which a class is registered, or else its class path."""
    path = f"{cls.__module__}.{cls.__qualname__}"
    for name, registered in names.items():
        # An entry point may name the class where its package re-exports it. Only a loaded one can be this class.
        module, _, attribute = registered.rpartition(".")
        if registered == path or getattr(sys.modules.get(module), attribute, None) is cls:
            return name
    return path


@contextmanager
def allowing(packages: str | Sequence[str]) -> Iterator[None]:
    """Within the block, files may name the classes of these packages."""
    token = _allowed.set((*_allowed.get(), *([packages] if isinstance(packages, str) else packages)))
    try:
        yield
    finally:
        _allowed.reset(token)


def is_allowed(path: str, whole: bool = False) -> bool:
    """Whether the user allowed this text; or, unless it must match as a `whole`, the package that it begins with."""
    if whole:
        return path in _allowed.get()
    dotted = path.replace(":", ".")
    return any(f"{dotted}.".startswith(f"{entry.replace(':', '.')}.") for entry in _allowed.get())


def resolve(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def model_class(name: str) -> "type[ZooModule]":
    from zoo.models.module import ZooModule

    # `zoo.SAE` is how a LightningCLI config would name ours.
    if ours := MODELS.get(name.lower().removeprefix("zoo.")):
        return resolve(ours.module)
    return _outside_class(name, model_names(), ZooModule, "architecture")


def dataset(name: str) -> "DataSet":
    from zoo.datasets.base import DataSet

    if name.lower() in DATASETS:
        return resolve(DATASETS[name.lower()])()
    return _outside_class(name, dataset_names(), DataSet, "data set")()


def _outside_class(name: str, names: dict[str, str], base: type, kind: str) -> Any:
    """Installing a plug-in is consent to import it. Any other class must have been allowed."""
    path = names.get(name.lower())
    if path is None:
        if not _CLASS_PATH.fullmatch(name):
            raise UserError(f"unknown {kind} '{name}'; this installation has {', '.join(names)}")
        path = name.replace(":", ".")
        if path not in names.values() and not is_allowed(path):
            package = path.partition(".")[0]
            raise UserError(
                f"the {kind} '{name}' is code from outside zoo; if you trust it, pass --allow {package} "
                f"(in Python, allow='{package}')"
            )
        # A console script does not look in the current folder, where a researcher's own module usually lies.
        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
    try:
        found = resolve(path)
    except (ImportError, AttributeError) as error:
        raise UserError(f"'{name}' is no file, and could not be imported: {error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"'{name}' is not a subclass of {base.__module__}.{base.__name__}")
    return found
