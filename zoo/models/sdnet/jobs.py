"""Lays a story and its questions out as the encoder reads them: apart, together, or with the passage shared."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zoo.data.features import Features, ints, unflatten
from zoo.models.sdnet.questions import Asked
from zoo.models.sdnet.word_tokens import WordTokens
from zoo.tasks.conversation.records import Conversation
from zoo.text.tokenizer import Tokenizer, Tokens
from zoo.text.windows import Sequences
from zoo.text.words import COLUMNS, LOWER, START


class Story(NamedTuple):
    """A passage as words, and as the encoder's tokens."""

    words: np.ndarray
    ids: np.ndarray
    word_tokens: WordTokens
    sections: np.ndarray
    """Which of the record's passages each word is in, from 1."""
    token_counts: np.ndarray
    """The number of tokens in each of those passages."""

    @classmethod
    def of(cls, record: Conversation, row: Features) -> "Story":
        words, tokens = row["words"].reshape(-1, COLUMNS), Tokens(*row["tokens"].reshape(3, -1))
        starts = record.passage_starts()
        sections = np.searchsorted(starts, words[:, START], "right")
        counts = np.diff([0, *np.searchsorted(tokens.ends, starts[1:], "right"), len(tokens.ids)])
        return cls(words, tokens.ids, WordTokens.of_words(tokens, words), sections, counts)

    def term_frequency(self) -> np.ndarray:
        _, places, counts = np.unique(self.words[:, LOWER], return_inverse=True, return_counts=True)
        return (counts[places] / len(self.words)).astype(np.float32)


class EncoderJob(NamedTuple):
    """One call of the encoder, and one entry of its cache."""

    sequences: Sequences
    words: WordTokens


class SharedJob(NamedTuple):
    """Each question follows each window. Tokens are numbered so: by question, then by window."""

    windows: list[np.ndarray]
    questions: list[np.ndarray]
    words: WordTokens

    def lengths(self) -> list[int]:
        """How many tokens are read for each question."""
        in_windows = sum(map(len, self.windows))
        return [in_windows + len(self.windows) * len(question) for question in self.questions]

    def ids(self) -> np.ndarray:
        return ints(*(part for question in self.questions for window in self.windows for part in (window, question)))


def apart_jobs(tokenizer: Tokenizer, story: Story, asked: list[Asked], length: int) -> list[EncoderJob]:
    """The passage is a job of its own, so that it is encoded once for all its questions."""
    jobs = []
    groups: list[Sequence[Story | Asked]] = [[story], asked]
    for texts in groups:
        sequences = Sequences()
        bodies = [sequences.add_single(tokenizer, text.ids, length).body for text in texts]
        rows = [text.word_tokens.through(body) for text, body in zip(texts, bodies, strict=True)]
        jobs.append(EncoderJob(sequences, WordTokens.joined(rows)))
    return jobs


def joint_job(tokenizer: Tokenizer, story: Story, asked: list[Asked], length: int) -> EncoderJob:
    sequences, in_story, in_questions, firsts = Sequences(), [], [], []
    for item in asked:
        placed = sequences.add_pair(tokenizer, item.ids, story.ids, length)
        in_story.append(story.word_tokens.through(placed.body))
        in_questions.append(item.word_tokens.through(placed.prefix[len(tokenizer.opening) :]))
        firsts.append(WordTokens(placed.firsts[:1], np.arange(2)))
    return EncoderJob(sequences, WordTokens.joined([*in_story, *in_questions, *firsts]))


def shared_job(tokenizer: Tokenizer, story: Story, headings: list[str], asked: list[Asked], length: int) -> SharedJob:
    """The windows leave no room for a question, which T5 can read beyond their end."""
    windows, rows = _windows(tokenizer, story, headings, length)
    window_of = np.searchsorted(np.cumsum([len(ids) for ids in windows.ids]), rows, "right")
    questions = [ints(item.ids, tokenizer.middle, tokenizer.closing) for item in asked]
    in_story, in_questions, offset = [], [], 0
    for item, question in zip(asked, questions, strict=True):
        in_story.append(story.word_tokens.through(offset + rows + window_of * len(question)))
        in_questions.append(item.word_tokens.through(offset + len(windows.ids[0]) + np.arange(len(item.ids))))
        offset += windows.total + len(windows.ids) * len(question)
    return SharedJob(windows.ids, questions, WordTokens.joined([*in_story, *in_questions]))


def _windows(tokenizer: Tokenizer, story: Story, headings: list[str], length: int) -> tuple[Sequences, np.ndarray]:
    """Passages follow their headings, and share a window while they fit. Also gives the row of each story token."""
    groups: list[list[np.ndarray]] = [[]]
    titles = tokenizer.ids([heading and f"{heading}:" for heading in headings])
    for title, text in zip(titles, unflatten(story.ids, story.token_counts), strict=True):
        if groups[-1] and sum(map(len, groups[-1])) + len(title) + len(text) >= length:
            groups.append([])
        groups[-1] += [title, text]
    windows, rows = Sequences(), []
    for parts in groups:
        body = windows.add_single(tokenizer, ints(*parts), length).body
        rows += unflatten(body, ints(list(map(len, parts))))[1::2]
    return windows, np.concatenate(rows)
