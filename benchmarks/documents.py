"""Time and memory over a large folder: `python -m benchmarks.documents MODEL... [--files N] [--paragraphs N]`.

The folder is made of HotpotQA's paragraphs, repeated under new titles as often as it takes. Each model runs in a
process of its own with an empty cache, and times do not include loading it.
"""

import argparse
import html
import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

import zoo
from zoo.data.sources import Source
from zoo.datasets.reading import read_records
from zoo.datasets.scoring import word_f1
from zoo.retrieval.index import DocumentIndex
from zoo.tasks.multihop.records import MULTIHOP, MultihopQuestion
from zoo.tasks.types import Query

_TIMED = 8
_NEWS = "The Velm ferry is free for anglers who hold a {} permit."
_ABOUT_NEWS = "Which permit makes the Velm ferry free for anglers?"


def hotpotqa(name: str) -> list[MultihopQuestion]:
    split = Source(MULTIHOP, "hotpotqa").split(name)
    return list(read_records(split.dataset, split.files, True))


def write_folder(folder: Path, records: list[MultihopQuestion], files: int | None = None, each: int = 1) -> None:
    """By default a file for each different paragraph."""
    texts = list({paragraph.title: paragraph.text for record in records for paragraph in record.paragraphs}.items())
    for number in range(files or len(texts)):
        parts = []
        for place in range(number * each, (number + 1) * each):
            copy, own = divmod(place, len(texts))
            parts.append(f"# {html.unescape(texts[own][0])} {copy or ''}\n\n{texts[own][1]}\n")
        file = folder / str(number // 1000) / f"{number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join(parts), encoding="utf-8")


def seconds(work: Callable[..., Any], *args: Any) -> float:
    start = time.perf_counter()
    work(*args)
    return time.perf_counter() - start


def add_random_vectors(index: DocumentIndex) -> None:
    """An exact search costs the same whatever the vectors hold, and a million real ones take hours on a CPU."""
    assert index.models
    rng, width = np.random.default_rng(0), index.models.embedder.encoder.width
    while keys := list(index.store.unembedded(10_000)):
        vectors = (rng.standard_normal((len(keys), width), np.float32) / width**0.5).astype(np.float16)
        index.store.add_vectors(dict(zip(keys, map(np.ndarray.tobytes, vectors), strict=True)))


def measure(model: str, folder: Path, questions: list[str]) -> str:
    from fastapi.testclient import TestClient

    from zoo.serving.server import build_app

    reader = zoo.load(model)
    first = seconds(reader.ask, questions[0], folder)
    library = reader.index(folder)
    later = median(seconds(reader.ask, question, folder) for question in questions[1:])
    client = TestClient(build_app(reader, library, "localhost"), base_url="http://localhost")

    def after_edit(colour: str, ask: Callable[[], Any]) -> float:
        (folder / "0" / "0.md").write_text(_NEWS.format(colour))
        start = time.perf_counter()
        assert colour in str(ask()), "the answer does not reflect the edit"
        return time.perf_counter() - start

    reading = after_edit("orange", lambda: reader.index(folder).text_of(str(folder / "0" / "0.md")))
    edits = [
        after_edit("green", lambda: reader.ask(_ABOUT_NEWS, folder)),
        after_edit("purple", lambda: client.post("/api/ask", json={"question": _ABOUT_NEWS}).json()),
    ]
    library.using(add_random_vectors)
    loading = seconds(library.find, Query("1", questions[0]))
    searches = [seconds(library.find, Query("1", question)) for question in questions[1:]]
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    disk = sum(file.stat().st_size for file in Path(os.environ["ZOO_CACHE"]).rglob("*")) / 1e9
    return (
        f"{model}: {library.size:,} passages; first answer {first:.1f} s, later {later:.2f} s; after an edit, "
        f"reading {reading:.2f} s, an answer {edits[0]:.2f} s, through the server {edits[1]:.2f} s; "
        f"with every vector, first search {loading:.1f} s, "
        f"later {median(searches):.2f} s (at most {max(searches):.2f}); memory {memory:.1f} GB, disk {disk:.2f} GB"
    )


def pooled_scores(model: str, folder: Path, records: list[MultihopQuestion]) -> str:
    reader = zoo.load(model)
    library = reader.index(folder)
    library.embed()
    answers = reader.ask_many([record.question for record in records], library)
    f1 = fmean(word_f1(answer.text, record.answer or "") for answer, record in zip(answers, records, strict=True))
    return f"{model}: answer F1 {100 * f1:.1f} over {library.size:,} pooled paragraphs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--paragraphs", type=int, default=1, help="in each file")
    parser.add_argument("--pooled", action="store_true", help="score dev's questions over all its paragraphs instead")
    args = parser.parse_args()
    dev = hotpotqa("dev")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "docs")
        if args.pooled:
            write_folder(folder, dev)
        else:
            write_folder(folder, dev + hotpotqa("train"), args.files, args.paragraphs)
        job = (pooled_scores, dev) if args.pooled else (measure, [record.question for record in dev[: _TIMED + 1]])
        for number, model in enumerate(args.models):
            os.environ["ZOO_CACHE"] = str(Path(scratch, f"cache{number}"))
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                print(process.submit(job[0], model, folder, job[1]).result(), flush=True)


if __name__ == "__main__":
    main()
