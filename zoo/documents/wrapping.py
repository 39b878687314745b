"""What a line end means inside a paragraph of text or Markdown."""

from typing import Literal

from zoo.documents.outline import FIELD, ITEM, ends_sentence, is_unfinished, reads_like_title

LineEnd = Literal["wrap", "kept", "sentence", "title", "item"]

_USUAL_WIDTHS = range(55, 121)


def line_end(line: str, following: str, is_first: bool, in_list: bool) -> LineEnd:
    """`is_first` says that `line` opens its paragraph."""
    if ITEM.match(following):
        # A wrapped line can start with "65. " or "- " by chance.
        by_chance = is_unfinished(line) and not in_list and following[0] not in "•‣◦"
        return "wrap" if by_chance else "item"
    if FIELD.match(line) and FIELD.match(following):
        return "sentence"
    if ends_sentence(line):
        return "kept"
    opening = following.lstrip("*_[\"'“‘(")[:1]
    if is_unfinished(line) or not opening.isupper():
        return "wrap"
    # A line that was wrapped is about as long as the next one.
    if is_first and not in_list and reads_like_title(line) and len(line) < len(following) / 2:
        return "title"
    return "wrap" if len(line) in _USUAL_WIDTHS else "kept"
