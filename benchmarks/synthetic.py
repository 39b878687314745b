"""Random records in each benchmark's layout and of its typical size, for a machine with no data at hand."""

import json
import string
from pathlib import Path
from typing import Any

import numpy as np


class Writer:
    """Writes text whose words follow Zipf's law. `scale` shortens all of it."""

    def __init__(self, vocabulary: int, scale: float = 1.0) -> None:
        self.rng, self.scale = np.random.default_rng(0), scale
        spellings = (self.rng.choice(list(string.ascii_lowercase), 6) for _ in range(vocabulary))
        self.words = list(dict.fromkeys(map("".join, spellings)))
        weights = 1 / np.arange(1, len(self.words) + 1)
        self._cumulative = weights.cumsum() / weights.sum()

    def count(self, typical: int) -> int:
        return max(2, round(typical * self.scale * self.rng.uniform(0.5, 1.5)))

    def phrase(self, typical: int) -> str:
        return " ".join(self.words[i] for i in np.searchsorted(self._cumulative, self.rng.random(self.count(typical))))

    def sentence(self, typical: int, end: str = ".") -> str:
        return self.phrase(typical).capitalize() + end

    def quote(self, text: str) -> str:
        words = text.rstrip(".").split()
        first = self.rng.integers(len(words) - 1)
        return " ".join(words[first : first + 2])


def _hotpotqa(writer: Writer, number: int) -> dict[str, Any]:
    context = [
        (f"{writer.phrase(2).title()} {place}", [f" {writer.sentence(28)}" for _ in range(writer.count(4))])
        for place in range(writer.count(10) if writer.scale < 1 else 10)
    ]
    return {
        "_id": str(number),
        "question": writer.sentence(20, "?"),
        "context": context,
        "answer": writer.quote(context[0][1][0]),
        "supporting_facts": [[context[0][0], 0], [context[1][0], 1]],
    }


def _coqa(writer: Writer, number: int) -> dict[str, Any]:
    sentences = [writer.sentence(20) for _ in range(writer.count(17))]
    turns = range(writer.count(15))
    return {
        "id": str(number),
        "story": " ".join(sentences),
        "questions": [writer.sentence(6, "?") for _ in turns],
        "answers": [writer.quote(sentences[turn % len(sentences)]) for turn in turns],
    }


def _or_sharc(writer: Writer, number: int) -> dict[str, Any]:
    history = [{"follow_up_question": writer.sentence(9, "?"), "follow_up_answer": "Yes"} for _ in range(number % 4)]
    return {
        "utterance_id": f"turn-{number}",
        "question": writer.sentence(9, "?"),
        "scenario": writer.sentence(25),
        "history": history,
        "answer": ["Yes", "No", writer.sentence(9, "?")][number % 3],
        "gold_snippet_id": str(number % _rule_count(writer)),
    }


def _rule_count(writer: Writer) -> int:
    return round(651 * writer.scale**2)


def write_benchmarks(folder: Path, writer: Writer, records: int) -> None:
    """A folder for each benchmark, with `records` to train on and a quarter as many to score."""
    for name, row in (("hotpotqa", _hotpotqa), ("coqa", _coqa), ("or_sharc", _or_sharc)):
        (folder / name).mkdir(parents=True)
        for split, numbers in (("train", range(records)), ("dev", range(records, records * 5 // 4))):
            (folder / name / f"{split}.json").write_text(json.dumps([row(writer, number) for number in numbers]))
    rules = {
        str(number): f"# {writer.sentence(4, '')}\n\n{writer.sentence(16, ':')}\n"
        + "".join(f"\n* {writer.phrase(10)}" for _ in range(3))
        for number in range(_rule_count(writer))
    }
    (folder / "or_sharc" / "id2snippet.json").write_text(json.dumps(rules))


def write_word_vectors(path: Path, writer: Writer, width: int) -> str:
    """In GloVe's format."""
    vectors = writer.rng.normal(0, 0.3, (len(writer.words), width)).round(2)
    lines = (f"{word} {' '.join(map(str, row))}\n" for word, row in zip(writer.words, vectors.tolist(), strict=True))
    path.write_text("".join(lines))
    return str(path)
