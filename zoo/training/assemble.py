"""Decides what a command line means: which model, which preset, and which values on top."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from zoo import registry
from zoo.data.sources import DEMO, is_named
from zoo.errors import UserError
from zoo.layers.hardware import default_device
from zoo.models.saved import locate, read_manifest
from zoo.training.config import FREE_ON_RESUME, RunConfig, leaves, literal, read_yaml
from zoo.training.presets import ablations, pick, presets
from zoo.training.trainer import default_precision
from zoo.training.trust import check_config

_NAMES = ("architecture", "preset", "ablation", "init_from", "stages")
_HARDWARE = ("accelerator", "devices", "num_nodes", "strategy", "precision", "enable_progress_bar")
_BUDGET = ("max_epochs", "max_steps", "max_time", "limit_train_batches", "limit_val_batches", "fast_dev_run")
_MODEL_MARKERS = ("config.json", "config.cfg", "meta.json", "model.json", "config.yaml")


@dataclass(frozen=True)
class Request:
    """What was typed."""

    model: str | None = None
    data: str | None = None
    preset: str | None = None
    ablation: Sequence[str] = ()
    configs: Sequence[Path] = ()
    allow: Sequence[str] = ()
    flags: Sequence[str] = field(default_factory=list)
    recorded: bool = False
    """The first of the configs is a run's own."""


def for_training(request: Request) -> RunConfig:
    return _assemble(request, _read_configs(request))


def for_evaluation(request: Request) -> RunConfig:
    """A trained model's own settings, with the request on top."""
    given = _read_configs(request)
    manifest = read_manifest(locate(request.model or ""))
    preset = presets(manifest.architecture).get(manifest.card.get("preset", ""), {})
    base = {"model": literal(manifest.settings), "data": preset.get("data", {})}
    config = _parse(manifest.architecture, request, [base, given], request.flags)
    config.init_from = request.model
    return config


def for_resuming(request: Request, run: Path) -> RunConfig:
    if not (run / "config.yaml").is_file():
        raise UserError(f"--resume {run}: not a run folder; it has no config.yaml")
    wanted = for_training(replace(request, configs=[run / "config.yaml", *request.configs], recorded=True))
    check_unchanged(wanted, run, request.allow)
    return wanted


def check_unchanged(wanted: RunConfig, run: Path, allow: Sequence[str]) -> None:
    before = dict(leaves(for_training(Request(configs=[run / "config.yaml"], allow=allow, recorded=True)).as_dict()))
    for key, value in leaves(wanted.as_dict()):
        if value != before.get(key) and not key.endswith(FREE_ON_RESUME):
            raise UserError(
                f"--{key} {value} conflicts with {run}, which has {before.get(key)}; continue it as it was, "
                f"choose another --run_dir, or start a new run from its weights with --model {run}"
            )


def _merged(layers: Sequence[dict[str, Any]]) -> Any:
    try:
        return OmegaConf.to_container(OmegaConf.merge({}, *layers))
    except (OmegaConfBaseException, TypeError) as error:
        raise UserError(f"bad configuration: {str(error).splitlines()[0]}") from error


def _read_configs(request: Request) -> dict[str, Any]:
    files = [read_yaml(path) for path in request.configs]
    for path, content in zip(request.configs, files, strict=True):
        check_config(content, path, request.allow)
    return _merged(files)


