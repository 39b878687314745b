"""Times feature preparation on a full-size training set made by varying the real records.

`python -m benchmarks.preparation sae 90447` or `python -m benchmarks.preparation sdnet 7199 --preset paper`.
"""

import argparse
import json
import os
import resource
import tempfile
import time
from pathlib import Path
from typing import Any

from zoo.config import assemble
from zoo.config.request import Request
from zoo.data.prepared import PreparedSplit
from zoo.data.sources import Source
from zoo.rows import read_rows

_REAL_STORY_TURNS = 10


def varied(row: dict[str, Any], number: int) -> dict[str, Any]:
    """Every text differs from its original, so that nothing is saved by having seen it."""
    if "story" in row:
        return row | {"id": str(number), "story": f"{row['story']} Copy {number}."}
    context = [[title, [f"{text} {number}" for text in sentences]] for title, sentences in row["context"]]
    return row | {"_id": str(number), "question": f"{row['question']} {number}", "context": context}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["sae", "sdnet"])
    parser.add_argument("records", type=int)
    parser.add_argument("--preset", default="small")
    args, flags = parser.parse_known_args()
    config = assemble.for_training(Request(args.model, preset=args.preset, flags=flags))
    pipeline = config.model_class.build(config.preset, config.model).pipeline
    rows = list(read_rows(Source(pipeline.task, config.data.sources[0]).split("train").files[0]))
    rows = [row for row in rows if "story" not in row or len(row["questions"]) >= _REAL_STORY_TURNS]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOO_CACHE"], path = scratch, Path(scratch, "train.json")
        with path.open("w", encoding="utf-8") as stream:
            for number in range(args.records):
                stream.write(("," if number else "[") + json.dumps(varied(rows[number % len(rows)], number)))
            stream.write("]")
        for attempt in ("first", "cached"):
            start = time.perf_counter()
            PreparedSplit("", Source(pipeline.task, str(path)).split("train"), "training", pipeline, {}, None)
            print(f"{attempt}: {time.perf_counter() - start:.1f} s")
    print(f"peak memory, with the model loaded: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB")


if __name__ == "__main__":
    main()
