"""What was typed, and the files that it names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from zoo import migrations
from zoo.config.parsing import leaves
from zoo.config.trust import check_config
from zoo.errors import UserError
from zoo.recipes.scaling import SHARED_DATA
from zoo.recipes.yaml_files import read_yaml

HARDWARE = tuple(f"trainer.{key}" for key in ("accelerator", "devices", "num_nodes", "strategy"))
SHARED = (
    *HARDWARE,
    *(f"trainer.{key}" for key in ("precision", "enable_progress_bar", "enable_checkpointing")),
    *(f"data.{key}" for key in SHARED_DATA),
    "seed_everything",
    "checkpoint_minutes",
)
"""What a stage takes from its run, unless it is given its own."""


@dataclass(frozen=True)
class Request:
    model: str | None = None
    data: Sequence[str] = ()
    preset: str | None = None
    ablation: Sequence[str] = ()
    configs: Sequence[Path] = ()
    flags: Sequence[str] = ()
    docs: Sequence[str] = ()

    def flagged(self) -> set[str]:
        """The dotted names of the settings that flags give."""
        names = {flag[2:].partition("=")[0].rstrip("+") for flag in self.flags if flag.startswith("--")}
        names |= {"seed_everything"} if "seed" in names else set()
        return names | {f"data.{key}" for key, given in (("source", self.data), ("docs", self.docs)) if given}

    def value_of(self, name: str) -> str | None:
        """The text of a flag, for what must be known before they are parsed."""
        words = [word for flag in self.flags for word in (flag.split("=", 1) if flag.startswith("--") else [flag])]
        values = [words[place + 1] for place, word in enumerate(words[:-1]) if word == f"--{name}"]
        return values[-1] if values else None

    def split_stages(self) -> tuple[list[str], dict[str, list[str]]]:
        """The run's own flags, and each stage's without their `--stages.NAME.` prefix."""
        own: list[str] = []
        stages: dict[str, list[str]] = {}
        target = own
        for flag in self.flags:
            if flag.startswith("--stages."):
                name, _, rest = flag.removeprefix("--stages.").partition(".")
                target, flag = stages.setdefault(name, []), f"--{rest}"
            elif flag.startswith("--"):
                target = own
            target.append(flag)
        return own, stages


def names_setting(names: set[str], key: str) -> bool:
    """Whether any of the dotted names is this setting, or lies inside it."""
    return any(f"{name}.".startswith(f"{key}.") for name in names)


def merged(layers: Sequence[dict[str, Any]]) -> Any:
    try:
        return OmegaConf.to_container(OmegaConf.merge({}, *layers))
    except (OmegaConfBaseException, TypeError) as error:
        raise UserError(f"bad configuration: {str(error).splitlines()[0]}") from error


def read_config(path: Path, announce: bool = False) -> dict[str, Any]:
    """A file that may be a stranger's, checked and in today's format."""
    content = read_yaml(path)
    model = content.get("model")
    if isinstance(model, dict) and "class_path" in model and model.keys() <= {"class_path", "init_args"}:
        # LightningCLI's way of naming a model.
        content |= {"architecture": model["class_path"], "model": model.get("init_args", {})}
    check_config(content, path)
    content = migrations.config(content, path, announce)
    if "format" in content:
        _drop_inherited(content)
    return content


def _drop_inherited(content: dict[str, Any]) -> None:
    """A complete configuration repeats the run's values in its stages, which should follow if the run's change."""
    own = dict(leaves(content))
    for stage in content.get("stages", {}).values():
        for name in SHARED:
            *sections, key = name.split(".")
            holder, owner = (stage.get(sections[0], {}), content.get(sections[0], {})) if sections else (stage, own)
            if key in holder and holder[key] == owner.get(key):
                del holder[key]
