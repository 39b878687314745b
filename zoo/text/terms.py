"""Text as the stemmed content words that a search matches."""

from collections.abc import Sequence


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
