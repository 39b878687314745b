"""Copies a trained model to a folder with a model card, and uploads it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import torch
import yaml

from zoo import registry
from zoo.data.sources import credit_of
from zoo.errors import UserError
from zoo.layers.onnx_backbone import OnnxBackbone
from zoo.models.backends import EXPORTED
from zoo.models.loading import load_pipeline
from zoo.models.saved import COLLECTION, Manifest, SavedModel, locate


def _with_parts(model: SavedModel) -> Iterator[Manifest]:
    yield model.manifest
    for part in model.parts.values():
        yield from _with_parts(part)


def export_model(name: str, target: Path, with_onnx: bool = False) -> None:
    """Writes today's format. Only the graphs need the model to be loaded, and its code imported."""
    model, graphs = SavedModel.read(locate(name)), {}
    if with_onnx:
        network = load_pipeline(name, {"backend": "onnx"}, torch.device("cpu")).network
        backbones = ((place, item) for place, item in network.named_modules() if isinstance(item, OnnxBackbone))
        graphs = {f"{EXPORTED}/{place}": backbone.folder for place, backbone in backbones}
        model.manifest.settings["backend"] = "auto"
    model.write(target, readme=model_card(model), folders=graphs)


def push(folder: Path, repository: str, public: bool) -> str:
    from huggingface_hub import HfApi

    for manifest in _with_parts(SavedModel.read(folder)):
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
        "This is a small starter model, trained on subsets of the data below. They borrow official dev or test "
        "records, which `zoo validate` and `zoo test` leave out.\n",
        f"With those subsets in `$ZOO_DATA`, this command made it in {starter['cost']}:\n",
        f"```\n{starter['command']}\n```\n",
    ]


def model_card(model: SavedModel) -> str:
    manifest, card = model.manifest, model.manifest.card
    ours = registry.MODELS.get(manifest.architecture)
    credits = {name: credit for name in card.get("data", []) if (credit := credit_of(name))} | card.get("credits", {})
    names = (backbone["name"] for item in _with_parts(model) for backbone in item.backbones.values())
    backbones = sorted({name for name in names if "/" in name})
    on_hub = [name for name in backbones if not Path(name).is_absolute()]
    header = {"library_name": "zoo", "pipeline_tag": "question-answering", "language": "en", "base_model": on_hub}
    scores, starter = card.get("scores", {}), card.get("starter", {})
    licences = starter.get("licences", {})
    lines = [
        f"---\n{yaml.safe_dump(header)}---\n",
        f"# {starter.get('name', manifest.architecture)}: {ours.summary if ours else 'a model from outside zoo'}\n",
        f"Trained with the {_code(str(card.get('preset')))} preset, on {card.get('training_records', 0):,} records.\n",
        f'```\nzoo ask --model {starter.get("name", "THIS_FOLDER_OR_HUB_ID")} --docs notes/ "Your question?"\n```\n',
        *(_origin(starter) if starter else []),
        "## Data and licences\n",
        *(
            f"- Data {_code(name)}: {credits.get(name, 'supplied by whoever trained the model, who gave no licence')}"
            for name in card.get("data", [])
        ),
        *(
            f"- Backbone {_code(name if name in on_hub else Path(name).name)}: "
            f"{licences.get(name, 'under its own licence')}"
            for name in backbones
        ),
        *([f"- `{COLLECTION}` holds the text of the rules that it was trained with"] if model.collection else []),
        "\n## Scores\n",
        f"On {card.get('validation_answers', 0):,} validation answers, which also chose the checkpoint. "
        "They compare with published figures only if the data was the full benchmark.\n",
        "| score | value |\n|---|---|",
        *(f"| {name} | {scores[name]:.1f} |" for name in card.get("shown", scores) if name in scores),
        *(
            f"| calibration: {name.replace('_', ' ')} | {value}% |"
            for name, value in card.get("calibration", {}).items()
        ),
        "\n## Settings\n",
        *(f"    {line}" for line in json.dumps(manifest.settings, indent=1).splitlines()),
    ]
    return "\n".join(lines) + "\n"
