"""Joins a PDF's lines, mending the words that were broken at their ends."""

import re
from collections.abc import Sequence
from itertools import pairwise

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_BROKEN = re.compile(r"([^\W\d_]+(?:-[^\W\d_]+)*)[-\u2010\u00ad]$")
_COMPOUND_OPENERS = frozenset({"full", "half", "high", "long", "low", "non", "one", "self", "short", "third", "well"})
_ENOUGH_HYPHENS, _ENOUGH_WORDS = 3, 800
# LiteParse gives a dash as a hyphen.
_AFTER_A_DASH = frozenset({"but", "for", "from", "if", "that", "the", "they", "this", "which", "who", "with", "you"})
_SUFFIXES = frozenset({"able", "age", "ed", "er", "est", "ful", "hood", "ing", "less", "ly", "ment", "ness", "ship"})


class Joiner:
    """The document's own spelling elsewhere tells a hyphen that breaks a word from one that is part of it."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._known: set[str] = set()
        is_after_break = False
        for line in lines:
            words = _WORD.findall(line.lower())
            is_broken = line.endswith(("-", "\u2010", "\u00ad"))
            self._known.update(words[is_after_break : len(words) - is_broken])
            is_after_break = is_broken
        # Most word processors break no words, so in their documents a hyphen at a line's end is the author's.
        halves = [(_BROKEN.search(line[-40:]), _WORD.match(following)) for line, following in pairwise(lines)]
        are_known = [(left[1] + right[0]).lower() in self._known for left, right in halves if left and right]
        self._breaks_words = len(are_known) < _ENOUGH_HYPHENS or any(are_known) or len(self._known) < _ENOUGH_WORDS

    def join(self, lines: Sequence[str]) -> str:
        pieces = [self._ending(line, following) for line, following in pairwise(lines)]
        return "".join([*pieces, lines[-1]])

    def _ending(self, line: str, following: str) -> str:
        """The line, ready for the next to be put after it."""
        last, first = line.rpartition(" ")[2][-200:], following.partition(" ")[0]
        if ("://" in last or "www." in last) and last[-1] in "./-_#=?" and re.search(r"\w[./]\w|^[a-z]\S*[/)]", first):
            return line
        broken, rest = _BROKEN.search(last), _WORD.match(first)
        if broken and first in ("and", "or"):
            return f"{line} "  # pre- and post-war
        if broken and rest and self._is_one_word(broken[1], rest[0]):
            return line[:-1]
        return line if len(last) > 1 and last[-1] in "-\u2010" and last[-2].isalnum() else f"{line} "

    def _is_one_word(self, left: str, right: str) -> bool:
        if right[0].isupper() and not left.isupper():
            return False
        left, right = left.lower(), right.lower()
        if f"{left}-{right}" in self._known:
            return False
        if left + right in self._known or right in _SUFFIXES:
            return True
        if right in _AFTER_A_DASH:
            return False
        left, right = left.rpartition("-")[2], right.partition("-")[0]
        are_words = left in self._known and right in self._known and min(len(left), len(right)) > 2
        return self._breaks_words and not are_words and left not in _COMPOUND_OPENERS
