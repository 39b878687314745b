"""Copies a trained model to a folder with a model card, and uploads it."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import yaml

from zoo import registry
from zoo.errors import UserError
from zoo.files import atomic
from zoo.models.saved import COLLECTION, MANIFEST, TRAINED_ON, WEIGHTS, Manifest, locate, model_type, read_manifest


def _models_in(folder: Path) -> Iterator[tuple[Path, Manifest]]:
    """The model and its parts."""
    manifest = read_manifest(folder)
    yield folder, manifest
    for part in model_type(manifest.architecture).settings_type.parts:
        if manifest.settings.get(part):
            yield from _models_in(folder / part)


def export_model(model: str, target: Path) -> None:
    source = locate(model)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UserError(f"{target} is not an empty folder; an export never overwrites anything")
    with atomic(target.resolve()) as scratch:
        for folder, _ in _models_in(source):
            (scratch / folder.relative_to(source)).mkdir()
            for name in (MANIFEST, WEIGHTS, TRAINED_ON, COLLECTION):
                if name != COLLECTION or (folder / name).exists():
                    shutil.copyfile(folder / name, scratch / folder.relative_to(source) / name)
        (scratch / "README.md").write_text(model_card(source), encoding="utf-8")


def push(folder: Path, repository: str, public: bool) -> str:
    from huggingface_hub import HfApi

    for _, manifest in _models_in(folder):
        for key, value in manifest.settings.items():
            if isinstance(value, str) and Path(value).is_absolute():
                raise UserError(f"--model.{key} is the local path {value}, so nobody else could load this model")
    try:
        api = HfApi()
        address = api.create_repo(repository, private=not public, exist_ok=True)
        api.upload_folder(repo_id=address.repo_id, folder_path=folder, commit_message="Upload model")
    except Exception as error:
        raise UserError(f"could not push to {repository}: {error}. `hf auth login` signs you in") from error
    return str(address)


def _code(text: str) -> str:
    return "`" + re.sub(r"[`\s]+", " ", text) + "`"


def _origin(starter: dict[str, str]) -> list[str]:
    return [
        "This is a small starter model, trained on a subset of its benchmark. The subset borrows official dev or test "
        "records, which `zoo validate` and `zoo test` leave out.\n",
        f"With that subset in `$ZOO_DATA`, this command made it in {starter['cost']}:\n",
        f"```\n{starter['command']}\n```\n",
    ]


def model_card(folder: Path) -> str:
    manifest = read_manifest(folder)
    card, entry = manifest.card, registry.MODELS[manifest.architecture]
    task = model_type(manifest.architecture).task
    credits = {task.benchmark.name: task.benchmark.credit, "demo": "model-written demo records, MIT"}
    names = (backbone["name"] for _, item in _models_in(folder) for backbone in item.backbones.values())
    backbones = sorted({name for name in names if "/" in name})
    on_hub = [name for name in backbones if not Path(name).is_absolute()]
    header = {"library_name": "zoo", "pipeline_tag": "question-answering", "language": "en", "base_model": on_hub}
    scores, starter = card.get("scores", {}), card.get("starter", {})
    licences = starter.get("licences", {})
    lines = [
        f"---\n{yaml.safe_dump(header)}---\n",
        f"# {starter.get('name', manifest.architecture)}: {entry.summary}\n",
        f"Trained with the {_code(str(card.get('preset')))} preset, on {card.get('training_records', 0):,} records.\n",
        f'```\nzoo ask --model {starter.get("name", "THIS_FOLDER_OR_HUB_ID")} --docs notes/ "Your question?"\n```\n',
        *(_origin(starter) if starter else []),
        "## Data and licences\n",
        *(
            f"- Data {_code(name)}: {credits.get(name, 'supplied by whoever trained the model')}"
            for name in card.get("data", [])
        ),
        *(
            f"- Backbone {_code(name if name in on_hub else Path(name).name)}: "
            f"{licences.get(name, 'under its own licence')}"
            for name in backbones
        ),
        *(
            [f"- `{COLLECTION}` holds the text of the rules that it was trained with"]
            if (folder / COLLECTION).exists()
            else []
        ),
        "\n## Scores\n",
        f"On {card.get('validation_answers', 0):,} validation answers, which also chose the checkpoint. "
        "They compare with published figures only if the data was the full benchmark.\n",
        "| score | value |\n|---|---|",
        *(f"| {name} | {scores[name]:.1f} |" for name in task.shown if name in scores),
        *(
            f"| calibration: {name.replace('_', ' ')} | {value}% |"
            for name, value in card.get("calibration", {}).items()
        ),
        "\n## Settings\n",
        *(f"    {line}" for line in json.dumps(manifest.settings, indent=1).splitlines()),
    ]
    return "\n".join(lines) + "\n"
