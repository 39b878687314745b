"""Tidies the edges of an answer that was cut from a text at its tokens' edges."""

import re

_CLOSING = {")": "(", "]": "[", "”": "“"}
_LEADING = re.compile(r"((?<!\S)-\$?|[$#])(?=\d\Z)")
_TRAILING = re.compile(r"(?<=\d) ?%|(?<=\w)(\+\+?|#)(?!\w)")
_INITIALS = re.compile(r"(\b[^\W\d]\.){2,}$")


def trimmed_quote(text: str, start: int, end: int, sentence_end: int) -> tuple[int, int]:
    """Without spaces, and without the sentence's punctuation: `%.` and `).` are single tokens."""
    while start < end and text[start].isspace():
        start += 1
    while end - start > 1:
        quote, last = text[start:end], text[end - 1]
        is_full_stop = last == "." and end >= sentence_end and not _INITIALS.search(quote)
        is_unopened = last in _CLOSING and quote.count(last) > quote.count(_CLOSING[last])
        if not (last.isspace() or last in ",;:" or is_full_stop or is_unopened):
            break
        end -= 1
    return start, end


def with_signs(text: str, start: int, end: int) -> tuple[int, int]:
    """With the signs that answer F1 ignores, so that no label has them: as in `$20`, `-4`, `5%`, `C++` and `f(x)`."""
    if sign := _LEADING.search(text, max(0, start - 2), start + 1):
        start = sign.start()
    if sign := _TRAILING.match(text, end):
        end = sign.end()
    quote = text[start:end]
    while (closing := text[end : end + 1]) in _CLOSING and quote.count(_CLOSING[closing]) > quote.count(closing):
        quote, end = quote + closing, end + 1
    return start, end
