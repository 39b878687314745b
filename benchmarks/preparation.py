"""Times feature preparation on a full-size training set made by varying the real records.

`python -m benchmarks.preparation sae 90447` or `python -m benchmarks.preparation sdnet 7199 --preset paper`.
"""

import argparse
import json
import resource
import tempfile
import time
from pathlib import Path
from typing import Any

from zoo.data.cache import FeatureFile
from zoo.data.sources import Source, Split
from zoo.models.saved import model_type
from zoo.rows import read_rows
from zoo.training import assemble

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
    config = assemble.for_training(assemble.Request(args.model, preset=args.preset, flags=flags))
    model = model_type(args.model)(config.model)
    rows = list(read_rows(Source(model.task, config.data.source).split("train").files[0]))
    rows = [row for row in rows if "story" not in row or len(row["questions"]) >= _REAL_STORY_TURNS]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "train.json")
        with path.open("w", encoding="utf-8") as stream:
            for number in range(args.records):
                stream.write(("," if number else "[") + json.dumps(varied(rows[number % len(rows)], number)))
            stream.write("]")
        for attempt in ("first", "cached"):
            start = time.perf_counter()
            FeatureFile.of(Path(scratch), model.task, Split((path,)), {}, model.featuriser({}), True, True).numbers(
                "size"
            )
            print(f"{attempt}: {time.perf_counter() - start:.1f} s")
    print(f"peak memory, with the model loaded: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB")


if __name__ == "__main__":
    main()
