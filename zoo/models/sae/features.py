"""Multi-hop records to the ranker's and the reader's inputs."""

import html
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from zoo.data.features import Features, Featuriser, ints, unflatten
from zoo.layers.common import Ragged, longs
from zoo.layers.encoder import Encoder
from zoo.layers.t5_reader import T5Reader
from zoo.models.sae.distractors import ranked_in_training, read_in_training
from zoo.models.sae.graph import RELATIONS, sentence_edges, title_links
from zoo.models.sae.settings import SAESettings
from zoo.tasks.multihop.labels import answer_spans
from zoo.tasks.multihop.records import MultihopQuestion, Paragraph
from zoo.text.mentions import Mentions, find_mentions, title_phrase
from zoo.text.tokenizer import Tokenizer, Tokens, is_boundary
from zoo.text.variation import retyped
from zoo.text.windows import Sequences, check_question

ANSWER_KINDS = (None, "yes", "no")
IGNORED = -100


class RankerInputs(NamedTuple):
    sequences: Sequences
    firsts: np.ndarray
    windows: Ragged
    """Windows by paragraph."""
    paragraphs: Ragged
    """Paragraphs by question."""
    links: Tensor
    """(questions, 1 + paragraphs, paragraphs), as `title_links` gives."""
    grades: Tensor
    """Per paragraph: 2 if gold and holding the answer, 1 if gold, else 0. Empty outside training."""
    unanswerable: Tensor
    """Per question: 1 where none of its paragraphs is gold because none holds an answer."""


class ReaderInputs(NamedTuple):
    sequences: Sequences
    ids: Tensor
    read: Ragged
    """All the tokens of the sequences, by question."""
    rows: Tensor
    """Where the sentence tokens are among them."""
    tokens: Ragged
    """Sentence tokens by question. Titles are read but are not among them."""
    token_nodes: Tensor
    nodes: Ragged
    """Sentences by question."""
    edges: Tensor
    """(3, edges): relation, source and target."""
    support: Tensor
    """Per sentence: 1, 0, or IGNORED in a gold paragraph whose supporting sentence is not known."""
    targets: Tensor
    """(questions, 3): answer kind, start and end. Like `support`, empty outside training."""


class Inputs(NamedTuple):
    ranker: RankerInputs
    reader: ReaderInputs | None


