"""Makes a finished run into a model that ships in the package: `python scripts/ship.py RUN --recipe FILE ...`."""

import argparse
import shutil
from dataclasses import replace

from zoo import registry
from zoo.models.saved import SavedModel, locate
from zoo.serving.export import model_card

MOST_BYTES = 20_000_000


def shortened(model: SavedModel) -> SavedModel:
    """With its adapters in bf16, to which a bf16 run rounds them anyway. If it is large, other matrices are fp16."""
    is_large = sum(tensor.nbytes for tensor in model.weights.values()) > MOST_BYTES
    matrices = {name: tensor.half() for name, tensor in model.weights.items() if is_large and tensor.dim() > 1}
    adapters = {name: tensor.bfloat16() for name, tensor in model.weights.items() if name.endswith((".down", ".up"))}
    parts = {name: shortened(part) for name, part in model.parts.items()}
    return replace(model, weights=model.weights | matrices | adapters, parts=parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--recipe", required=True, help="the configuration that made it, from the repository's top")
    parser.add_argument("--minutes", type=int, required=True, help="how long the run took")
    parser.add_argument("--memory_gb", type=int, required=True, help="its peak memory")
    parser.add_argument("--hardware", required=True)
    parser.add_argument("--licence", action="append", nargs=2, default=[], metavar=("BACKBONE", "LICENCE"))
    args = parser.parse_args()

    model = shortened(SavedModel.read(locate(args.run)))
    card, architecture = model.manifest.card, model.manifest.architecture
    # The package holds no benchmark text.
    model.collection = {}
    # It suits the machine that trained the model, and would stop fine-tuning on most others.
    model.manifest.settings |= {"int8_training": False} if "int8_training" in model.manifest.settings else {}
    card["starter"] = {
        "name": f"{architecture}-{card['preset']}",
        "command": f"zoo fit --config {args.recipe}",
        "cost": f"{args.minutes} minutes and {args.memory_gb} GB on {args.hardware}",
        "data": "; ".join(dict.fromkeys(card["credits"].values())),
        "licences": dict(args.licence),
        "scores": {name: round(card["scores"][name], 1) for name in card["shown"] if name in card["scores"]},
    }
    folder = registry.PRETRAINED / card["starter"]["name"]
    model.write(folder, readme=model_card(model))
    size = sum(path.stat().st_size for path in folder.rglob("*"))
    if size > MOST_BYTES:
        shutil.rmtree(folder)
        raise SystemExit(f"{folder} takes {size:,} bytes, and a shipped model may take {MOST_BYTES:,}")
    print(f"{folder}: {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
