"""How a run differs from its preset, so that a table can say what each row was."""

from pathlib import Path
from typing import Any

from zoo import registry
from zoo.config import assemble
from zoo.config.hardware import batch_of
from zoo.config.parsing import FREE_ON_RESUME, NAMES, RunConfig, leaves
from zoo.config.request import SHARED, Request

CHANGES = "changes.json"
# The data has a column of its own, and the batch is compared as a total.
_NOT_THE_RECIPE = (
    *NAMES,
    *FREE_ON_RESUME,
    *(name for name in SHARED if name not in ("data.weights", "data.caps")),
    *("data.batch_size", "data.eval_batch_size", "trainer.accumulate_grad_batches", "batch_devices"),
    *("trainer.default_root_dir", "trainer.logger", "trainer.enable_model_summary", "trainer.profiler"),
)


def changes_from_preset(config: RunConfig) -> dict[str, Any]:
    """Beyond those of its named ablations. A preset or an ablation from a file shows as the changes that it made."""
    recipes = config.model_class.recipes()
    preset = recipes.default_preset(config.preset or "paper")
    ablations = [name for name in config.ablation if name in recipes.ablations()]
    request = Request(config.architecture, preset=preset, ablation=ablations, flags=["--trainer.devices=1"])
    with registry.allowing(config.architecture):
        return _differences(config, assemble.for_training(request))


def _differences(config: RunConfig, usual: RunConfig) -> dict[str, Any]:
    ours, theirs = _recipe(config), _recipe(usual)
    changes = {key: _short(value) for key, value in ours.items() if value != theirs.get(key)}
    for name, stage in config.stages.items():
        found = _differences(stage, usual.stages[name]) if name in usual.stages else {}
        # A limit that the stage only inherited has been said already.
        changes |= {f"stages.{name}.{key}": value for key, value in found.items() if changes.get(key) != value}
    return changes


def _recipe(config: RunConfig) -> dict[str, Any]:
    settings = leaves(config.as_dict())
    kept = {
        key: value for key, value in settings if not any(f"{key}.".startswith(f"{name}.") for name in _NOT_THE_RECIPE)
    }
    return kept | {"batch": batch_of(config).total}


def _short(value: Any) -> Any:
    if isinstance(value, list):
        return [_short(item["class_path"].rpartition(".")[2] if isinstance(item, dict) else item) for item in value]
    return f"./{Path(value).name}" if isinstance(value, str) and Path(value).is_absolute() else value
