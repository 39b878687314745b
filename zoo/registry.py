"""Names to import paths. Paths are strings so that listing them imports nothing."""

from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple


class Architecture(NamedTuple):
    path: str
    benchmark: str
    summary: str


MODELS = {
    "sae": Architecture("zoo.models.sae.module:SAE", "hotpotqa", "multi-hop questions, with supporting sentences"),
    "eft": Architecture("zoo.models.eft.module:EFT", "or_sharc", "rule-following dialogue, with condition states"),
    "sdnet": Architecture("zoo.models.sdnet.module:SDNet", "coqa", "conversation about a passage"),
    "dpr": Architecture("zoo.models.dpr.module:DPR", "or_sharc", "EFT's dense rule retriever"),
}

BENCHMARKS = {
    "hotpotqa": "zoo.tasks.multihop.task:MULTIHOP",
    "or_sharc": "zoo.tasks.rules.task:RULES",
    "coqa": "zoo.tasks.conversation.task:CONVERSATION",
}


PRETRAINED = Path(__file__).parent / "pretrained"
STARTER_NOTICE = "Each is a small starter, trained on a subset: its scores do not compare with published ones."


def shipped() -> dict[str, Path]:
    """The trained models in the package, by name."""
    return {path.parent.name: path.parent for path in sorted(PRETRAINED.glob("*/model.json"))}


def trained_choices() -> str:
    """What may name a trained model, for help and errors."""
    return ", ".join([*shipped(), "a run folder from `zoo fit`, an exported folder or a hub id"])


def resolve(path: str) -> Any:
    module, name = path.split(":")
    return getattr(import_module(module), name)


def model_for(benchmark: str) -> str:
    return next(name for name, model in MODELS.items() if model.benchmark == benchmark)
