"""Compares the limit that a condition sets with the amounts that a person gives. No model sees the numbers."""

import math
import re
from datetime import date
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from zoo.tasks.rules.amounts import MONEY, Amount, amounts, dimension, factor, in_digits
from zoo.tasks.rules.clauses import parsed
from zoo.tasks.rules.english import ADVERBS, AUXILIARIES, base_form, terms
from zoo.tasks.rules.logic import State
from zoo.text.sentences import sentence_spans

Relevance = Literal["same", "other", "unsure"]

# What an amount can be an amount of. Two texts that name different ones of a kind are not about the same thing.
_QUALITIES = {
    "money": {
        "income": r"income|earn\w*|salary|wages?|mak(?:e|es|ing)|live on|bring in|take home|pension|(?:am|get) paid",
        "savings": r"sav(?:ings|ed)|bank|capital|assets|put (?:by|aside|away)",
        "rent": r"rent (?:is|of)|in rent|pay rent",
        "debt": r"debts?|owes?|arrears",
        "turnover": r"turnover|turns? over|revenue|sales",
        "price": r"costs?|costing|price[ds]?|worth|value[ds]?|spen[dt]\w*|buy|bought|purchas\w+|order\w*|paid for",
    },
    "[length]": {
        "height": r"tall\w*|high\w*|height",
        "length": r"long\w*|length",
        "width": r"wide\w*|width",
        "distance": r"away|from|distance|far\w*|commut\w+|journey",
    },
    "[time]": {
        "work": r"work\w*|job|employ\w*|service|company|firm|hired|joined",
        "residence": r"liv(?:e|ed|es|ing)|resid\w+|moved",
        "purchase": r"buy\w*|bought|purchas\w+|ordered",
    },
}
_OTHERS = terms("child partner mother father mum dad parent brother sister friend neighbour dog cat")
_ASKER = frozenset({"you"})
_PERSONS = terms("people person staff employee us guest member adult attendee participant")
_ME = re.compile(r"\b(?:i|we|you|my age|your age)\b")
_CLAUSE_BREAK = re.compile(r"[;:] |,? (?:but|while|whereas|so|and) |, ")
_WINDOW = re.compile(r"\b(?:in|during|over|within) the (?:last|past|previous)\b")
_ALL_OF_US = re.compile(r"\b(?:household|combined|joint|family|together|we|our)\b")
_NOTHING = re.compile(r"^(?:none|nothing|zero|nil)\b|\b(?:have|got|earn|owe) (?:no\b|none|nothing)|\bnot have any\b")
_BESIDE_THE_LIMIT = re.compile(
    r"\b(?:(?P<more>more|over|above|older|longer|higher)|less|fewer|under|below|younger|shorter|lower)"
    r"(?: than)?(?: that| it)?\W*$"
)
_DAYS_A_YEAR = 365.25
_LEAST_YEARLY_INCOME = 8_000
_LONGEST_CLAUSE = 400
_SLACK = 1e-9


class Figure(NamedTuple):
    """An amount with the clause that it stands in, which tells what it is an amount of."""

    amount: Amount
    clause: str


@lru_cache(maxsize=4096)
def limit_of(condition: str) -> Figure | None:
    """The range that meets a condition. None if it has no amount, or several that would each have to be checked."""
    text = in_digits(condition)
    # "($191,900 in 2024)" is an aside, and in "1,250 hours in the last 12 months" the months only say when.
    found = [item for item in amounts(condition) if text.count("(", 0, item.start) == text.count(")", 0, item.start)]
    if len(found) > 1:
        found = [item for item in found if not _WINDOW.search(text, max(0, item.start - 12), item.end)]
    ranges = [item for item in found if not item.is_exact()]
    if len(ranges or found) != 1:
        return None
    (amount,) = ranges or found
    if _is_age(amount, text):
        amount = amount._replace(unit=amount.unit or "year", is_age=True)
    if amount.is_exact():
        # To have worked for 12 months, or to be 18, is to have reached that much.
        if not amount.unit or dimension(amount.unit) in ("money", "%"):
            return None
        amount = amount._replace(high=math.inf)
    if not amount.per and dimension(amount.unit) == "money":
        # A large income with no period is a year's.
        is_yearly = "income" in _qualities(Figure(amount, text), "money") and _edge(amount) >= _LEAST_YEARLY_INCOME
        amount = amount._replace(per=_period(text) or ("year" if is_yearly else ""))
    return Figure(amount, text)


def _edge(amount: Amount) -> float:
    return amount.high if math.isfinite(amount.high) else amount.low


def _period(text: str) -> str:
    word = re.search(r"\b(annual|year|month|week)(?:ly|(?<=annual))\b", text)
    return word[1].replace("annual", "year") if word else ""


def _is_age(amount: Amount, text: str) -> bool:
    """Whether a bare number follows "I am", "your child is" or the like."""
    before = text[: amount.start]
    is_person = re.search(r"\b(?:i|you|he|she|they|we|who)\b", before) or terms(before) & _OTHERS
    follows_be = re.search(
        r"\b(?:am|are|is|be)(?: (?:only|just|now|both|not|yet|between|still|already|a|an))* $", before
    )
    return amount.is_age or bool(not amount.unit and is_person and (follows_be or "turn" in text[amount.start :][:4]))


