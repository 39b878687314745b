"""`zoo list`."""

from argparse import Namespace

from zoo import registry
from zoo.training.presets import ablations, presets


def show(args: Namespace) -> None:
    for name, model in registry.MODELS.items():
        print(f"{name}: {model.summary}")
        print(f"  data       {model.benchmark}, demo")
        print(f"  presets    {', '.join(presets(name))}")
        if names := ablations(name):
            print(f"  ablations  {', '.join(names)}")
