"""A question together with its history, as one text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zoo.models.sdnet.word_tokens import WordTokens
from zoo.tasks.conversation.records import Turn
from zoo.text.tokenizer import Tokenizer
from zoo.text.words import COLUMNS, END, START

WORD, QUESTION_MARK, ANSWER_MARK = range(3)


class Asked(NamedTuple):
    turn: int
    depth: int
    text: str
    ids: np.ndarray
    word_tokens: WordTokens
    words: np.ndarray
    markers: np.ndarray
    """Marks are words of their own with a learned vector, so nothing that a user types can be one."""


def compose(
    tokenizer: Tokenizer,
    turns: Sequence[Turn],
    utterances: Sequence[np.ndarray],
    turn: int,
    depth: int,
    question_first: bool,
) -> Asked:
    """`utterances` holds the words of each turn's question and answer in turn."""
    earlier = range(turn - depth, turn)
    # Each part is an utterance's number, the text that marks it, and the text that follows it.
    if question_first:
        parts = [
            (2 * turn, "", ""),
            *(part for i in reversed(earlier) for part in ((2 * i, " (", " "), (2 * i + 1, "", ")"))),
        ]
    else:
        parts = [
            *(part for i in earlier for part in ((2 * i, "Q: ", " "), (2 * i + 1, "A: ", " "))),
            (2 * turn, "Q: ", ""),
        ]
    text, tables, markers = "", [], []
    for number, mark, closing in parts:
        source = turns[number // 2]
        marker = np.zeros((1, COLUMNS), np.int64)
        marker[0, [START, END]] = len(text), len(text) + len(mark.rstrip())
        words = utterances[number].copy()
        words[:, [START, END]] += len(text) + len(mark)
        text += mark + (source.exchange().answer if number % 2 else source.question) + closing
        tables += [marker, words]
        markers += [ANSWER_MARK if number % 2 else QUESTION_MARK, *[WORD] * len(words)]
    (encoded,), table = tokenizer.with_offsets([text]), np.concatenate(tables)
    return Asked(turn, depth, text, encoded.ids, WordTokens.of_words(encoded, table), table, np.array(markers))
