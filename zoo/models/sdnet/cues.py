"""What wording alone says about yes against no, which a frozen encoder never learned."""

from functools import cache

import numpy as np

from zoo.text.words import LEMMA, LOWER, word_hash

CUES = 11
_NEGATION_REACH, _MOST_MISSING = 4, 3
_NEGATIONS = "not n't n’t no never nothing nobody none neither nor without failed refused"


@cache
def _hashes() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Negations, sentence ends, and words with no content."""
    from spacy.lang.en.stop_words import STOP_WORDS

    groups = _NEGATIONS.split(), ".!?", [*STOP_WORDS, *".!?,;:'\"()-"]
    negations, ends, empty = (np.array([word_hash(word) for word in group]) for group in groups)
    return negations, ends, empty


class YesNoCues:
    """Compares a question with the sentence of one passage that shares its rarest words."""

    def __init__(self, words: np.ndarray) -> None:
        negations, ends, _ = _hashes()
        closes = np.isin(words[:, LOWER], ends)
        self.lemmas, self.negated = words[:, LEMMA], np.isin(words[:, LOWER], negations)
        self.sentence = closes.cumsum() - closes
        self.starts = np.flatnonzero(np.diff(self.sentence, prepend=-1))

    def __call__(self, question: np.ndarray, last_answer: str | None) -> list[float]:
        negations, _, empty = _hashes()
        wanted = np.unique(question[~np.isin(question[:, LOWER], empty), LEMMA])
        hits = self.lemmas[:, None] == wanted
        held = np.logical_or.reduceat(hits, self.starts)
        spread = held.sum(0)
        best = int((held / np.sqrt(spread.clip(1))).sum(1).argmax())
        inside = self.sentence == best
        gaps = np.flatnonzero(inside & hits.any(1))[:, None] - np.flatnonzero(inside & self.negated)
        denied = bool(((gaps > 0) & (gaps <= _NEGATION_REACH)).any())
        covered, missing = held[best].sum() / max(len(wanted), 1), int((spread == 0).sum())
        return [
            covered,
            missing == 0,
            min(missing, _MOST_MISSING) / _MOST_MISSING,
            len(wanted) == 0,
            denied,
            denied * covered,
            self.negated[inside].any() * covered,
            bool(np.isin(question[:, LOWER], negations).any()),
            last_answer == "yes",
            last_answer == "no",
            1.0,
        ]
