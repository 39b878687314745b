"""A model beside Haystack, on questions about folders: `python -m benchmarks.questions FOLDER...`.

Each folder has `docs/` and a `questions.jsonl`. It needs `pip install haystack-ai transformers-haystack`.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean, median

import numpy as np

import zoo
from zoo.datasets.plain import PlainRow
from zoo.datasets.questions import Questions
from zoo.documents import list_folder, read_file
from zoo.models.calibration import calibration_error
from zoo.tasks.example import Example
from zoo.tasks.types import Answer

Answerer = Callable[[Example], Answer]
_SHOWN = ("overall", "quote", "yes_no", "none", "declined_wrongly")
_STARTS = 5


def with_zoo(model: str, docs: Path) -> Answerer:
    reader = zoo.load(model)
    library = reader.index(docs)
    library.embed()
    return lambda example: reader.ask(example.question, library, scenario=example.scenario)


def with_haystack(docs: Path) -> Answerer:
    """Its usual extractive pipeline: BM25 over chunks of 150 words, and a SQuAD 2 reader on the best five."""
    os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"
    from haystack import Document
    from haystack.components.preprocessors import DocumentSplitter
    from haystack.components.retrievers.in_memory import InMemoryBM25Retriever
    from haystack.document_stores.in_memory import InMemoryDocumentStore
    from haystack_integrations.components.readers.transformers import TransformersExtractiveReader

    # Both sides get the same text.
    texts = [" ".join(" ".join(read_file(path).pages).split()) for path in list_folder(docs).files]
    splitter, store = DocumentSplitter(split_length=150, split_overlap=20), InMemoryDocumentStore()
    store.write_documents(splitter.run([Document(content=text) for text in texts])["documents"])
    retriever = InMemoryBM25Retriever(store, top_k=5)
    reader = TransformersExtractiveReader("deepset/roberta-base-squad2", top_k=1)
    reader.warm_up()

    def answer(example: Example) -> Answer:
        question = f"{example.scenario} {example.question}".strip()
        found = reader.run(question, retriever.run(question)["documents"])["answers"]
        quote, no_answer = sorted(found, key=lambda item: item.data is None)
        return Answer(id="", text=quote.data or "", score=quote.score, answered=quote.score >= no_answer.score)

    return answer


def report(name: str, results: list[tuple[Example, Answer, float]]) -> None:
    def measured(example: Example, answer: Answer) -> dict[str, float]:
        return next(Questions().measure(example, {example.id: answer}))

    rows = [measured(example, answer) for example, answer, _ in results]
    columns = {key: [row[key] for row in rows if key in row] for key in _SHOWN}
    scores = ", ".join(f"{key} {100 * fmean(values):.1f}" for key, values in columns.items() if values)
    # A score estimates the quality of the text, whether it is given as an answer or as a best guess.
    quality = [
        measured(example, answer.model_copy(update={"answered": True}))["overall"] for example, answer, _ in results
    ]
    error = calibration_error(np.array([answer.score for _, answer, _ in results]), np.array(quality))
    seconds = median(seconds for *_, seconds in results)
    print(
        f"{name}: {len(rows)} questions, {scores}, calibration error {100 * error:.1f}, median {seconds:.3f} s",
        flush=True,
    )


def time_start(model: str, docs: Path, question: str) -> None:
    """A whole `zoo ask` from the shell with its caches filled, in turn with importing torch alone."""
    commands = [["-m", "zoo", "ask", "--model", model, "--docs", str(docs), question], ["-c", "import torch"]]
    rounds = []
    for _ in range(_STARTS):
        rounds.append([])
        for command in commands:
            start = time.perf_counter()
            subprocess.run([sys.executable, *command], check=True, capture_output=True)
            rounds[-1].append(time.perf_counter() - start)
    asking, importing = np.median(rounds, 0)
    print(f"zoo ask: {asking:.2f} s, which is {asking / importing:.2f} times the {importing:.2f} s to import torch")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--model", default="sae-small")
    parser.add_argument("--every", type=int, default=1, help="ask only one in this many questions")
    parser.add_argument("--alone", action="store_true", help="without Haystack")
    args = parser.parse_args()
    systems = {args.model: partial(with_zoo, args.model)} | ({} if args.alone else {"Haystack": with_haystack})
    results: dict[str, list[tuple[Example, Answer, float]]] = {name: [] for name in systems}
    for folder in args.folders:
        lines = (folder / "questions.jsonl").read_text(encoding="utf-8").splitlines()[:: args.every]
        examples = [PlainRow.model_validate(json.loads(line)).example(number) for number, line in enumerate(lines)]
        answerers = {name: prepare(folder / "docs") for name, prepare in systems.items()}
        for example in examples:
            for name, answerer in answerers.items():
                start = time.perf_counter()
                results[name].append((example, answerer(example), time.perf_counter() - start))
        for name in systems:
            report(f"{name}, {folder.name}", results[name][-len(examples) :])
    for name in systems:
        report(f"{name}, all", results[name])
    if not args.alone:
        ratios = [theirs[2] / ours[2] for ours, theirs in zip(*results.values(), strict=True)]
        print(f"{args.model} is {median(ratios):.1f} times as fast, as the median over questions")
    time_start(args.model, args.folders[-1] / "docs", examples[0].question)


if __name__ == "__main__":
    main()
