"""Named entities and noun phrases, from a statistical spaCy pipeline or from rules."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from joblib import Parallel, cpu_count, delayed

from zoo.text.pipelines import RULE_BASED, pipeline

# A statistical pipeline is slow enough to repay starting other processes, each of which takes 0.4 GB.
_TEXTS_AT_ONCE, _TEXTS_FOR_WORKERS, _MOST_WORKERS = 64, 1_000, 4
_WORD = re.compile(r"\w+")
_QUALIFIER = re.compile(r"\s*\([^()]*\)\s*$")


class Mentions(NamedTuple):
    words: str
    """The whole text in the form that `plain` gives, so that `mention in words` matches whole words."""
    phrases: set[str]


def plain(text: str) -> str:
    """Lower-case words with a space on each side."""
    return f" {' '.join(_WORD.findall(text.lower()))} "


def title_phrase(title: str) -> str:
    """How running text would name a page: `Ed Wood (film)` is `ed wood`. Empty if the title has no words."""
    phrase = plain(_QUALIFIER.sub("", html.unescape(title)))
    return phrase if phrase.strip() else ""


def find_mentions(annotator: str, texts: Sequence[str], titles: Sequence[Iterable[str]]) -> list[Mentions]:
    """`titles` holds, for each text, the title phrases that the rules may find in it."""
    workers = 1 if annotator == RULE_BASED or len(texts) < _TEXTS_FOR_WORKERS else min(cpu_count(), _MOST_WORKERS)
    starts = range(0, len(texts), _TEXTS_AT_ONCE)
    jobs = (delayed(_find)(annotator, texts[i : i + _TEXTS_AT_ONCE], titles[i : i + _TEXTS_AT_ONCE]) for i in starts)
    return [item for part in Parallel(workers, batch_size=1, idle_worker_timeout=10)(jobs) for item in part]


def _find(annotator: str, texts: Sequence[str], titles: Sequence[Iterable[str]]) -> list[Mentions]:
    nlp = pipeline(annotator)
    found = []
    for doc, known in zip(nlp.pipe(texts, disable=["lemmatizer"], batch_size=_TEXTS_AT_ONCE), titles, strict=True):
        words = plain(doc.text)
        if annotator == RULE_BASED:
            phrases = {*map(plain, _runs(doc)), *(title for title in known if title and title in words)}
        else:
            phrases = {plain(_without_leading_stops(span)) for span in (*doc.ents, *doc.noun_chunks)}
        found.append(Mentions(words, {phrase for phrase in phrases if phrase.strip()}))
    return found


def _without_leading_stops(span: Any) -> str:
    first = next((i for i, token in enumerate(span) if not token.is_stop), len(span))
    return span[first:].text


def _runs(doc: Any) -> Iterator[str]:
    """Capitalised runs, numbers, and runs of other content words."""
    for kind, run in groupby(doc, _kind):
        if kind:
            yield " ".join(token.text for token in run)


def _kind(token: Any) -> str | None:
    text = token.text
    if token.is_stop or token.is_punct or token.is_space:
        return None
    if text[0].isupper():
        return "name"
    if text[0].isdigit():
        return "number"
    # Without a tagger, the past-tense ending is the best sign of a verb.
    return None if text.endswith("ed") else "content"