@lru_cache(maxsize=256)
def told_clauses(told: str) -> tuple[str, ...]:
    """A person's words clause by clause, as `in_digits` writes them, each with a subject."""
    found = []
    for start, end in sentence_spans(told):
        text = in_digits(told[start:end]).rstrip(".!?")
        own = amounts(text)
        breaks = [cut for cut in _CLAUSE_BREAK.finditer(text) if not any(a.start < cut.end() < a.end for a in own)]
        earlier = None
        for first, last in zip([0, *(c.end() for c in breaks)], [*(c.start() for c in breaks), len(text)], strict=True):
            words = text[first:last]
            opening = words.partition(" ")[0]
            is_verb = opening in AUXILIARIES or opening in ADVERBS or bool(base_form(opening))
            if not is_verb and opening[:1].isalpha() and (clause := parsed(words)):
                earlier = clause
            elif earlier:
                # "My boat is insured and 12 metres long": the second clause borrows from the first.
                words = f"{earlier.subject} {words}" if is_verb else f"{earlier.subject} {earlier.verb} {words}"
            found.append(words[:_LONGEST_CLAUSE])
    return tuple(dict.fromkeys(found))


@lru_cache(maxsize=256)
def figures(told: str) -> tuple[Figure, ...]:
    """Every amount in a person's words."""
    found = ((amount, clause) for clause in told_clauses(told) for amount in amounts(clause))
    return tuple(_figure(amount, clause) for amount, clause in found if not _is_denied(amount, clause))


def _is_denied(amount: Amount, clause: str) -> bool:
    """ "I do not earn £50,000" gives no amount."""
    return bool(re.search(r"\b(?:not|never)\b", clause[max(0, amount.start - 25) : amount.start]))


def _figure(amount: Amount, clause: str) -> Figure:
    amount = amount._replace(per=amount.per or (_period(clause) if amount.unit in MONEY else ""))
    if amount.unit == "date" and "born" in clause:
        return Figure(amount._replace(is_age=True), clause)
    return Figure(amount._replace(is_age=_is_age(amount, clause)), clause)


def figures_in_reply(reply: str, limit: Figure) -> tuple[Figure, ...]:
    """As `figures`, where "none" and "more than that" are amounts too."""
    text, wanted = in_digits(reply), limit.amount
    if figures(reply) or wanted.unit == "date":
        return figures(reply)
    if _NOTHING.search(text):
        return (Figure(Amount(0, 0, wanted.unit, 0, 0), text),)
    if (beside := _BESIDE_THE_LIMIT.search(text)) and math.isinf(wanted.high - wanted.low) and "not" not in text:
        edge, step = _edge(wanted), 1e-6 * max(1, abs(_edge(wanted)))
        low, high = (edge + step, math.inf) if beside["more"] else (-math.inf, edge - step)
        return (Figure(wanted._replace(low=low, high=high, start=0, end=0), text),)
    return ()


@lru_cache(maxsize=256)
def _things_lacked(told: str) -> list[tuple[frozenset[str], str]]:
    found = ((_NOTHING.search(clause), clause) for clause in told_clauses(told))
    return [(terms(clause[match.end() :]), clause) for match, clause in found if match]


def says_none(limit: Figure, told: str) -> list[Figure]:
    """ "I have no savings" as an amount of the thing that the limit is on."""
    nothing, about = Amount(0, 0, limit.amount.unit, 0, 0), _topic(limit) | terms(limit.amount.unit)
    return [Figure(nothing, clause) for thing, clause in _things_lacked(told) if thing and thing <= about]


def compare(limit: Figure, figure: Figure) -> State | None:
    """Met or failed if all of the figure's range lies inside or outside the limit. None if they do not compare."""
    wanted = limit.amount
    if (given := _in_units_of(wanted, figure.amount)) is None:
        return None
    # Converting units rounds, and 12 months must stay a year.
    slack = _SLACK * max([1.0, *(abs(value) for value in given if math.isfinite(value))])
    low, high = given
    if high < wanted.low - slack or low > wanted.high + slack:
        return "failed"
    if not (low >= wanted.low - slack and high <= wanted.high + slack):
        return "open"
    # What one person earns may break a household's limit, but cannot show that it is kept.
    is_part = _ALL_OF_US.search(limit.clause) and re.search(r"\bi (?:earn|make)\b", figure.clause)
    return "open" if is_part and math.isfinite(wanted.high) else "met"


