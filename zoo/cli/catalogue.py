"""`zoo list`."""

import json
import textwrap
from argparse import Namespace

from zoo import registry
from zoo.recipes.presets import Recipes


def _entry(heading: str, facts: dict[str, str]) -> None:
    print(f"\n{heading}")
    for name, text in facts.items():
        if text:
            print(
                textwrap.fill(
                    text, 110, initial_indent=f"  {name:<11}", subsequent_indent=" " * 13, break_on_hyphens=False
                )
            )


def show(args: Namespace) -> None:
    print(f"Trained models. {registry.STARTER_NOTICE}")
    for name, folder in registry.shipped().items():
        manifest = json.loads((folder / "model.json").read_bytes())
        card, starter = manifest["card"], manifest["card"]["starter"]
        _entry(
            f"{name}: {registry.MODELS[manifest['architecture']].summary}",
            {
                "scores": ", ".join(f"{key} {value}" for key, value in starter["scores"].items()),
                "data": f"{card['training_records']:,} records of {starter['data']}",
                "backbones": ", ".join(f"{key} ({licence})" for key, licence in starter["licences"].items()),
                "made by": starter["command"],
                "took": starter["cost"],
            },
        )
    print("\nArchitectures to train.")
    for name, model in registry.MODELS.items():
        recipes = Recipes.of(name)
        _entry(
            f"{name}: {model.summary}",
            {
                "data": f"{model.benchmark}, demo",
                "presets": ", ".join(recipes.preset_names()),
                "ablations": ", ".join(recipes.ablations()),
            },
        )
    for name, path in registry.model_names().items():
        if name not in registry.MODELS:
            _entry(f"{name}: from an installed package", {"class": path})
    _entry("Data sets, each with its own metric.", {"names": ", ".join(sorted(registry.dataset_names()))})
