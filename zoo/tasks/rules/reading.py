"""The logic by which a rule answers one question: a tree that is met exactly when the answer is yes."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from zoo.tasks.rules.clauses import parsed
from zoo.tasks.rules.english import spelled_out, terms
from zoo.tasks.rules.logic import Node, group, negation
from zoo.tasks.rules.polarity import agree, stance
from zoo.tasks.rules.provisions import Provision, provisions
from zoo.tasks.types import Passage
from zoo.text.paragraphs import HEADING

# What any rule may be said to do, and so no sign of which rule is meant.
_ANY_RULE = (
    "eligible ineligible eligibility qualify entitled allowed allow able apply application claim receive take use make"
    " need require requirement obtain give pay available open offer exempt barred excluded disqualified refused denied"
    " accept possible want like know tell meet following criteria conditions rules help scheme program programme"
    " suitable right considered go person people anyone however otherwise instead order alternatively ok okay let"
    " prohibited banned request ask granted chance way really actually anything thanks hi hello automatically"
)
_ASKING = re.compile(
    r"[,;:.!–—-]\s+(?:so |and )?(?=(?:can|could|may|am|do|does|will|would|is|are|should|must) \w)", re.I
)
_GIVEN = re.compile(
    r",? (?:(?:even )?if|when|since|because|given that|now that|(?:even )?though|as) (?=(?:I|my|we|it)\b)"
)
_AS_A = re.compile(r"^as (an? [^,]+), |,? (?<!classed )(?<!considered )(?<!count )as (an? [^,?]+)", re.IGNORECASE)
_FOR_A_RELATIVE = re.compile(
    r"\w+ my (?:[\w-]+ )?(son|daughter|child|baby|wife|husband|partner|mother|father|mum|mom|dad)\b(?!['’]| and)", re.I
)
_OFFERS = re.compile(
    r"\b(?:can|may|eligible|qualif\w+|entitled|gets?|available|open|pays?)\b(?! (?:call|contact|find))", re.I
)
_CONTRAST = re.compile(r"(?:but|however)\b|.*\bstill\b", re.IGNORECASE)
_SPECIAL_CASE = 4
"""How many topic words of its own make an outcome narrower than the question."""


class Reading(NamedTuple):
    tree: Node | None
    limits: list[Node]
    """Caps on an amount, which hold whether or not the rest of the rule could be read."""
    is_whole: bool
    """Whether the rule seems to say nothing more that binds."""


def asked_and_told(question: str) -> tuple[str, str]:
    """Parts "I am 70, can I apply?" or "Can I apply if I am 70?" into what it asks and what it tells."""
    told = []
    if (opening := _ASKING.search(question)) and not _AS_A.match(question):
        told.append(re.sub(r"^if ", "", question[: opening.start()], flags=re.IGNORECASE))
        question = question[opening.end() :]
    if given := _GIVEN.search(question):
        told.append(question[given.end() :].rstrip("? "))
        question = question[: given.start()]
    elif role := _AS_A.search(question):
        told.append(f"I am {role[1] or role[2]}")
        question = question[: role.start()] + question[role.end() :]
    return question, " ".join(f"{text}." for text in told)


def topic(text: str) -> frozenset[str]:
    return frozenset(term for term in terms(text) - terms(_ANY_RULE) if not term[0].isdigit())


def read_rule(rule: Passage, question: str) -> Reading:
    return _read(rule.text, " ".join([*rule.headings, rule.title]), asked_and_told(question)[0])


@lru_cache(maxsize=1024)
def _read(text: str, title: str, question: str) -> Reading:
    found = _with_exceptions(provisions(text))
    caps = [item for item in found if item.role == "limit" and stance(question).kind != "duty"]
    limits = [item.conditions for item in caps if item.conditions and not stance(question).negative]
    headings = topic(" ".join([title, *(line for line in text.splitlines() if HEADING.match(line))]))
    # A sentence that names only whom it is for, "Staff can park here", has no condition to ask about.
    stated = [
        item
        for item in found
        if item.role != "limit" and item.conditions and not all(node.presumed for node in item.conditions.conditions())
    ]
    chosen = _about([item for item in stated if not _is_what_is_asked(item, question)], topic(question), headings)
    is_whole = len(chosen) == len(stated) and not any(item.role == "unread" for item in found)
    # Where more of the rule is unread, a provision on some special case is no answer to the general question.
    if not is_whole and all(len(topic(item.outcome) - topic(question) - headings) >= _SPECIAL_CASE for item in chosen):
        chosen = []
    tree = _merged(chosen, question) if chosen else None
    # A rule that never says "you" is as much about the asker's son.
    relative = _FOR_A_RELATIVE.match(question)
    if tree and relative and not re.search(r"\byour?\b", text, re.IGNORECASE):
        tree = _about_a_relative(tree, f"your {relative[1].lower()}")
    return Reading(tree, limits, is_whole)


def _about_a_relative(node: Node, subject: str) -> Node:
    clause = parsed(node.text) if node.kind == "condition" else None
    if clause and clause.subject == "you":
        clause = clause.about(subject)
        return replace(node, text=clause.statement(), question=clause.question())
    return replace(node, parts=tuple(_about_a_relative(part, subject) for part in node.parts))


def _is_what_is_asked(item: Provision, question: str) -> bool:
    """ "You must have a licence" is no condition of "Do I need a licence?", but the answer to it."""
    return item.role == "needed" and stance(question).kind == "duty" and stance(item.outcome).kind != "duty"


def _with_exceptions(found: tuple[Provision, ...]) -> list[Provision]:
    """Folds "This does not apply if...", and a bar's "But you can still...", into the provision before."""
    kept: list[Provision] = []
    last = None
    for item in found:
        if last is not None and item.conditions and item.role in ("exception", "enough"):
            before = kept[last]
            lifts_bar = stance(before.outcome).negative and not stance(item.outcome).negative
            if item.role == "exception" or (lifts_bar and _CONTRAST.match(item.outcome)):
                if before.role == "needed":
                    conditions = group("any", [before.conditions, item.conditions])
                else:
                    conditions = group("all", [before.conditions, negation(item.conditions, "unless")])
                kept[last] = before._replace(conditions=conditions)
                continue
        if item.role in ("enough", "needed"):
            last = len(kept)
        kept.append(item)
    return kept


