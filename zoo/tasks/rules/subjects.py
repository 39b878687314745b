"""Conditions that a rule states as a noun phrase: "students under 25", "anyone who rents", "bags over 23 kg"."""

import re
from collections.abc import Sequence
from dataclasses import replace

from zoo.tasks.rules.conditions import ConditionReader
from zoo.tasks.rules.english import ASKER, PEOPLE, is_plural, one_of, singular
from zoo.tasks.rules.logic import Node, Span, group
from zoo.tasks.rules.outline import Line

_OPENING = re.compile(
    r"\s*(?:(?:only|all|any|every|most|an?|the|eligible|qualifying|both|neither|either|however,|but|and|also,?"
    r"|in addition,|additionally,|otherwise,?|alternatively,?)\s+)*",
    re.I,
)
_ADVERBIAL = re.compile(r"\s*(?:per|under|in|by|as|for|from|at|with|on|according|generally)\b.*, ", re.IGNORECASE)
_MODIFIER = re.compile(
    r",?\s+(?:(?P<relative>who|that|which|whose)\b|(?P<having>with(?:out)?)\b|(?P<aim>(?<=s )(?:to|for|of))\b"
    r"|(?=(?:aged?|over|under|between|above"
    r"|below|older|younger|(?:more|less|longer|heavier|larger|taller|shorter) than|up to|in|on|from|at|born|enrolled"
    r"|employed|registered|bought|purchased|made|built|hired|booked|returned|submitted"
    r"|(?:liv|work|earn|receiv|claim|study|attend|weigh|cost|travell?|stay|car|hold|gett)ing)\s))",
    re.IGNORECASE,
)
_ANYONE = re.compile(r"(?:people|persons?|any(?:one|body)|every(?:one|body)|someone|those|individuals?|you|they)", re.I)
# Whoever asks about a rule for these is taken to be one.
_READERS = re.compile(
    rf"(?:{ASKER}|(?:team |staff )?member|staff|resident|visitor|passenger|guest|household|client|player"
    rf"|swimmer|climber|runner|rider|driver|buyer|travell?er|donor|entrant|adult)s?",
    re.I,
)
_BETWEEN_SORTS = re.compile(r"(?:,? (?:and|n?or|as can|as well as)|,) (?P<again>(?:to|for) )?")
_LONGEST_NOUN = 6


def _split(text: str, span: Span) -> tuple[Span, re.Match[str] | None]:
    """The noun with the words before it, and where the words after it begin."""
    adverbial = _ADVERBIAL.match(text, *span)
    opening = _OPENING.match(text, adverbial.end() if adverbial else span[0], span[1])
    assert opening
    modifier = _MODIFIER.search(text, opening.end(), span[1])
    return (opening.end(), modifier.start() if modifier else span[1]), modifier


def names_the_asker(text: str, span: Span) -> bool:
    """Whether a noun phrase is about people in general, of whom the person asking may be one."""
    (start, end), modifier = _split(text, span)
    noun = _BETWEEN_SORTS.split(text[start:end].strip(" ,.:;"))[0]
    is_who = bool(modifier and modifier["relative"] == "who")
    return not text[start:end].lower().startswith("your ") and bool(
        _ANYONE.fullmatch(noun) or PEOPLE.search(noun) or is_who
    )


def described(reader: ConditionReader, span: Span, items: Sequence[Line] = (), bare: bool = False) -> Node | None:
    """What someone or something must be to fit the phrase. With `bare`, an unqualified "employees" is asked too."""
    text, (start, end) = reader.text, span
    if items and re.fullmatch(r"\W*|.*\b(?:following|these)\b.*", text[start:end], re.IGNORECASE | re.DOTALL):
        ways = [_one_sort(reader, item.span, item.items, bare=True) for item in items]
        return group("any", ways) if all(ways) else None
    spans = _sorts(text, span)
    ways = [_one_sort(reader, own, items if own[1] == end else (), bare or len(spans) > 1) for own in spans]
    return group("any", ways) if all(ways) else None


