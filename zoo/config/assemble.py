"""Decides what a command line means: which model, which preset, and which values on top.

Later layers win: the preset, a trained model's own settings, config files, ablations, then flags.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo import registry
from zoo.config import hardware
from zoo.config.parsing import FREE_ON_RESUME, NAMES, RunConfig, leaves, literal
from zoo.config.request import HARDWARE, SHARED, Request, merged, names_setting, read_config
from zoo.config.unused import check_evaluation_flags, check_training_flags
from zoo.data.sources import DEMO, is_named
from zoo.errors import UserError
from zoo.layers.devices import PRECISIONS, default_device
from zoo.models.module import ZooModule
from zoo.models.saved import Manifest, locate, read_manifest
from zoo.recipes.presets import Recipe, Recipes
from zoo.recipes.scaling import LIMITS, tighter_limits
from zoo.recipes.yaml_files import is_yaml

_MODEL_MARKERS = ("config.json", "config.cfg", "meta.json", "model.json", "config.yaml")


def for_training(request: Request, announce: bool = True) -> RunConfig:
    """`announce` says so where an older file's settings are gone."""
    return _training_config(request, merged([read_config(path, announce) for path in request.configs]))


def for_evaluation(request: Request, verb: str) -> RunConfig:
    """A trained model's own settings, with the request on top."""
    check_evaluation_flags(request, verb)
    given = merged([read_config(path) for path in request.configs])
    manifest = read_manifest(locate(request.model or ""))
    model_class = registry.model_class(manifest.architecture)
    recipe = _known_preset(model_class.recipes(), manifest.card.get("preset"))
    batching = {key: value for key, value in recipe.get("data", {}).items() if key == "eval_batch_size"}
    if request.data:
        # What a run's configuration says of its own data does not go with other data.
        given["data"] = {
            key: value for key, value in given.get("data", {}).items() if key not in ("weights", "caps", "dev")
        }
    config = _parse(model_class, request, [{"model": literal(manifest.settings), "data": batching}, given])
    if "data.batch_size" in request.flagged() and "data.eval_batch_size" not in request.flagged():
        config.values["data.eval_batch_size"] = config.values["data.batch_size"]
    if "trainer.precision" in request.flagged() and config.model.backend != "torch":
        if config.model.backend == "onnx":
            raise UserError("the onnx backend is int8, and has no use for --trainer.precision")
        config.values["model.backend"] = "torch"
    config.init_from = request.model
    return config


def for_resuming(request: Request, run: Path) -> RunConfig:
    if not (run / "config.yaml").is_file():
        raise UserError(f"--resume {run}: not a run folder; it has no config.yaml")
    wanted = for_training(replace(request, configs=[run / "config.yaml", *request.configs]))
    check_unchanged(wanted, run)
    return wanted


def check_unchanged(wanted: RunConfig, run: Path) -> None:
    before = dict(leaves(for_training(Request(configs=[run / "config.yaml"]), announce=False).as_dict()))
    now = dict(leaves(wanted.as_dict()))
    for key in now | before:
        if now.get(key) != before.get(key) and not key.endswith((*FREE_ON_RESUME, "batch_devices")):
            raise UserError(
                f"--{key} {now.get(key)} conflicts with {run}, which has {before.get(key)}; continue it as it was, "
                f"choose another --run_dir, or start a new run from its weights with --model {run}"
            )


def _training_config(request: Request, given: dict[str, Any], parent: RunConfig | None = None) -> RunConfig:
    name = request.model or given.get("init_from") or given.get("architecture")
    if not name:
        raise UserError(f"give --model ({', '.join(registry.model_names())} or a trained model), --config or --resume")
    trained = None if registry.is_architecture(name) else locate(name)
    manifest = read_manifest(trained) if trained else None
    model_class = registry.model_class(manifest.architecture if manifest else name)
    if (fixed := given.get("architecture")) and registry.model_class(fixed) is not model_class:
        raise UserError(f"--model {name} conflicts with the configuration, which is for {fixed}")

    recipes = model_class.recipes()
    preset, recipe = _choose_preset(recipes, request, given, manifest)
    ablations = dict(_choose_ablation(recipes, choice) for choice in request.ablation)
    if "format" in given:
        # A complete configuration stands alone, so that later changes to its preset cannot reach it.
        layers = [{"batch_devices": None}]
    elif manifest:
        layers = [recipe | {"model": literal(manifest.settings)}]
    else:
        layers = [recipe]
    own_flags, stage_flags = request.split_stages()
    own = replace(request, flags=own_flags)
    config = _parse(model_class, own, [*layers, given, *ablations.values()])
    config.preset, config.ablation = preset, list(dict.fromkeys([*given.get("ablation", []), *ablations]))
    if trained:
        config.init_from = _absolute(name) if trained.is_relative_to(Path(name).expanduser()) else name

    flagged, in_files = own.flagged(), {key for key, _ in leaves(given)}
    if parent:
        _inherit(config, parent, flagged | in_files)
    else:
        check_training_flags(config, flagged)
    chosen = flagged | (set() if "format" in given else in_files)
    hardware.fit_batch(config, chosen)
    if config.values.trainer.precision in PRECISIONS:
        model_class.pipeline_type.check_precision(PRECISIONS[config.values.trainer.precision])

    for part in () if trained else config.model.parts:
        wanted = config.values.model[part]
        if wanted and registry.is_architecture(wanted):
            stage_request = Request(wanted, flags=stage_flags.pop(part, []))
            stage_given = given.get("stages", {}).get(part, {})
            if "preset" not in stage_given:
                stage_preset = (
                    registry.model_class(wanted).recipes().default_preset(_base_preset(recipes, preset, recipe))
                )
                stage_request = replace(stage_request, preset=stage_preset)
            config.stages[part] = stage = _training_config(stage_request, stage_given, config)
            _limit(stage, config, recipe, flagged, stage_request.flagged(), dict(leaves(stage_given)).keys())
    unused = stage_flags or ({} if "format" in given else given.get("stages", {}).keys() - config.stages.keys())
    if unused:
        raise UserError(f"--stages.{min(unused)}: this run trains no such stage")
    return config


