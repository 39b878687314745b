"""Text as the stemmed content words that a search matches."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from math import log

# Combining accents, the soft hyphen and characters of no width.
_UNSEEN = re.compile(r"[\u0300-\u036f\u00ad\u200b-\u200d\u2060\ufeff]")
# Unicode does not take these letters apart.
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})


def search_terms(texts: Sequence[str]) -> list[list[str]]:
    import bm25s
    import Stemmer

    return bm25s.tokenize(
        list(texts),
        token_pattern=r"[\u2e80-\u9fff]|[^\W_\u2e80-\u9fff]+",
        stopwords="en",
        stemmer=Stemmer.Stemmer("english"),
        return_ids=False,
        show_progress=False,
    )


def index_terms(texts: Sequence[str]) -> list[list[str]]:
    """`search_terms`, whatever the accents and Unicode forms."""
    return search_terms([without_accents(text) for text in texts]) if texts else []


def without_accents(text: str) -> str:
    """Lower case, with one form for each letter: `Zoë` and `ZOE` are `zoe`, and a ligature is its letters."""
    if text.isascii():
        return text.lower()
    return _UNSEEN.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_STROKED)


def rare_word_overlap(question: str, texts: Sequence[str]) -> list[float]:
    """For each text: the question's words that it holds, each weighted by how few of the texts do."""
    asked, *held = map(set, index_terms([question, *texts]))
    counts = Counter(term for terms in held for term in terms & asked)
    return [sum(log(1 + len(held) / counts[term]) for term in sorted(terms & asked)) for terms in held]