def _in_units_of(wanted: Amount, given: Amount) -> tuple[float, float] | None:
    low, high, unit = given.low, given.high, given.unit
    today = date.today().toordinal()
    if unit == "date" and dimension(wanted.unit) == "[time]" and not wanted.per:
        low, high, unit = today - high, today - low, "day"
        if wanted.is_age and wanted.unit == "year":
            # Age is counted in whole years.
            return float(np.floor(low / _DAYS_A_YEAR)), float(np.floor(high / _DAYS_A_YEAR))
    elif wanted.unit == "date" and dimension(unit) == "[time]":
        days = factor(unit, "day")
        return today - (high + 1) * days, today - low * days
    if unit == "pound" and wanted.unit == "£":
        unit = "£"
    unit = unit or ("year" if given.is_age else wanted.unit)
    both_people = bool(terms(unit) & _PERSONS and terms(wanted.unit) & _PERSONS)
    if not wanted.unit or both_people or terms(unit) == terms(wanted.unit) != frozenset() or unit == wanted.unit:
        scale = 1.0
    elif dimension(unit) == dimension(wanted.unit) != "money":
        scale = factor(unit, wanted.unit)
    else:
        return None
    if wanted.per and {unit, wanted.unit} == {"day", "hour"}:
        # A day of work is not 24 hours.
        return None
    if given.per and wanted.per and given.per != wanted.per:
        # An hourly rate gives no yearly sum without the hours worked.
        if {given.per, wanted.per} & {"hour", "day"}:
            return None
        scale /= factor(given.per, wanted.per)
    elif given.per and not wanted.per and dimension(unit) != "money":
        return None
    return low * scale, high * scale


@lru_cache(maxsize=4096)
def _qualities(figure: Figure, kind: str) -> set[str]:
    return {name for name, words in _QUALITIES.get(kind, {}).items() if re.search(rf"\b(?:{words})\b", figure.clause)}


@lru_cache(maxsize=4096)
def _owner(figure: Figure) -> frozenset[str]:
    """The terms for whose amount it is. None are known of "it" or "there"."""
    before = figure.clause[: figure.amount.start]
    # "A 3-year-old son" and "my 25 kg dog" name the owner after the amount.
    noun = re.match(r"(?:[ -]old)? (\w+)", figure.clause[figure.amount.end :])
    if noun and re.search(r"(?<!\bam )(?<!\bare )\b(?:an?|my|our) $", before):
        return terms(noun[1])
    clause = parsed(figure.clause)
    subject = clause.subject if clause else before
    if figure.amount.is_age and (others := terms(before) & _OTHERS):
        return others
    if others := terms(subject) & _OTHERS:
        return others
    return _ASKER if _ME.search(subject) else terms(subject) - terms("aged")


def relevance(limit: Figure, figure: Figure, is_reply: bool = False) -> Relevance:
    """Whether a figure is an amount of the thing that the limit is on. A reply is, unless it says otherwise."""
    wanted, given = limit.amount, figure.amount
    kind = dimension(wanted.unit)
    ours, theirs = _qualities(limit, kind), _qualities(figure, kind)
    owner, said_owner = _owner(limit), _owner(figure)
    owners_differ = bool(owner and said_owner and not owner & said_owner)
    if (ours and theirs and not ours & theirs) or (owners_differ and (said_owner & _OTHERS or wanted.is_age)):
        return "other"
    if is_reply:
        return (
            "other" if wanted.is_age and owner == _ASKER and figure.clause[given.end :].startswith(" ago") else "same"
        )
    if owners_differ and owner & _OTHERS:
        return "other"

    shared = bool(ours & theirs or _topic(limit) & _topic(figure))
    if wanted.is_age:
        # The date of a house or a car gives its age, but most dates in a person's life do not.
        is_dated = given.unit == "date" and not owner & (_ASKER | _OTHERS)
        if owner & said_owner and (given.is_age or is_dated or not given.unit):
            return "same"
        # Without a subject, "aged 70" is the person's own age, and "it is 12 years old" is not.
        is_own = said_owner == _ASKER or not (said_owner or re.match(r"(?:it|he|she|they)\b", figure.clause))
        return "same" if given.is_age and is_own == (owner == _ASKER) else "other"
    if (given.is_age and kind != "date") or not (given.unit or shared):
        return "other"
    if kind == "money":
        is_a_price = ours | theirs <= {"price"} and not given.per
        return "same" if ours & theirs or is_a_price or (shared and not theirs) else "other" if theirs else "unsure"
    if kind in ("[time]", "date", "%", ""):
        is_deadline = limit.clause.startswith("it is within") and " ago" in figure.clause and theirs <= {"purchase"}
        return "same" if shared or is_deadline else "unsure"
    # A weight or a count is seldom of anything else, but "I weigh 80 kg" says nothing of a bag.
    if owners_differ and "weigh" in figure.clause:
        return "other" if _ASKER in (owner, said_owner) else "unsure"
    return "same"


def _topic(figure: Figure) -> frozenset[str]:
    return terms(f"{figure.clause[: figure.amount.start]} {figure.clause[figure.amount.end :]}") - terms("old ago")


def as_if_met(limit: Figure, figure: Figure) -> str:
    """The figure's clause with the limit's own words for its amount, so that a model need only judge the rest."""
    words = limit.clause[limit.amount.start : limit.amount.end]
    return as_sentence(f"{figure.clause[: figure.amount.start]}{words}{figure.clause[figure.amount.end :]}")


def as_sentence(text: str) -> str:
    return re.sub(r"\bi\b", "I", text[:1].upper() + text[1:]).rstrip(".?!") + "."
