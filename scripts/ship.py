"""Makes a finished run into a model that ships in the package: `python scripts/ship.py RUN --minutes 30 ...`."""

import argparse
import shutil

from zoo import registry
from zoo.models.saved import architecture_of, load_model, save_model
from zoo.serving.export import model_card

MOST_BYTES = 15_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--minutes", type=int, required=True, help="how long the run took")
    parser.add_argument("--memory_gb", type=int, required=True, help="its peak memory")
    parser.add_argument("--hardware", required=True)
    parser.add_argument("--licence", action="append", nargs=2, default=[], metavar=("BACKBONE", "LICENCE"))
    args = parser.parse_args()

    model = load_model(args.run)
    card, architecture = model.card, architecture_of(model)
    # The package holds no benchmark text.
    for owner in (model, *model.parts.values()):
        owner.collection = {}
    card["starter"] = {
        "name": f"{architecture}-{card['preset']}",
        "command": f"zoo fit --model {architecture} --data {card['data'][0]} --preset {card['preset']}",
        "cost": f"{args.minutes} minutes and {args.memory_gb} GB on {args.hardware}",
        "data": model.task.benchmark.credit,
        "licences": dict(args.licence),
        "scores": {name: round(card["scores"][name], 1) for name in model.task.shown},
    }
    folder = registry.PRETRAINED / card["starter"]["name"]
    save_model(model, folder, short_adapters=True)
    (folder / "README.md").write_text(model_card(folder), encoding="utf-8")
    size = sum(path.stat().st_size for path in folder.rglob("*"))
    if size > MOST_BYTES:
        shutil.rmtree(folder)
        raise SystemExit(f"{folder} takes {size:,} bytes, and a shipped model may take {MOST_BYTES:,}")
    print(f"{folder}: {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