def _choose_preset(
    recipes: Recipes, request: Request, given: dict[str, Any], manifest: Manifest | None
) -> tuple[str | None, Recipe]:
    """Its name, and its settings. A YAML file may build on one of the model's own, which its `preset` key names."""
    fixed: Any = given.get("preset") or (manifest and manifest.card.get("preset"))
    if request.preset and is_yaml(request.preset):
        name, content = Path(request.preset).stem, read_config(Path(request.preset))
        recipe = merged([recipes.preset(content.get("preset")), content])
    elif request.preset or (fixed and not manifest and "format" not in given):
        name = (request.preset or fixed).lower()
        recipe = recipes.preset(name) if name != fixed or "format" not in given else {}
    elif fixed:
        # It may have been a file on another machine. Then only the model's settings are known, and they are at hand.
        return fixed, _known_preset(recipes, fixed)
    else:
        sources = request.data or [str(given.get("data", {}).get("source"))]
        accelerator = request.value_of("trainer.accelerator") or given.get("trainer", {}).get("accelerator")
        on_gpu = default_device().type == "cuda" and "cpu" not in str(accelerator)
        default = recipes.default_preset("paper" if on_gpu and sources[0].lower() != DEMO else "small")
        return default, recipes.preset(default)
    if fixed and name != fixed:
        raise UserError(f"--preset {name} conflicts with the configuration, which is for {fixed}")
    return name, recipe


def _base_preset(recipes: Recipes, name: str | None, recipe: Recipe) -> str:
    return name if name and name in recipes.preset_names() else recipe.get("preset", "paper")


def _known_preset(recipes: Recipes, name: str | None) -> Recipe:
    return recipes.preset(recipes.default_preset(name if name in recipes.preset_names() else "small"))


def _choose_ablation(recipes: Recipes, choice: str) -> tuple[str, Recipe]:
    if is_yaml(choice):
        return Path(choice).stem, read_config(Path(choice))
    return choice.lower(), recipes.ablation(choice.lower())


def _inherit(stage: RunConfig, parent: RunConfig, chosen: set[str]) -> None:
    for key in SHARED:
        if not names_setting(chosen, key):
            stage.values[key] = parent.values[key]
        elif key in HARDWARE and stage.values[key] != parent.values[key]:
            raise UserError(
                f"a stage runs in its run's processes, so its {key} cannot differ; train it apart with "
                f"`zoo fit --model {stage.architecture}`, and name that run in this one's settings"
            )


def _limit(
    stage: RunConfig, run: RunConfig, recipe: Recipe, flagged: set[str], stage_flags: set[str], stage_files: Any
) -> None:
    """A limit that the user set on the run also shortens the stage, unless the stage was given its own."""
    limits = {}
    for key in LIMITS:
        name, value = f"trainer.{key}", run.values.trainer[key]
        has_own = name in stage_flags or (name in stage_files and name not in flagged)
        if not has_own and (name in flagged or value != recipe.get("trainer", {}).get(key)):
            limits[key] = value
    for key, value in tighter_limits(stage.values.trainer.as_dict(), limits).items():
        stage.values.trainer[key] = value


def _parse(model_class: type[ZooModule], request: Request, layers: Sequence[dict[str, Any]]) -> RunConfig:
    base = {key: value for key, value in merged(layers).items() if key not in NAMES}
    config = RunConfig.parse(model_class, base, request.flags)
    model, data, trainer = config.values.model, config.values.data, config.values.trainer
    if request.data and "data.source" in replace(request, data=()).flagged():
        raise UserError("--data and --data.source are the same setting; give one")
    sources = list(request.data) or config.data.sources or [model_class.pipeline_type.task.benchmark]
    sources = [_source(text) for text in sources]
    data.source = sources[0] if len(sources) == 1 else sources
    for name in filter(registry.is_class_path, [*sources, data.format or ""]):
        # Refuses a class that was neither typed nor allowed.
        registry.dataset(name)
    data.docs = [_absolute(path) for path in request.docs or data.docs]
    for key in ("dev", "rules"):
        data[key] = data[key] and _absolute(data[key])
    for key, value in model.as_dict().items():
        if isinstance(value, str) and _is_resource(value):
            model[key] = _absolute(value)
    trainer.precision = hardware.precision_name(trainer.precision, trainer.accelerator)
    return config


def _source(text: str) -> str:
    if registry.is_class_path(text):
        return text
    return text.lower() if is_named(text) else _absolute(text)


def _absolute(path: str) -> str:
    """Saved configs and models must work from any folder."""
    return str(Path(path).expanduser().absolute())


def _is_resource(value: str) -> bool:
    path = Path(value).expanduser()
    return (bool(path.suffix) and path.is_file()) or any((path / marker).is_file() for marker in _MODEL_MARKERS)
