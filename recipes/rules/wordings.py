"""Ways to write a rule, each with the logic that it has by construction."""

from typing import Any, NamedTuple

Formula = int | tuple[Any, ...]
"""A condition's number, or "all", "any" or "not" followed by its parts."""


class Wording(NamedTuple):
    template: str
    """{it} is what the rule offers, and {0}, {1}... are its conditions."""
    logic: Formula
    is_plain: bool = True
    """False for a wording that the parser need not read, which is there to teach the decoder."""


BOTH, EITHER = ("all", 0, 1), ("any", 0, 1)
ALL_THREE, ANY_OF_THREE = ("all", 0, 1, 2), ("any", 0, 1, 2)
UNLESS = ("all", 0, ("not", 1))

WORDINGS = [
    Wording("You can get {it} if {0}.", 0),
    Wording("If {0}, you qualify for {it}.", 0),
    Wording("You can get {it} if {0} and {1}.", BOTH),
    Wording("You are entitled to {it} provided that {0} and {1}.", BOTH),
    Wording("If {0} and {1}, you can apply for {it}.", BOTH),
    Wording("You may claim {it} only if {0} and {1}.", BOTH),
    Wording("You cannot get {it} unless {0} and {1}.", BOTH),
    Wording("You qualify for {it} if both of these apply:\n\n- {0}\n- {1}", BOTH),
    Wording("You can get {it} if {0} or {1}.", EITHER),
    Wording("You are eligible for {it} if {0}. You can also get it if {1}.", EITHER),
    Wording("You qualify for {it} if either:\n\n* {0}\n* {1}", EITHER),
    Wording("You can have {it} as long as {0}, {1} and {2}.", ALL_THREE),
    Wording("You can get {it} if all of the following apply:\n\n* {0}\n* {1}\n* {2}", ALL_THREE),
    Wording("You are eligible for {it} if:\n\n1. {0};\n2. {1}; and\n3. {2}.", ALL_THREE),
    Wording("To get {it}, you must meet all of these conditions:\n\n- {0}\n- {1}\n- {2}\n- {3}", ("all", 0, 1, 2, 3)),
    Wording("You may apply for {it} if {0}, {1}, or {2}.", ANY_OF_THREE),
    Wording("You can get {it} if at least one of these is true:\n\n* {0}\n* {1}\n* {2}", ANY_OF_THREE),
    Wording("You can get {it} if:\n\n* {0}, or\n* {1}, or\n* {2}", ANY_OF_THREE),
    Wording("You can get {it} if {0}, unless {1}.", UNLESS),
    Wording("You qualify for {it} if {0}, except where {1}.", UNLESS),
    Wording("You can get {it} if {0}. You are not eligible if {1}.", UNLESS),
    Wording("You can claim {it} if {0}. This does not apply if {1}.", UNLESS),
    Wording("You can get {it} unless {0}.", ("not", 0)),
    Wording("You cannot get {it} if {0} or {1}.", ("not", EITHER)),
    Wording("You will not get {it} if any of these apply:\n\n- {0}\n- {1}\n- {2}", ("not", ANY_OF_THREE)),
    Wording("You can get {it} if none of the following apply:\n\n* {0}\n* {1}", ("not", EITHER)),
    Wording("You can't get {it} if {0}, unless {1}.", ("not", UNLESS)),
    Wording("You can't get {it} if {0}. However, you can still get it if {1}.", ("not", UNLESS)),
    Wording("You can get {it} if {0} and {1}, or if {2}.", ("any", BOTH, 2)),
    Wording("You can get {it} if {0} and either {1} or {2}.", ("all", 0, ("any", 1, 2))),
    Wording("You get {it} if {0} and one of the following applies:\n\n* {1}\n* {2}", ("all", 0, ("any", 1, 2))),
    Wording("You can get {it} if {0} or {1}, but not if {2}.", ("all", EITHER, ("not", 2))),
    Wording("You can get {it} if {0} and {1}, unless {2} or {3}.", ("all", 0, 1, ("not", ("any", 2, 3)))),
    Wording(
        "You qualify for {it} when all of these are true:\n\n1. {0}\n2. Any of these:\n   - {1}\n   - {2}\n3. {3}",
        ("all", 0, ("any", 1, 2), 3),
    ),
    Wording(
        "You can get {it} if you meet at least two of these:\n\n- {0}\n- {1}\n- {2}",
        ("any", BOTH, ("all", 0, 2), ("all", 1, 2)),
    ),
    Wording("Two things decide who gets {it}. The first is that {0}, and the second that {1}.", BOTH, False),
    Wording("There are two routes to {it}. One is that {0}. The other is that {1}.", EITHER, False),
    Wording("Before awarding {it}, we check that {0}, that {1} and that {2}.", ALL_THREE, False),
    Wording("Should it turn out that {0}, we have to refuse {it}. Everyone else gets it.", ("not", 0), False),
    Wording("It is enough for {it} that {0}, save where {1}.", UNLESS, False),
]

ASKING = ["Can I get {it}?", "Am I eligible for {it}?", "Do I qualify for {it}?", "Could I apply for {it}?"]
ASKING_THE_OPPOSITE = ["Am I ineligible for {it}?", "Am I excluded from {it}?", "Will I be refused {it}?"]
ASIDES = [
    "Decisions usually take a few weeks.",
    "The scheme is reviewed every spring.",
    "Our office can help with the form.",
    "There is more detail in the leaflet.",
]
SMALL_TALK = ["I read about this in the paper.", "A friend told me to ask.", "The weather has been awful lately."]
PLAIN_REPLIES = {
    "met": ["Yes", "Yes", "Yes", "yeah", "That's right"],
    "failed": ["No", "No", "No", "nope", "I'm afraid not"],
    "open": ["I don't know", "Not sure", "No idea"],
}
