"""Sentence boundaries as character offsets, by rules that take time in proportion to the text."""

import re
from itertools import pairwise

from zoo.text.paragraphs import BULLET, HEADING, trimmed

# Layout that ends a sentence with no full stop: a blank line, a heading's end, and the line before a bullet.
_LAYOUT_BREAK = re.compile(
    rf"\n[^\S\n]*\n|^{HEADING.pattern}.*|\n(?=[ \t]*(?:{BULLET.pattern}|{HEADING.pattern}))", re.MULTILINE
)
_LONE_CR = re.compile(r"\r(?!\n)")
# Closing quotes, and notes such as [1] or ², belong to the sentence that they follow.
_SENTENCE_END = re.compile(
    r"""
    (?P<stop>[.!?‼⁇⁈⁉؟۔।॥።。！？]++)
    (?P<closers>["'”’»)\]」』）*_]*+)
    (?:[ ]?\[\^?\d[\d, –-]{0,20}\] | \[[a-z ]{1,20}\] | [⁰¹²³⁴-⁹]++)*+
    """,
    re.VERBOSE,
)
_UNSPACED_STOPS = "。！？"
_NEXT_WORD = re.compile(r"""\s*+["'“‘«(\[$£€]*+(\w{0,20}\.?)""")
_GLUED = re.compile(r"""["“]?([A-Z][a-z]{0,10})(?:['’][a-z]{1,2})?,? """)
_PROSE = re.compile(r"\w,? [a-z]{2,} ?$")
_LAST_WORD = re.compile(r"[\w.]*$")
_LONGEST_WORD = 20
# A letter or two between full stops: U.S., a.m., Ph.D.
_DOTTED = re.compile(r"(?:[A-Za-z]{1,2}\.)+[A-Za-z]{1,2}")
# What numbers a step or a clause: "1", "2.3", "b", "iv", "Step 4".
_NUMBERING = re.compile(
    r"\s*(?:#+ )?(?:(?:article|chapter|clause|fig\.|figure|part|rule|section|step|table) )?"
    r"(?:\d{1,3}(?:\.\d{1,3})*|[a-z]|[ivx]{1,5})",
    re.IGNORECASE,
)


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_BEFORE_A_NAME = word_set(
    "Adm Brig Capt Cmdr Col Cpl Dr Fr Ft Gen Gov Hon Lt Maj Messrs Mme Mr Mrs Ms Mt Mx Pres Prof Pvt Rep Rev Sen Sgt"
)
_NEVER_LAST = word_set("approx cf e.g eg esp excl i.e ie incl v viz vs")
_BEFORE_A_NUMBER = word_set(
    "apr art aug b c ca ch chap d dec eq eqs est ext feb fig figs jan jul jun mar max min no nos nov oct op p para pop"
    " pp pt ref refs reg rs s sec sect sep sept tab tel ver vol vols"
)
_BEFORE_A_SMALL_LETTER = word_set("cm esq est ext fig gal kg km max mg min ml mm pp ref sec tbsp tel tsp vol")
_MAY_BE_LAST = word_set(
    "al appt assn asst ave avg blvd bros cir co corp dept ed eds etc ft gov govt hr hrs inc jr lb lbs lit llc ltd mins"
    " misc mo oz rd resp sp spp sq sr st ste univ wk yr yrs"
    " ala ariz calif colo conn fla ga kan ky mich minn mont neb nev okla ore tenn va wis"
)
# After an abbreviation, a capital is usually a name's. These words show that a sentence starts.
_OPENERS = word_set(
    "A According After All Also Although An Any As At Because Before Both But By Do During Each For From He Her Here"
    " His How However I If In It Its Many Most My On Once Our Please See She Since Some That The Their Then There"
    " These They This Those To Under We What When Where Which While Who Why With You Your"
)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """The sentences, which together hold every character but the white space between them."""
    text = _LONE_CR.sub("\n", text)
    cuts = [0]
    for limit in [*(match.end() for match in _LAYOUT_BREAK.finditer(text)), len(text)]:
        for stop in _SENTENCE_END.finditer(text, cuts[-1], limit):
            if _ends_sentence(text, cuts[-1], stop):
                cuts.append(stop.end())
        cuts.append(limit)
    spans = (trimmed(text, start, end) for start, end in pairwise(cuts))
    return [(start, end) for start, end in spans if start < end]


def _ends_sentence(text: str, start: int, stop: re.Match[str]) -> bool:
    """Whether `stop` ends the sentence that began at `start`."""
    if stop["stop"][-1] in _UNSPACED_STOPS:
        return True
    if not text[stop.end() : stop.end() + 1].isspace():
        # Scraped text loses the space, as in "income.It was". In "System.Console" no sentence ends.
        glued = _GLUED.match(text, stop.end())
        return bool(
            glued and glued[1] in _OPENERS and _PROSE.search(text[max(start, stop.start() - 40) : stop.start()])
        )
    following = _NEXT_WORD.match(text, stop.end())
    next_word = following[1] if following else ""
    if stop["closers"] and next_word[:1].islower():
        return False  # "Why?" she asked.
    if stop["closers"].startswith(('"', "”")):
        return True
    if stop["stop"].endswith(".."):
        return next_word in _OPENERS
    if stop["stop"] != ".":
        return True
    before = text[max(start, stop.start() - _LONGEST_WORD) : stop.start()]
    is_only_a_number = stop.start() - start <= _LONGEST_WORD and _NUMBERING.fullmatch(before)
    if is_only_a_number or before.endswith(": 1"):
        return False
    last = _LAST_WORD.search(before)
    return not _is_abbreviation(last[0] if last else "", next_word)


def _is_abbreviation(word: str, next_word: str) -> bool:
    """Whether the full stop between two words only shortens the first."""
    if word in _BEFORE_A_NAME or word.lower() in _NEVER_LAST:
        return True
    if word.lower() in _BEFORE_A_NUMBER and any(character.isdigit() for character in next_word):
        return True
    if word.lower() in _BEFORE_A_SMALL_LETTER and next_word[:1].islower():
        return True
    is_initial = len(word) == 1 and word.isupper()
    if is_initial or word.lower() in _MAY_BE_LAST or _DOTTED.fullmatch(word):
        return next_word not in _OPENERS
    return False