def _about(stated: list[Provision], asked: frozenset[str], headings: frozenset[str]) -> list[Provision]:
    """The provisions whose outcome is the one asked about. One section may offer a permit and also a discount."""
    if not stated:
        return []

    def fit(item: Provision) -> tuple[int, bool]:
        own = topic(item.outcome)
        return len((own or headings) & asked), own <= asked | headings

    main = max(stated, key=fit)
    offers = [item for item in stated if _OFFERS.search(item.outcome) and not stance(item.outcome).negative]
    if not topic(main.outcome) and main not in offers and offers:
        # "You are not eligible if..." names nothing, so it is about what the rule offers, in whatever words.
        main = max(offers, key=fit)
        if fit(main) == (0, False) and len(offers) > 1:
            return []
    elif fit(main) == (0, False) and len(stated) > 1:
        return []
    known = topic(main.outcome) | asked | headings
    chosen: list[Provision] = []
    follows_another = False
    for item in stated:
        own = topic(item.outcome)
        # To drop a requirement or a bar could give a false yes, so those stay unless they name something else.
        binds = item.role == "needed" or not agree(stance(item.outcome), stance(main.outcome))
        if own:
            points_back = bool(re.search(r"\b(?:it|one|this|them)\b", item.outcome))
            is_same = own <= known and (binds or points_back or fit(item)[0] >= fit(main)[0] or own >= asked - headings)
            is_close = len(own - known) <= 1 or fit(item)[0] >= max(1, fit(main)[0] - 1)
            follows_another = not (is_same or (binds and is_close))
        if item is main or not follows_another or (binds and not own):
            chosen.append(item)
    return chosen


def _merged(chosen: list[Provision], question: str) -> Node | None:
    """One way in is enough, every requirement is needed, and no bar may hold."""
    asked, first = stance(question), stance(chosen[0].outcome)
    # The tree is built for the rule's own outcome, or for what it denies, and turned over last if need be.
    is_denial = first.negative and first.kind != "duty"
    frame = first._replace(negative=False) if is_denial else first

    def points_with_frame(item: Provision) -> bool:
        return agree(stance(item.outcome), frame) or (item.role == "needed" and not item.outcome)

    along = [item for item in chosen if points_with_frame(item)]
    against = [item for item in chosen if not points_with_frame(item)]
    ways = group("any", (item.conditions for item in along if item.role == "enough"))
    needs = [item.conditions for item in along if item.role == "needed"]
    bars = [negation(item.conditions, f"{item.outcome} if") for item in against]
    tree = group("all", [ways, *needs, *bars])
    return tree if agree(frame, asked) else negation(tree, f"{spelled_out(chosen[0].outcome)} if" if along else "")
