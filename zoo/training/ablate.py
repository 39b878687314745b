"""Plans a model's ablations over several seeds."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from zoo.errors import UserError
from zoo.training import assemble
from zoo.training.config import RunConfig
from zoo.training.presets import ablations

log = logging.getLogger("zoo")


class Planned(NamedTuple):
    config: RunConfig
    folder: Path
    begun: bool


def plan(request: assemble.Request, seeds: Sequence[int], root: Path | None) -> list[Planned]:
    """The full model and each ablation, seed by seed. Every run is checked before any starts."""
    if any(flag.split("=")[0] in ("--seed", "--seed_everything") for flag in request.flags):
        raise UserError("give the seeds with --seeds")
    full = assemble.for_training(replace(request, ablation=[]))
    root = root or Path("runs", f"{full.architecture}-{full.preset}-ablations")
    variants: dict[str, list[str]] = {"full": []}
    for name in request.ablation or ablations(full.architecture):
        if assemble.for_training(replace(request, ablation=[name])).values == full.values:
            log.info(f"{name} changes nothing in this configuration, and is left out")
        else:
            variants[name] = [name]
    runs = []
    for seed in dict.fromkeys(seeds):
        for name, ablation in variants.items():
            own, folder = (
                replace(request, ablation=ablation, flags=[*request.flags, f"--seed={seed}"]),
                root / f"{name}-seed{seed}",
            )
            config, begun = assemble.for_training(own), (folder / "config.yaml").exists()
            if begun:
                assemble.check_unchanged(config, folder, request.allow)
            runs.append(Planned(config, folder, begun))
    return runs
