"""Follow-up questions as people read them. The decoder writes in lower case."""

import re
from collections.abc import Sequence

from zoo.tasks.types import Exchange
from zoo.text.terms import search_terms

_WORD = re.compile(r"\w+")
_FILLERS = {"do", "doe", "did", "you", "your", "have", "has", "were", "been", "ani", "i", "my", "can", "re"}


def recased(question: str, sources: Sequence[str]) -> str:
    """Restores the capitals of words that the rule or the dialogue writes only with them."""
    plain: set[str] = set()
    capitalised: dict[str, str] = {}
    for source in sources:
        for match in _WORD.finditer(source):
            word = match[0]
            if word.islower():
                plain.add(word)
            elif len(word) > 1 and (
                word.isupper() or re.search(r"[a-z,] $", source[max(0, match.start() - 2) : match.start()])
            ):
                capitalised[word.lower()] = word
    text = _WORD.sub(lambda match: match[0] if match[0] in plain else capitalised.get(match[0], match[0]), question)
    return text[:1].upper() + text[1:]


def repeats(question: str, history: Sequence[Exchange]) -> bool:
    """Whether an earlier question had the same content words."""
    if not history:
        return False
    new, *earlier = (set(terms) - _FILLERS for terms in search_terms([question, *(turn.question for turn in history)]))
    return new in earlier
