"""Named entities and noun phrases: from a statistical spaCy pipeline, or from rules over its tokens or a pattern's."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from zoo.text.pipelines import RULE_BASED, pipeline

PATTERN = "regex"
"""The rules, on tokens that need no spaCy, which takes most of a second to import."""
# A statistical pipeline is slow enough to repay starting other processes, each of which takes 0.4 GB.
_TEXTS_AT_ONCE, _TEXTS_FOR_WORKERS, _MOST_WORKERS = 64, 1_000, 4
_TOKEN = re.compile(r"\d[\d.,]*\d|\w+|[^\w\s]")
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
    if annotator in (PATTERN, RULE_BASED) or len(texts) < _TEXTS_FOR_WORKERS:
        return _find(annotator, texts, titles)
    from joblib import Parallel, cpu_count, delayed

    starts, workers = range(0, len(texts), _TEXTS_AT_ONCE), min(cpu_count(), _MOST_WORKERS)
    jobs = (delayed(_find)(annotator, texts[i : i + _TEXTS_AT_ONCE], titles[i : i + _TEXTS_AT_ONCE]) for i in starts)
    return [item for part in Parallel(workers, batch_size=1, idle_worker_timeout=10)(jobs) for item in part]


def _find(annotator: str, texts: Sequence[str], titles: Sequence[Iterable[str]]) -> list[Mentions]:
    found = []
    for text, phrases, known in zip(texts, _phrases(annotator, texts), titles, strict=True):
        words = plain(text)
        named = (title for title in known if title and title in words) if annotator in (PATTERN, RULE_BASED) else ()
        found.append(Mentions(words, {phrase for phrase in (*map(plain, phrases), *named) if phrase.strip()}))
    return found


def _phrases(annotator: str, texts: Sequence[str]) -> Iterator[Iterable[str]]:
    """For each text."""
    if annotator == PATTERN:
        from bm25s.stopwords import STOPWORDS_EN_PLUS

        stop_words = set(STOPWORDS_EN_PLUS)
        for tokens in map(_TOKEN.findall, texts):
            yield _runs((token, token[0].isalnum() and token.lower() not in stop_words) for token in tokens)
        return
    for doc in pipeline(annotator).pipe(texts, disable=["lemmatizer"], batch_size=_TEXTS_AT_ONCE):
        if annotator == RULE_BASED:
            yield _runs((token.text, not (token.is_stop or token.is_punct or token.is_space)) for token in doc)
        else:
            yield map(_without_leading_stops, (*doc.ents, *doc.noun_chunks))


def _without_leading_stops(span: Any) -> str:
    first = next((i for i, token in enumerate(span) if not token.is_stop), len(span))
    return span[first:].text


def _runs(tokens: Iterable[tuple[str, bool]]) -> list[str]:
    """Capitalised runs, numbers, and runs of other content words. Each token comes with whether it has content."""
    runs = groupby(tokens, lambda token: _kind(*token))
    return [" ".join(text for text, _ in run) for kind, run in runs if kind]


def _kind(text: str, has_content: bool) -> str | None:
    if not has_content:
        return None
    if text[0].isupper():
        return "name"
    if text[0].isdigit():
        return "number"
    # Without a tagger, the past-tense ending is the best sign of a verb.
    return None if text.endswith("ed") else "content"
