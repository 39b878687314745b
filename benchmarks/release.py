"""Times `zoo predict` beside an earlier commit's, each with its own shipped models: `python -m benchmarks.release`.

The records are spread evenly over the dev files in $ZOO_DATA. Starting up is timed apart, on one record, and left out.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from zoo import registry
from zoo.data.sources import Source
from zoo.rows import read_rows

ROOT = Path(__file__).parents[1]
_RECORDS = {"sae": 50, "eft": 96, "sdnet": 8}


def sample(model: str, count: int, folder: Path) -> list[str]:
    """Writes that many dev records, and gives the flags that read them."""
    dataset = registry.dataset(registry.MODELS[model].benchmark)
    assert dataset.task
    source = Source(dataset.task, dataset.name)
    rows = [row for file in source.split("dev").files for row in read_rows(file)]
    path = folder / f"{model}-{count}.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows[:: len(rows) // count][:count]), "utf-8")
    rules = source.collection_file()
    return ["--data", str(path), *(["--data.rules", str(rules)] if rules else [])]


def seconds(code: Path, environment: dict[str, str], flags: list[str]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "zoo", "predict", *flags, "--output", f"{scratch}/answers.json"]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=code, env=os.environ | environment, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(_RECORDS))
    parser.add_argument("--commit", default="73d41dd", help="by default release 0.1.0")
    parser.add_argument("--rounds", type=int, default=3, help="alternating rounds, of which the median counts")
    parser.add_argument("--scale", type=float, default=1, help="how many times as many records")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.run(["git", "archive", args.commit], cwd=ROOT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "x"], cwd=folder, input=archive, check=True)
        sides = {"now": (ROOT, {}), args.commit: (folder, {"ZOO_CACHE": str(folder / "cache")})}
        for model in args.models:
            count = round(_RECORDS[model] * args.scale)
            one, many = (["--model", f"{model}-small", *sample(model, size, folder)] for size in (1, count + 1))
            # The first run may convert a model or index its rules.
            start = {side: min(seconds(*place, one) for _ in range(2)) for side, place in sides.items()}
            rounds = [
                [seconds(*place, many) - start[side] for side, place in sides.items()] for _ in range(args.rounds)
            ]
            times = (
                f"{side} {median(own):.1f} s after a start of {start[side]:.1f} s"
                for side, own in zip(sides, zip(*rounds, strict=True), strict=True)
            )
            ratio = median(before / now for now, before in rounds)
            print(f"{model}-small, {count} records: {ratio:.2f}x; {'; '.join(times)}", flush=True)


if __name__ == "__main__":
    main()