class SAEFeaturiser(Featuriser[MultihopQuestion]):
    """The reader's features are cached for gold paragraphs, and made on demand for those that the ranker picks."""

    unusable_reason = "are not in their gold paragraphs; the rest of those records still trains"

    def __init__(self, settings: SAESettings, ranker: Encoder, reader: Encoder | T5Reader) -> None:
        self.settings, self.ranker_tokenizer, self.reader_tokenizer = settings, ranker.tokenizer, reader.tokenizer
        self.ranker_length = min(settings.ranker_length, ranker.max_length)
        self.reader_length = min(settings.reader_length, reader.max_length)

    def key(self) -> Any:
        lengths = [self.ranker_length, self.reader_length]
        chosen = self.settings.model_dump(
            include={
                "annotator",
                "titles",
                "headings",
                "chain",
                "ranker_pool",
                "distractor_characters",
                "retype_questions",
            }
        )
        return [self.ranker_tokenizer.fingerprint, self.reader_tokenizer.fingerprint, lengths, chosen]

    def prepare(self, records: Sequence[MultihopQuestion], training: bool) -> list[Features]:
        if training:
            records = [self._for_training(record) for record in records]
        texts = [
            text
            for record in records
            for text in (record.question, *(self._heading(item) + item.text for item in record.paragraphs))
        ]
        encoded = iter(self.ranker_tokenizer.ids(texts))
        rows = []
        for record, asked in zip(records, self.reader_tokenizer.ids([item.question for item in records]), strict=True):
            question, *paragraphs = islice(encoded, 1 + len(record.paragraphs))
            question = _fitted(record, question, self.ranker_tokenizer, self.ranker_length)
            _fitted(record, asked, self.reader_tokenizer, self.reader_length)
            lengths = [len(ids) for ids in paragraphs]
            rows.append(
                {
                    "question": question,
                    "paragraphs": ints(*paragraphs),
                    "lengths": ints(lengths),
                    "links": ints(title_links(record)) if self.settings.chain else ints(),
                    "size": ints(sum(lengths)),
                }
            )
        if training:
            readings = self.readings(records, [read_in_training(record, self.settings) for record in records])
            for record, row, reading in zip(records, rows, readings, strict=True):
                row |= reading | _labels(record, reading)
        return rows

    def _for_training(self, record: MultihopQuestion) -> MultihopQuestion:
        record = record.with_paragraphs(ranked_in_training(record, self.settings))
        if not self.settings.retype_questions:
            return record
        context, question = record.question[: record.context_length], record.question[record.context_length :]
        return record.model_copy(update={"question": context + retyped(question)})

    def readings(self, records: Sequence[MultihopQuestion], chosen: Sequence[Sequence[int]]) -> list[Features]:
        """The reader's features for the chosen paragraphs of each record."""
        pairs = list(zip(records, chosen, strict=True))
        texts = [
            f" {self._heading(record.paragraphs[i])}{record.paragraphs[i].text}"
            for record, picks in pairs
            for i in picks
        ]
        encoded = iter(self.reader_tokenizer.with_offsets(texts))
        questions = self.reader_tokenizer.ids([record.question for record in records])
        readings = [
            {"asked": _fitted(record, question, self.reader_tokenizer, self.reader_length)}
            | self._tokens(record, picks, list(islice(encoded, len(picks))))
            for (record, picks), question in zip(pairs, questions, strict=True)
        ]
        mentions = iter(self._mentions(records, readings))
        for reading in readings:
            question, *sentences = islice(mentions, 1 + len(reading["node_paragraph"]))
            reading["edges"] = ints(sentence_edges(question, sentences, reading["node_paragraph"]))
        return readings

    def _heading(self, paragraph: Paragraph) -> str:
        heading = paragraph.heading_path() if self.settings.headings else paragraph.title
        return f"{html.unescape(heading)}: " if heading and self.settings.titles else ""

    def _tokens(self, record: MultihopQuestion, picks: Sequence[int], encoded: Sequence[Tokens]) -> Features:
        """A sentence becomes a node if it has any tokens."""
        parts: dict[str, list[Any]] = {name: [] for name in _TOKEN_FEATURES}
        for index, tokens in zip(picks, encoded, strict=True):
            paragraph = record.paragraphs[index]
            shift = 1 + len(self._heading(paragraph))
            starts, ends = np.maximum(tokens.starts - shift, 0), tokens.ends - shift
            bounds = np.array([span for span in paragraph.sentences if span[0] < span[1]] or [(0, 0)])
            numbers = np.array([i for i, (start, end) in enumerate(paragraph.sentences) if start < end] or [0])
            sentence = np.minimum(np.searchsorted(bounds[:, 1], ends), len(bounds) - 1)
            inside = (ends > bounds[sentence, 0]) & (ends <= bounds[sentence, 1])
            present, nodes = np.unique(sentence[inside], return_inverse=True)
            first_node = sum(map(len, parts["node_sentence"]))
            values = (tokens.ids, inside, nodes + first_node, starts[inside], ends[inside])
            for name, value in zip(parts, (*values, [index] * len(present), numbers[present]), strict=True):
                parts[name].append(value)
        return {name: ints(*values) for name, values in parts.items()}

    def _mentions(self, records: Sequence[MultihopQuestion], readings: Sequence[Features]) -> list[Mentions]:
        texts, titles = [], []
        for record, reading in zip(records, readings, strict=True):
            nodes = [
                (record.paragraphs[p], s)
                for p, s in zip(reading["node_paragraph"], reading["node_sentence"], strict=True)
            ]
            texts += [record.question, *(paragraph.text[slice(*paragraph.sentences[s])] for paragraph, s in nodes)]
            titles += [{title_phrase(title) for title in {paragraph.title for paragraph, _ in nodes}}] * (
                1 + len(nodes)
            )
        return find_mentions(self.settings.annotator, texts, titles)

    def collate(
        self, records: Sequence[MultihopQuestion], features: Sequence[Features], rng: np.random.Generator | None
    ) -> Inputs:
        return Inputs(self._ranker_inputs(features), self.reader_inputs(features) if rng else None)

    def _ranker_inputs(self, features: Sequence[Features]) -> RankerInputs:
        sequences = Sequences()
        firsts = [
            sequences.add_pair(self.ranker_tokenizer, row["question"], paragraph, self.ranker_length).firsts
            for row in features
            for paragraph in unflatten(row["paragraphs"], row["lengths"])
        ]
        counts = [len(row["lengths"]) for row in features]
        links = np.zeros((len(features), 1 + max(counts), max(counts)), np.float32)
        for target, row, count in zip(links, features, counts, strict=True):
            if self.settings.chain:
                target[: 1 + count, :count] = row["links"].reshape(1 + count, count)
        return RankerInputs(
            sequences,
            np.concatenate(firsts),
            Ragged.of([len(rows) for rows in firsts]),
            Ragged.of(counts),
            torch.from_numpy(links),
            _joined(features, "grades"),
            _joined(features, "unanswerable"),
        )

    def reader_inputs(self, readings: Sequence[Features]) -> ReaderInputs:
        sequences = Sequences()
        rows, token_nodes, edges, ends, first_node = [], [], [], [0], 0
        kept = [RELATIONS.index(name) for name in self.settings.relations]
        for reading in readings:
            placed = sequences.add_pair(self.reader_tokenizer, reading["asked"], reading["context"], self.reader_length)
            rows.append(placed.body[reading["in_sentence"] > 0])
            ends.append(sequences.total)
            token_nodes.append(reading["token_node"] + first_node)
            links = reading["edges"].reshape(-1, 3) + np.array([0, first_node, first_node])
            edges.append(links[np.isin(links[:, 0], kept)])
            first_node += len(reading["node_paragraph"])
        return ReaderInputs(
            sequences,
            longs(np.concatenate(sequences.ids)),
            Ragged.of(np.diff(ends)),
            longs(np.concatenate(rows)),
            Ragged.of([len(part) for part in rows]),
            longs(np.concatenate(token_nodes)),
            Ragged.of([len(reading["node_paragraph"]) for reading in readings]),
            longs(np.concatenate(edges).T),
            _joined(readings, "support"),
            _joined(readings, "targets").view(-1, 3),
        )


