"""Brings what earlier releases stored up to today's format, in memory. Nothing else knows an older one.

Format 1 is that of release 0.1.0. Its files are left as they are.
"""

import logging
from pathlib import PurePath
from typing import Any

from zoo.errors import UserError

log = logging.getLogger("zoo")

FORMAT = 2

# Settings that format 1 may lack, because they are newer than the file, with the values that it meant.
_ADDED: dict[str, dict[str, Any]] = {"sae": {"abstain": False}, "sdnet": {"yes_no_cues": False}}
# `follow_logic` has replaced `check_yes`. The others acted only in training, and showed no gain.
_REMOVED = {"eft": ("augment", "tune_on_rule", "check_yes"), "sdnet": ("any_occurrence",)}
_SIGNALS = {
    "sae": "answer_log_odds is_span span_score best_support weakest_support best_paragraph weakest_paragraph "
    "pair_log_odds",
    "eft": "decision_log_odds is_question rule_fit question_words_in_rule",
    "sdnet": "answer_log_odds unknown_log_odds is_not_span is_unknown span_margin",
}
# Format 1 did not record revisions. These are the hub's commits that hold the backbones of the shipped models.
_REVISIONS = {
    "32e00d1b21a868929f750335595bb38f": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "73bcf72426cceef3a83b258c26a3a60b": "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4",
    "e63747e1dafe9393048a54d0b14508ee": "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    "5d6001c5cacd9692651ce7a4777687d2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
_SHOWN = {
    "sae": "answer_f1 support_f1 joint_f1 em_s",
    "eft": "micro macro f1_bleu1 f1_bleu4 top1 rule_accuracy",
    "sdnet": "f1 em",
    "dpr": "top1 top5 top10 top20",
}
_TASKS = {
    "sae": ("multihop", "hotpotqa"),
    "eft": ("rule_dialogue", "or_sharc"),
    "sdnet": ("conversation", "coqa"),
    "dpr": ("rule_retrieval", "or_sharc"),
}
_SDNET_OUTPUT = "network.reader.output"
_RECORDED_KEYS = {"architecture", "preset", "ablation", "init_from", "stages", "checkpoint_minutes"}


def check_format(version: Any, origin: object) -> None:
    if not isinstance(version, int) or not 1 <= version <= FORMAT:
        raise UserError(f"{origin} is in format {version}, and this release reads up to {FORMAT}; upgrade zoo")


def _settings(architecture: str, settings: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in settings.items() if key not in _REMOVED.get(architecture, ())}
    # A saved part was named after its folder, and is now named by its architecture.
    return _ADDED.get(architecture, {}) | kept | ({"dense": "dpr"} if kept.get("dense") == "dense" else {})


def without_check_yes(content: dict[str, Any]) -> dict[str, Any]:
    """A format 2 `model.json` from before that setting was replaced."""
    return content | {"settings": {key: value for key, value in content["settings"].items() if key != "check_yes"}}


def backbones(saved: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    return {
        key: item | ({"revision": _REVISIONS[item["fingerprint"]]} if item["fingerprint"] in _REVISIONS else {})
        for key, item in saved.items()
    }


def manifest(content: dict[str, Any]) -> dict[str, Any]:
    """A format 1 `model.json`."""
    architecture, calibration = content["architecture"], content.get("calibration")
    if calibration:
        names = _SIGNALS.get(architecture, "").split()
        calibration = calibration | {"weights": dict(zip(names, calibration["weights"], strict=True))}
    return content | {
        "format": FORMAT,
        "settings": _settings(architecture, content["settings"]),
        "backbones": backbones(content["backbones"]),
        "parts": ["dense"] if content["settings"].get("dense") else [],
        "calibration": calibration,
        "card": {"shown": _SHOWN[architecture].split()} | content.get("card", {}),
    }


def weights(architecture: str, saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1's trained weights, under today's names."""
    if architecture != "sdnet":
        return {f"network.{name}": tensor for name, tensor in saved.items()}
    renamed = {name.replace("network.", "network.reader.", 1): tensor for name, tensor in saved.items()}
    # Its output layer had no biases, which is the same as biases of zero.
    for bias, weight in (
        *((f"{layer}.bias", f"{layer}.weight") for layer in ("start", "end", "special_focus")),
        ("special_bias", "special"),
    ):
        if (matrix := renamed.get(f"{_SDNET_OUTPUT}.{weight}")) is not None:
            renamed[f"{_SDNET_OUTPUT}.{bias}"] = matrix.new_zeros(len(matrix))
    return renamed


def checkpoint(content: dict[str, Any], architecture: str, groups: list[list[str]]) -> None:
    """A format 1 checkpoint, in place. `groups` names the weights in each of today's optimiser groups."""
    count = len(content["state_dict"])
    content["state_dict"] = weights(architecture, content["state_dict"])
    added = set(list(content["state_dict"])[count:])
    names = [name for group in groups for name in group]
    # An optimiser knows its weights by number, and the added ones have moved the others along.
    numbers = [number for number, name in enumerate(names) if name not in added]
    for optimizer in content.get("optimizer_states", []):
        optimizer["state"] = {numbers[old]: state for old, state in optimizer["state"].items()}
        for group, members in zip(optimizer["param_groups"], groups, strict=True):
            group["params"] = [names.index(name) for name in members]


def config(content: dict[str, Any], origin: object, announce: bool = False) -> dict[str, Any]:
    """A run's `config.yaml`, or the output of `--print_config`. A file that a person wrote is returned as it is."""
    if "format" in content:
        check_format(content["format"], origin)
    if "format" in content or not content.keys() >= _RECORDED_KEYS:
        return content
    architecture, model, stages = content["architecture"], content.get("model", {}), content["stages"]
    if announce and (dropped := [key for key in _REMOVED.get(architecture, ()) if model.get(key)]):
        log.warning(f"{origin}: training goes on without {' and '.join(dropped)}, which this release no longer has")
    return content | {
        "format": FORMAT,
        "model": _settings(architecture, model),
        "stages": {name: config(stage, origin) for name, stage in stages.items()},
    }


def results(content: list[Any], run: dict[str, Any]) -> dict[str, Any]:
    """A format 1 `validation.json.gz`, which was always scored as the model's benchmark."""
    task, dataset = _TASKS[run["architecture"]]
    label, (records, answers) = PurePath(run["data"]["source"]).name, content
    source = {"name": label, "label": label, "official": False, "dataset": dataset}
    return {"format": FORMAT, "task": task, "sources": [source | {"records": records, "answers": answers}]}
