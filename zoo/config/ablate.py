"""Plans a model's ablations over several seeds."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from zoo.config import assemble
from zoo.config.parsing import RunConfig, leaves
from zoo.config.request import Request
from zoo.errors import UserError

log = logging.getLogger("zoo")


class Planned(NamedTuple):
    config: RunConfig
    folder: Path
    begun: bool
    same_stages: dict[str, Path]
    """By stage, the folder in which an earlier run of the plan trains the same thing."""
    same_weights: Path | None
    """An earlier run of the plan that differs from this one only at prediction."""


def plan(request: Request, seeds: Sequence[int], root: Path | None) -> list[Planned]:
    """The full model and each ablation, seed by seed. Every run is checked before any starts."""
    if "seed_everything" in request.flagged():
        raise UserError("give the seeds with --seeds")
    full = assemble.for_training(replace(request, ablation=[]))
    parent = Path(full.values.trainer.default_root_dir or "runs")
    root = root or parent / f"{full.architecture}-{full.preset}-ablations"
    variants: dict[str, list[str]] = {"full": []}
    for choice in request.ablation or full.model_class.recipes().ablations():
        config = assemble.for_training(replace(request, ablation=[choice]), announce=False)
        if _settings(config) == _settings(full):
            log.info(f"{config.ablation[-1]} changes nothing in this configuration, and is left out")
        else:
            variants[config.ablation[-1]] = [choice]

    runs: list[Planned] = []
    for seed in dict.fromkeys(seeds):
        for name, ablation in variants.items():
            own = replace(request, ablation=ablation, flags=[*request.flags, f"--seed={seed}"])
            config, folder = assemble.for_training(own, announce=False), root / f"{name}-seed{seed}"
            if begun := (folder / "config.yaml").exists():
                assemble.check_unchanged(config, folder)
            runs.append(Planned(config, folder, begun, _same_stages(config, runs), _same_weights(config, runs)))
    return runs


def _settings(config: RunConfig, left_out: frozenset[str] = frozenset()) -> dict[str, Any]:
    ignored = {"ablation", *(f"model.{key}" for key in left_out)}
    return {key: value for key, value in leaves(config.as_dict()) if key not in ignored}


def _same_stages(config: RunConfig, earlier: Sequence[Planned]) -> dict[str, Path]:
    return {
        name: run.folder / "stages" / name
        for name, stage in config.stages.items()
        for run in earlier
        if not run.same_weights and name in run.config.stages and _settings(run.config.stages[name]) == _settings(stage)
    }


def _same_weights(config: RunConfig, earlier: Sequence[Planned]) -> Path | None:
    free = config.model.for_prediction
    return next((run.folder for run in earlier if _settings(run.config, free) == _settings(config, free)), None)