_TOKEN_FEATURES = (
    "context",
    "in_sentence",
    "token_node",
    "token_start",
    "token_end",
    "node_paragraph",
    "node_sentence",
)


def _fitted(record: MultihopQuestion, ids: np.ndarray, tokenizer: Tokenizer, window: int) -> np.ndarray:
    """The question's tokens. Its context loses its start to leave half of the window free; its own words are kept."""
    if record.context_length and len(ids) > window // 2:
        (own,) = tokenizer.ids([record.question[record.context_length :]])
        ids = ids[-max(len(own), window // 2) :]
    check_question(record.id, tokenizer, len(ids), window)
    return ids


def _joined(features: Sequence[Features], name: str) -> Tensor:
    return longs(ints(*(row.get(name, ()) for row in features)))


def word_edges(record: MultihopQuestion, reading: Features) -> tuple[list[bool], list[bool]]:
    """Whether an answer may start, and may end, at each token."""
    texts = [record.paragraphs[i].text for i in reading["node_paragraph"][reading["token_node"]]]
    tokens = list(zip(texts, reading["token_start"].tolist(), reading["token_end"].tolist(), strict=True))
    return [is_boundary(text, start) for text, start, _ in tokens], [is_boundary(text, end) for text, _, end in tokens]


def _support_labels(record: MultihopQuestion, reading: Features) -> np.ndarray:
    labels = []
    for index, sentence in zip(reading["node_paragraph"], reading["node_sentence"], strict=True):
        supporting = record.supporting(record.paragraphs[index])
        labels.append(IGNORED if index in record.gold_paragraphs and not supporting else sentence in supporting)
    return ints(labels)


def _labels(record: MultihopQuestion, reading: Features) -> Features:
    spans = answer_spans(record)
    grades = np.zeros(len(record.paragraphs), np.int32)
    grades[record.gold()] = 1
    grades[[span.paragraph for span in spans]] = 2
    start = end = IGNORED
    if spans:
        in_paragraph = reading["node_paragraph"][reading["token_node"]] == spans[0].paragraph
        covered = np.flatnonzero(
            in_paragraph & (reading["token_end"] > spans[0].start) & (reading["token_start"] < spans[0].end)
        )
        if len(covered):
            start, end = int(covered[0]), int(covered[-1])
    is_lost = not grades.any() or (start == IGNORED and not record.decision())
    return {
        "grades": grades,
        "unanswerable": ints(not record.answerable),
        "support": _support_labels(record, reading),
        "targets": ints(ANSWER_KINDS.index(record.decision()) if grades.any() else IGNORED, start, end),
        "unusable": ints(record.answerable and is_lost),
    }
