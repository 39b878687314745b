"""Asks questions over one folder of all HotpotQA dev paragraphs: `python -m benchmarks.documents RUN [RUN...]`.

Reports SAE's answer F1 there, and each model's time for a warm question over 10,000 paragraphs.
"""

import argparse
import html
import os
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

import zoo
from zoo.data.sources import Source
from zoo.datasets.reading import read_records
from zoo.datasets.scoring import word_f1
from zoo.tasks.multihop.records import MULTIHOP, MultihopQuestion

_MANY, _TIMED = 10_000, 20


def write_folder(folder: Path, records: list[MultihopQuestion], most: int | None = None) -> Path:
    folder.mkdir()
    texts = {paragraph.title: paragraph.text for record in records for paragraph in record.paragraphs}
    for number, (title, text) in enumerate(list(texts.items())[:most]):
        (folder / f"{number}.md").write_text(f"# {html.unescape(title)}\n\n{text}\n", encoding="utf-8")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    args = parser.parse_args()
    source = Source(MULTIHOP, "hotpotqa")
    dev, train = (
        list(read_records(source.split(name).dataset, source.split(name).files, True)) for name in ("dev", "train")
    )
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOO_CACHE"] = scratch
        pooled, large = (
            write_folder(Path(scratch, "dev"), dev),
            write_folder(Path(scratch, "large"), dev + train, _MANY),
        )
        for name in args.models:
            reader = zoo.load(name)
            if reader.pipeline.task is MULTIHOP:
                answers = reader.ask_many([record.question for record in dev], pooled)
                f1 = fmean(
                    word_f1(answer.text, record.answer or "") for answer, record in zip(answers, dev, strict=True)
                )
                print(
                    f"{name}: answer F1 {100 * f1:.1f} over {len(reader.index(pooled).collection):,} pooled paragraphs"
                )
            times = []
            for record in dev[: _TIMED + 1]:
                start = time.perf_counter()
                reader.ask(record.question, large)
                times.append(time.perf_counter() - start)
            print(
                f"{name}: {_MANY:,} files, first question {times[0]:.1f} s, later median {median(times[1:]):.2f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
