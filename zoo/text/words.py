"""Words with their offsets, tags and lemmas, from a statistical spaCy pipeline or from rules."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import xxhash

from zoo.text.pipelines import RULE_BASED, pipeline

TAG_BUCKETS, ENTITY_BUCKETS = 2048, 512
START, END, TAG, ENTITY, CASED, LOWER, LEMMA = range(7)
COLUMNS = 7


def word_hash(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode()) >> 1


def annotate(annotator: str, texts: Sequence[str]) -> list[np.ndarray]:
    """For each text, a (words, COLUMNS) table. Labels are hashed, so that no vocabulary has to be saved."""
    describe = _by_rule if annotator == RULE_BASED else _by_model
    return [
        np.array(
            [(token.idx, token.idx + len(token), *describe(token)) for token in doc if not token.is_space], np.int64
        ).reshape(-1, COLUMNS)
        for doc in pipeline(annotator).pipe(texts, disable=["parser"], batch_size=64)
    ]


@lru_cache(maxsize=1 << 17)
def _codes(text: str, tag: str, entity: str, lemma: str) -> tuple[int, ...]:
    return (
        word_hash(tag) % TAG_BUCKETS,
        word_hash(entity) % ENTITY_BUCKETS,
        word_hash(text),
        word_hash(text.lower()),
        word_hash(lemma),
    )


def _by_model(token: Any) -> tuple[int, ...]:
    return _codes(token.text, token.tag_, token.ent_type_, token.lemma_.lower())


def _by_rule(token: Any) -> tuple[int, ...]:
    return _rule_codes(token.text)


@lru_cache(maxsize=1 << 17)
def _rule_codes(text: str) -> tuple[int, ...]:
    """A function word is its own tag, and any other word has its shape; stems stand in for lemmas."""
    import Stemmer

    word = pipeline().vocab[text]
    tag = word.lower_ if word.is_stop or word.is_punct else word.shape_
    entity = "number" if word.like_num else "name" if text[0].isupper() and not word.is_stop else ""
    return _codes(text, tag, entity, Stemmer.Stemmer("english").stemWord(word.lower_))
