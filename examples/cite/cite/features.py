"""Pairs a question with each sentence of its paragraphs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from zoo.data.features import Features, Featuriser, ints, unflatten
from zoo.layers.common import longs
from zoo.tasks.multihop.records import MultihopQuestion, Paragraph
from zoo.text.tokenizer import Tokenizer
from zoo.text.windows import Sequences


class Inputs(NamedTuple):
    sequences: Sequences
    firsts: np.ndarray
    """The row of each sequence's first token."""
    labels: Tensor


def sentences(record: MultihopQuestion) -> list[tuple[Paragraph, int]]:
    return [(paragraph, number) for paragraph in record.paragraphs for number in range(len(paragraph.sentences))]


class CiteFeaturiser(Featuriser[MultihopQuestion]):
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer

    def key(self) -> str:
        return self.tokenizer.fingerprint

    def prepare(self, records: Sequence[MultihopQuestion], training: bool) -> list[Features]:
        rows = []
        for record in records:
            texts = [paragraph.text[slice(*paragraph.sentences[number])] for paragraph, number in sentences(record)]
            ids = self.tokenizer.ids([record.question, *texts])
            labels = [number in record.supporting(paragraph) for paragraph, number in sentences(record)]
            row = {"ids": ints(*ids), "lengths": ints(*map(len, ids)), "size": ints(sum(map(len, ids)))}
            rows.append(row | {"labels": ints(labels), "unusable": ints(0)})
        return rows

    def collate(
        self, records: Sequence[MultihopQuestion], features: Sequence[Features], rng: np.random.Generator | None
    ) -> Inputs:
        sequences, firsts = Sequences(), []
        for row in features:
            question, *texts = unflatten(row["ids"], row["lengths"])
            firsts += [sequences.add_pair(self.tokenizer, question, text, 512).firsts[0] for text in texts]
        return Inputs(sequences, np.array(firsts), longs(ints(*(row["labels"] for row in features))))
