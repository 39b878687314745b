"""A model's presets and ablations: YAML files in one or more folders. Listing ours imports nothing heavy."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from zoo import registry
from zoo.errors import UserError
from zoo.recipes.yaml_files import read_yaml

_PACKAGE = Path(__file__).parents[1]
# A wheel has the folder inside the package, and a checkout beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_NOT_PRESETS = {"ablations", "dashboard", "published", "sweep"}

Recipe = dict[str, Any]
"""Settings in `model`, `data` and `trainer` sections."""


class Recipes:
    """A later folder adds to the earlier ones, and wins where names are the same."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = list(folders)

    @classmethod
    def of(cls, architecture: str, own_folder: Path | None = None) -> "Recipes":
        """The architecture's own folder, then those that plug-ins add to it in the group `zoo.configs`."""
        specs = [find_spec(package) for name, package in registry.plugins("configs") if name == architecture]
        added = [Path(folder) for spec in specs if spec for folder in spec.submodule_search_locations or ()]
        own = CONFIGS / architecture if architecture in registry.MODELS else own_folder
        return cls([own, *added] if own else added)

    def preset_names(self) -> list[str]:
        return sorted({path.stem for folder in self.folders for path in folder.glob("*.yaml")} - _NOT_PRESETS)

    def default_preset(self, wanted: str) -> str | None:
        """A model from outside need not have both `paper` and `small`, or any preset."""
        names = self.preset_names()
        return wanted if wanted in names else next(iter(names), None)

    def preset(self, name: str | None) -> Recipe:
        if name is None:
            return {}
        _check_choice(name, self.preset_names(), "preset")
        return self._files(name)[-1]

    def ablations(self) -> dict[str, Recipe]:
        return self.notes("ablations")

    def ablation(self, name: str) -> Recipe:
        _check_choice(name, list(self.ablations()), "ablation")
        return self.ablations()[name]

    def notes(self, name: str) -> dict[str, Any]:
        """One of the optional files beside the presets."""
        return {key: value for content in self._files(name) for key, value in content.items()}

    def _files(self, name: str) -> list[dict[str, Any]]:
        paths = (folder / f"{name}.yaml" for folder in self.folders)
        return [read_yaml(path) for path in paths if path.exists()]


def _check_choice(name: str, choices: Sequence[str], kind: str) -> None:
    if name not in choices:
        raise UserError(f"no {kind} '{name}' for this model; choose from: {', '.join([*choices, 'a YAML file'])}")