def _assemble(request: Request, given: dict[str, Any], inherited: dict[str, Any] | None = None) -> RunConfig:
    name = request.model or given.get("init_from") or given.get("architecture")
    if not name:
        raise UserError(f"give --model ({', '.join(registry.MODELS)} or a trained model), --config or --resume")
    trained = None if name.lower() in registry.MODELS else locate(name)
    manifest = read_manifest(trained) if trained else None
    architecture = manifest.architecture if manifest else name.lower()
    named_preset = given.get("preset") or (manifest and manifest.card.get("preset"))
    for flag, asked, fixed in (
        ("model", architecture, given.get("architecture")),
        ("preset", request.preset, named_preset),
    ):
        if asked and fixed and asked != fixed:
            raise UserError(f"--{flag} {asked} conflicts with the configuration, which is for {fixed}")

    source = request.data or given.get("data", {}).get("source", "")
    on_gpu = default_device().type == "cuda" and source.lower() != DEMO and "cpu" not in _accelerator(request, given)
    preset = request.preset or named_preset or ("paper" if on_gpu else "small")
    recipe = pick(presets(architecture), preset, "preset")
    if manifest or request.recorded:
        # A setting that they do not name is newer than they are, and must stay off whatever the preset now says.
        recipe = recipe | {"model": {}}
    start = {"model": literal(manifest.settings)} if manifest else {}
    changes = [pick(ablations(architecture), name, "ablation") for name in request.ablation]
    own_flags, stage_flags = _split_stage_flags(request.flags)
    config = _parse(architecture, request, [recipe, start, inherited or {}, given, *changes], own_flags)
    config.preset, config.ablation = preset, list(dict.fromkeys([*given.get("ablation", []), *request.ablation]))
    config.init_from = (
        (_absolute(name) if trained.is_relative_to(Path(name).expanduser()) else name) if trained else None
    )

    for part in config.model.parts:
        if not trained and (wanted := config.values["model"][part]) in registry.MODELS:
            stage_request = Request(
                wanted, config.data.source, preset, flags=stage_flags.pop(part, []), recorded=request.recorded
            )
            config.stages[part] = _stage(config, recipe, stage_request, given.get("stages", {}).get(part, {}))
    if stage_flags:
        raise UserError(f"--stages.{next(iter(stage_flags))}: this run trains no such stage")
    return config


def _accelerator(request: Request, given: dict[str, Any]) -> str:
    words = " ".join(request.flags).replace("=", " ").split()
    flagged = [value for flag, value in pairwise(words) if flag == "--trainer.accelerator"]
    return str(flagged[-1] if flagged else given.get("trainer", {}).get("accelerator"))


def _stage(main: RunConfig, recipe: dict[str, Any], request: Request, given: dict[str, Any]) -> RunConfig:
    """A stage shares its run's data, seed and hardware, and any limit on length that the user set."""
    trainer, usual = main.values["trainer"], {"max_steps": -1, "fast_dev_run": False} | recipe.get("trainer", {})
    inherited = {"trainer": {key: trainer[key] for key in _BUDGET if trainer[key] != usual.get(key)}}
    stage = _assemble(request, given, inherited)
    stage.values["trainer"] |= {key: trainer[key] for key in _HARDWARE}
    stage.values["data"] |= {key: main.values["data"][key] for key in ("dev", "rules", "workers")}
    stage.values |= {key: main.values[key] for key in ("seed_everything", "checkpoint_minutes")}
    return stage


def _split_stage_flags(flags: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    own: list[str] = []
    stages: dict[str, list[str]] = {}
    target = own
    for flag in flags:
        if flag.startswith("--stages."):
            name, _, rest = flag.removeprefix("--stages.").partition(".")
            target, flag = stages.setdefault(name, []), f"--{rest}"
        elif flag.startswith("--"):
            target = own
        target.append(flag)
    return own, stages


def _parse(architecture: str, request: Request, layers: Sequence[dict[str, Any]], flags: Sequence[str]) -> RunConfig:
    default = {"data": {"source": registry.MODELS[architecture].benchmark}}
    base = {key: value for key, value in _merged([default, *layers]).items() if key not in _NAMES}
    config = RunConfig.parse(architecture, base, flags)
    model, data, trainer = (config.values[section] for section in ("model", "data", "trainer"))
    source = request.data or data["source"]
    data["source"] = source.lower() if is_named(source) else _absolute(source)
    data |= {key: _absolute(data[key]) for key in ("dev", "rules") if data[key]}
    model |= {key: _absolute(value) for key, value in model.items() if isinstance(value, str) and _is_resource(value)}
    trainer["precision"] = trainer["precision"] or default_precision(trainer["accelerator"])
    return config


def _absolute(path: str) -> str:
    """Saved configs and models must work from any folder."""
    return str(Path(path).expanduser().absolute())


def _is_resource(value: str) -> bool:
    path = Path(value).expanduser()
    return (bool(path.suffix) and path.is_file()) or any((path / marker).is_file() for marker in _MODEL_MARKERS)