def _sorts(text: str, span: Span) -> list[Span]:
    """Cuts "students, veterans and people over 60" into its three sorts of people."""
    adverbial = _ADVERBIAL.match(text, *span)
    start, end = adverbial.end() if adverbial else span[0], span[1]
    spans = []
    for cut in _BETWEEN_SORTS.finditer(text, start, end):
        (_, noun_end), _ = _split(text, (cut.end(), end))
        noun = _BETWEEN_SORTS.split(text[cut.end() : noun_end].strip(" ,.:;"))[0]
        is_person = _ANYONE.fullmatch(noun) or (PEOPLE.search(noun) and is_plural(noun.split()[-1].lower()))
        # In "people who employ staff or contractors" the last noun is not a new sort.
        is_object = " who " in text[start : cut.start()] and not (cut["again"] or _ANYONE.fullmatch(noun))
        if is_person and len(noun.split()) <= 3 and not is_object and names_the_asker(text, (start, cut.start())):
            spans.append((start, cut.start()))
            start = cut.end()
    return [*spans, (start, end)]


def _one_sort(reader: ConditionReader, span: Span, items: Sequence[Line], bare: bool) -> Node | None:
    text = reader.text
    noun_span, modifier = _split(text, span)
    noun = " ".join(text[slice(*noun_span)].strip(" ,.:").split())
    if not noun or len(noun.split()) > _LONGEST_NOUN or "," in noun:
        return None
    if names_the_asker(text, span):
        subject, reader = "you", replace(reader, they_is_you=True)
        is_qualified = bool(modifier and not modifier["aim"])
        # "Children under 5" needs only the age.
        is_implied = _ANYONE.fullmatch(noun) or (is_qualified and noun.lower() in ("children", "child", "adults"))
        # "The child may be eligible" is about someone already named.
        is_named = not modifier and text[max(0, noun_span[0] - 4) : noun_span[0]].lower() == "the "
        kind = None if is_implied or is_named else _kind_of_person(noun, noun_span, is_asked=bare and not is_qualified)
    elif modifier and (items or modifier["relative"] or re.search(r"\d", text[modifier.start() : span[1]])):
        subject, kind = the_one(noun.split()[-1]), None
    else:
        return None
    if modifier is None or modifier["aim"]:
        return kind

    word = (modifier["relative"] or modifier["having"] or "").lower()
    have, be = ("have", "are") if subject == "you" else ("has", "is")
    stems = {
        "": f"{subject} {be}",
        "whose": "your" if subject == "you" else f"{subject}'s",
        "with": f"{subject} {have}",
        "without": f"{subject} must not have",
    }
    reader = replace(reader, agrees_with=subject)
    return group("all", [kind, reader.read((modifier.end(), span[1]), stems.get(word, subject), items)])


def the_one(noun: str) -> str:
    """ "Bags" as "the bag"."""
    *before, head = noun.lower().split()
    return "it" if head in ("anything", "everything") else " ".join(["the", *before, singular(head)])


def _kind_of_person(noun: str, span: Span, is_asked: bool) -> Node:
    # A capital that only opens the sentence is dropped, and a name's is kept.
    words = noun.lower() if noun[1:] == noun[1:].lower() else noun
    words = f"one of {words}" if words.startswith("their ") else one_of(words)
    is_presumed = not is_asked and bool(_READERS.fullmatch(noun))
    return Node("condition", f"you are {words}", question=f"Are you {words}?", span=span, presumed=is_presumed)


def subject_of_a_duty(text: str, span: Span) -> tuple[str, bool]:
    """Who or what must do something, as a question would name it, and whether the rule means only some of them."""
    if opening := re.compile(r"(?:this|that|which) means(?: that)? ", re.IGNORECASE).match(text, *span):
        span = opening.end(), span[1]
    (start, end), modifier = _split(text, span)
    is_narrowed = bool(modifier and (modifier["relative"] == "who" or re.search(r"\d", text[end : span[1]])))
    if names_the_asker(text, span):
        return "you", is_narrowed
    words = " ".join(text[start : span[1]].split())
    if is_narrowed:
        return the_one(text[start:end].split()[-1]), True
    if not words or re.match(r"(?:your|it|this|that|there|we)\b", words, re.IGNORECASE):
        return words, False
    return the_one(words) if not modifier else f"the {words[0].lower()}{words[1:]}", False
