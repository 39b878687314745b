"""Finds the amounts in a text, each as a range with a unit: "under £20k a year", "six weeks", "after 1990".

text2num reads numbers that are spelled out, Pint knows the units and converts them, and dateutil reads dates.
"""

import calendar
import math
import re
from datetime import date, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from zoo.tasks.rules.english import ADVERBS, AUXILIARIES, DETERMINERS, PREPOSITIONS, PRONOUNS, singular, spelled_out
from zoo.text.sentences import word_set

MONEY = ("£", "$", "€")
# Pint also knows bags, points and hands as units, which in a rule they seldom are.
_MEASURES = word_set(
    "second minute hour day week fortnight month year millimeter centimeter meter kilometer inch foot yard mile gram"
    " kilogram ounce pound stone metric_ton ton milliliter liter gallon pint acre hectare watt kilowatt mile_per_hour"
    " kilometer_per_hour megabyte gigabyte"
)
_SPELLINGS = (
    {"kilo": "kg", "yr": "year", "wk": "week", "mo": "month", "mth": "month", "min": "minute", "st": "stone"}
    | {"night": "day", "annum": "year", "annually": "year", "yearly": "year", "annual": "year", "pa": "year"}
    | {"monthly": "month", "pcm": "month", "weekly": "week", "daily": "day", "hourly": "hour", "gb": "GB", "mb": "MB"}
    | {"quid": "£", "gbp": "£", "dollar": "$", "buck": "$", "usd": "$", "euro": "€", "eur": "€", "percent": "%"}
    | {"kw": "kW"}
)
_SCALES = {"k": 1e3, "thousand": 1e3, "grand": 1e3, "m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}
_NO_UNIT = AUXILIARIES | PREPOSITIONS | DETERMINERS | PRONOUNS | ADVERBS
_NO_UNIT |= word_set("and or but so if old next last this today yet myself ago exactly soon actually please when left")
_NO_UNIT |= word_set("about around nearly almost")

_MONTH = rf"(?:{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in calendar.month_name[1:]).lower()})"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DATE = rf"(?:{_DAY} (?:of )?{_MONTH},? |{_MONTH} {_DAY},? |{_MONTH} (?:of )?)(?:19|20)\d\d|\d{{4}}-\d\d-\d\d"
_AMOUNT = re.compile(
    rf"(?<![\w/.:])(?<![a-z]-)(?:(?P<date>{_DATE})|(?P<sign>[£$€]) ?(?=\d)|(?=\d))"
    r"(?(date)|(?P<number>\d{1,3}(?:,\d{3}){1,4}(?:\.\d{1,6})?|\d{1,12}(?:\.\d{1,6})?)(?!\d|st\b(?! \d)|nd\b"
    r"|rd\b|th\b|[x:/]\d)"
    r"(?:(?P<scale>k|bn| thousand| grand| million| billion|(?(sign)m|(?!)))\b)?)"
)
_WORD_AFTER = re.compile(
    r"(?P<more>\+| or (?:more|fewer|less))?[ -]?"
    r"(?:(?:full|whole|calendar|working|business|work|consecutive|continuous|qualifying|unpaid|paid|full-time) )*"
    r"(?P<square>square |sq\.? ?)?(?P<word>%|per ?cent\b|[a-z]+\b)"
)
_PER = re.compile(r"(?: [a-z]+){0,2}?(?: (?:a|an|per|each|every) |/| (?=\w+ly\b|pa\b|pcm\b))(?P<word>[a-z]+)\b")
_MORE = r"more|greater|higher|older|longer|larger|bigger|heavier|taller|wider|later|further|farther|dearer|faster"
_LESS = r"less|fewer|lower|younger|shorter|smaller|lighter|earlier|cheaper|narrower|closer"
_BEFORE = {
    ">=": r"at least|minimum(?: \w+){0,2}|on or after|(?:equal to|at) or (?:\w+ than|over|above)|reached|turned",
    "<=": r"at most|up to(?: and including)?|maximum(?: \w+){0,2}|within|on or before|in the (?:last|past|previous)"
    r"|capped at|limit(?:ed)? (?:to|of|is)|by(?= (?:\d+ )?[a-z]+ \d)|until",
    ">": rf"(?:{_MORE}) than|(?<!turn )(?<!turns )over|above|exceed(?:s|ing)?|in excess of|after|beyond",
    "<": rf"(?:{_LESS}) than|under|below|before|prior to",
    "nearly": r"nearly|almost|just under|(?:will be|turn|turning)",
    "about": r"about|around|roughly|approximately|approx\.?|maybe|~",
}
_COMPARISON_BEFORE = re.compile(
    r"(?<!\w)(?P<denied>(?:no|not)(?: \w+)? )?(?:"
    + "|".join(f"(?P<g{i}>{pattern})" for i, pattern in enumerate(_BEFORE.values()))
    + r")(?: the age of| age| of| a| the (?:last|past|first))? ?$"
)
_COMPARISON_AFTER = re.compile(
    rf"(?: old| of age| long| tall)?(?:(?P<up>\+| (?:or|and) (?:{_MORE}|over|above|up|after)\b(?! than"
    rf"| [£$€]?\d)| minimum)"
    rf"|(?P<down> (?:or|and) (?:{_LESS}|under|below|before)\b(?! than| [£$€]?\d)| maximum| at most)"
    r"|(?P<soon> (?:next \w+|tomorrow|soon|in (?:\d+|a few) \w+)\b))"
)
_DENIED = {">": "<=", ">=": "<", "<": ">=", "<=": ">"}
_AGE_BEFORE = re.compile(r"(?:\b(?:aged?|age (?:of|is)|older than|younger than|turn\w*)(?: \w+){0,2}) $")
_LABEL = re.compile(
    r"\b(?:level|form|grade|tier|band|class|section|step|zone|type|category|stage|chapter|route|no\.) $"
)
_JOINS_A_RANGE = re.compile(r" (?:to|and|or|through) | ?[-–] ?")
# The "one" of "a new one" and the "second" of "second home" are no numbers. "2 million" is read with its currency.
_NO_NUMBER = re.compile(
    r"(\bone(?= (?:of|in|on|at|to|from|for|with|before|last|already|yet|that|which|if|is|was)\b)"
    r"|(?<=\w )(?<!just )(?<!only )one\b(?![ -]\w)|\bno one\b|\b(?:first|second|third)\b|(?<=\d )[mb]illion)"
)
_DECADES = ["twenties", "thirties", "forties", "fifties", "sixties", "seventies", "eighties", "nineties"]
_DECADE_OF_LIFE = re.compile(rf"\bin (?:my|his|her|our) (?:(?:early|mid|late)[ -])?({'|'.join(_DECADES)}|[2-9]0s)\b")
_HAIR = 1e-7
_ROUGHLY = 0.05


class Amount(NamedTuple):
    low: float
    high: float
    unit: str
    """Pint's name for it, a currency sign, "%", "date" (in days), the thing counted, or "" for a bare number."""
    start: int
    end: int
    """Where it stands in `in_digits(text)`, with the words that compare."""
    per: str = ""
    is_age: bool = False

    def is_exact(self) -> bool:
        return self.low == self.high


@lru_cache(maxsize=1)
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


@lru_cache(maxsize=4096)
def _measure(word: str) -> str:
    """The unit that a word names, or ""."""
    word = _SPELLINGS.get(word) or _SPELLINGS.get(word.removesuffix("s"), word)
    if word in (*MONEY, "%"):
        return word
    names = ("".join(name[:2]) for name in _registry().parse_unit_name(word))
    return next((name for name in names if name in _MEASURES), "")


@lru_cache(maxsize=256)
def dimension(unit: str) -> str:
    """What a unit measures: "money", "[time]", "[length]"... Things that are counted are each their own."""
    if unit in MONEY:
        return "money"
    return str(_registry().get_dimensionality(unit)) if unit.removesuffix("**2") in _MEASURES else unit


def factor(unit: str, into: str) -> float:
    """How many of `into` one `unit` is. They must measure the same thing."""
    return 1.0 if unit == into else float(_registry().convert(1.0, unit, into))


@lru_cache(maxsize=4096)
def in_digits(text: str) -> str:
    """Lower case, with "two and a half years" as "2.5 years" and "a month ago" as "1 month ago"."""
    from text_to_num import alpha2digit

    text = spelled_out(text).lower()
    pieces = _NO_NUMBER.split(text)
    text = "".join(piece if i % 2 else alpha2digit(piece, "en", threshold=0) for i, piece in enumerate(pieces))
    time = r"(?=(?:hour|day|week|fortnight|month|year|mile)\b)"
    text = re.sub(rf"\bhalf an? {time}", "0.5 ", text)
    text = re.sub(r"\ba couple of\b", "2", text)
    text = re.sub(r"\ba dozen\b", "12", text)
    text = re.sub(r"\ba decade\b", "10 years", text)
    text = re.sub(r"(?<=\d) of us\b", " people", text)
    text = re.sub(r"(?<=\d) ?y/?o\b", " years old", text)
    text = _DECADE_OF_LIFE.sub(_as_ages, text)
    text = re.sub(r"\ba (?=100)", "", text)
    text = re.sub(r"\byesterday\b", "1 day ago", text)
    text = re.sub(r"(?<!the )\blast (week|month|year)\b", r"about 1 \1 ago", text)
    text = re.sub(r"\bthe (last|past|previous) (?=(?:week|month|year)\b)", r"the \1 1 ", text)
    # "A month" is one month, except after an amount, where it means "each month".
    text = re.sub(rf"\ban? {time}", lambda match: match[0] if _is_a_rate(match) else "1 ", text)
    return re.sub(r"(\d+)( [a-z]+)? and a half", r"\1.5\2", text)


def _as_ages(decade: re.Match[str]) -> str:
    first = 10 * (int(decade[1][0]) if decade[1][0].isdigit() else _DECADES.index(decade[1]) + 2)
    return f"{first} to {first + 9} years old"


def _is_a_rate(article: re.Match[str]) -> bool:
    before = article.string[max(0, article.start() - 40) : article.start()]
    return bool(
        re.search(r"(?:\d\S*|once|twice|times)(?: (?!and\b|for\b|than\b|least\b|in\b)\w+){0,3}(?<!,) $", before)
    )


@lru_cache(maxsize=4096)
def amounts(text: str) -> tuple[Amount, ...]:
    text = in_digits(text)
    found: list[Amount] = []
    for match in _AMOUNT.finditer(text):
        if (amount := _plain(text, match)) is None:
            continue
        if found and (joined := _joined(text, found[-1], amount)):
            found[-1] = joined
        else:
            found.append(amount)
    return tuple(_compared(text, amount) for amount in found)


def _plain(text: str, match: re.Match[str]) -> Amount | None:
    """One number with its unit, before any "under" or "or more" is applied."""
    start, end = match.span()
    before = text[max(0, start - 40) : start]
    if match["date"]:
        return _date(match["date"], start, end)
    if _LABEL.search(before):
        return None
    value = float(match["number"].replace(",", "")) * _SCALES.get((match["scale"] or "").strip(), 1)
    unit, high = match["sign"] or "", value
    after = None if unit else _WORD_AFTER.match(text, end)
    if after and after["word"] not in _NO_UNIT:
        word = after["word"].replace(" ", "")
        unit, end = _measure(word) or singular(word), after.end()
        unit += "**2" if after["square"] and dimension(unit) == "[length]" else ""
        if after["more"]:
            value, high = (-math.inf, value) if after["more"].endswith(("fewer", "less")) else (value, math.inf)
    is_year = re.fullmatch(r"(?:19|20)\d\d", match[0]) and not _measure(unit)
    if is_year and re.search(r"^$|\b(?:in|since|before|after|from|until|by|between|and|of|to|than|an?) $", before):
        return _date(match[0], *match.span())
    per = ""
    if (rate := _PER.match(text, end)) and dimension(_measure(rate["word"])) == "[time]":
        per, end = _measure(rate["word"]), rate.end()
    is_age = bool(_AGE_BEFORE.search(before) or re.match(r"[ -]olds?\b| of age", text[end : end + 8]))
    return Amount(value, high, unit, start, end, per, is_age and dimension(unit) in ("", "[time]"))


def _date(words: str, start: int, end: int) -> Amount | None:
    """A year or a month is the range of its days."""
    from dateutil import parser

    try:
        first = parser.parse(words, default=datetime(2000, 1, 1)).date()
        last = parser.parse(words, default=datetime(2000, 12, 31)).date()
    except ValueError:
        return None
    return Amount(date.toordinal(first), date.toordinal(last), "date", start, end)


def _joined(text: str, left: Amount, right: Amount) -> Amount | None:
    """Two numbers that are one amount: "5 feet 4 inches", or "between 16 and 25"."""
    gap = text[left.end : right.start]
    lower = right.unit or {"foot": "inch", "stone": "pound"}.get(left.unit, "")
    is_measure = left.unit in _MEASURES and dimension(left.unit) == dimension(lower)
    if is_measure and gap in (" ", " and ") and left.is_exact() and factor(lower, left.unit) < 1:
        total = left.low + right.low * factor(lower, left.unit)
        return left._replace(low=total, high=total, end=right.end, is_age=right.is_age)
    is_between = text[: left.start].endswith(("between ", "between the ages of "))
    is_range = _JOINS_A_RANGE.fullmatch(gap) and (gap != " and " or is_between) and left.low < right.low
    if is_range and (left.unit == right.unit or not (left.unit and right.unit)):
        return right._replace(
            low=left.low, start=left.start, unit=left.unit or right.unit, is_age=left.is_age or right.is_age
        )
    return None


def _compared(text: str, amount: Amount) -> Amount:
    """Widens an amount by the words around it."""
    low, high, start, end = amount.low, amount.high, amount.start, amount.end
    sign = ""
    before = _COMPARISON_BEFORE.search(text, max(0, start - 50), start)
    if before:
        sign = next(name for i, name in enumerate(_BEFORE) if before[f"g{i}"] is not None)
        sign, start = _DENIED.get(sign, sign) if before["denied"] else sign, before.start()
    if before and before[0].strip() == "after" and amount.unit != "date":
        # "After 2 days" tells when, and not "more than 2 days".
        sign, start = "", amount.start
    if after := _COMPARISON_AFTER.match(text, end):
        sign, end = (
            ">=" if after["up"] else "<=" if after["down"] else "nearly" if not amount.unit else sign,
            after.end(),
        )
    if not sign and re.search(r"\bnot (?:yet |even |quite )?$", text[max(0, start - 12) : start]):
        sign = "<"
    # "Over 65" leaves 65 out, and "after 1990" leaves out all of that year.
    step = 1 if amount.unit == "date" else _HAIR * max(1, abs(high) if math.isfinite(high) else abs(low))
    slack = 0 if amount.unit == "date" else _ROUGHLY
    low, high = {
        ">": (high + step, math.inf),
        ">=": (low, math.inf),
        "<": (-math.inf, low - step),
        "<=": (-math.inf, high),
        "nearly": (min(low - 1, low * (1 - slack)) if not amount.unit else low * (1 - slack), low - step),
        "about": (low * (1 - slack), high * (1 + slack)),
    }.get(sign, (low, high))
    return amount._replace(low=low, high=high, start=start, end=end)
