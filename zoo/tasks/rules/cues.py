"""The words by which a sentence shows that it states a rule, and where its parts begin."""

import re


def _any_of(words: str) -> str:
    """A pattern for any of the words. An underscore stands for a space."""
    return f"(?:{'|'.join(word.replace('_', ' ') for word in words.split())})"


def _cue(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.IGNORECASE)


_OPENS_A_CLAUSE = _any_of("you your they it the a an all any both one at_least either each")
_ONLY_AN_ASIDE = _any_of("so applicable needed necessary possible required not")
IF = _cue(
    rf"(?<!even )(?<!\bas )(?<!\bsee )(?<!check )(?<!\bout )(?<!know )(?<!\()\b(?P<only>only )?"
    rf"(?:if(?! any\W*[,)]| {_ONLY_AN_ASIDE}\b)"
    r"|provid(?:ed|ing)(?: that|(?= you| the| it| they))"
    r"|(?:as|so) long as|on (?:the )?condition that|in the event that"
    rf"|(?P<weak>when(?:ever)?|where|once|while)(?= {_OPENS_A_CLAUSE}\b|:))\b"
)
"""Opens a condition. A `weak` word may only tell the time or the place."""

_ANOTHER_CONDITION = _any_of(
    r"and or but which who your?_(?:are|have|live)\b(?!_\w*(?:eligible|entitled|exempt|allowed|to|not)\b)"
)
_OUTCOME_VERB = _any_of(
    r"[\w'’]+n['’]t \w+['’](?:ll|re) can cannot may might must will could should shall is are do does qualif\w+ get"
    " need have pay"
)
THEN = _cue(
    rf"(?:,\s+(?:then\s+)?|\s+then\s+)(?!{_ANOTHER_CONDITION}\b)(?=(?:[\w'’-]+\s+){{0,5}}?{_OUTCOME_VERB}\b)",
    r"\s+(?=(?:you|we|they)(?:['’]ll| (?:can|cannot|may|might|will|must|could|qualify))\b)",
)
"""Ends the condition of a sentence that opens with one."""

NEW_CLAUSE = _cue(r"(?:;|,? but|, however,?)\s+(?=(?:you|they|we|it)\W+(?:\w+\W+){0,2}?(?:can|may|will|must|not|t)\b)")
"""Opens a second outcome in the same sentence."""

_A_THING = _any_of(r"an?\b your proof at_least \d all the_following one both either")
MUST = _cue(
    r"(?:\s+|(?=['’]ll))(?:(?:will |['’]ll )?(?:also |usually |normally |first )?"
    r"(?:must|(?:needs?|have|has|(?:are|is) required) to|shall|should(?= be| have))(?P<no>n['’]t)?"
    rf"|(?P<having>(?:will |['’]ll )?(?:also )?needs?)(?=:| {_A_THING}))\b"
)
REQUIRES = _cue(r"(?<!that)(?<!which)(?<!not) requires (?:(?P<that>that )|(?P<to>you to )|(?=an? |at least |proof ))")

PURPOSE = _cue(r"\s*(?:(?:in order )?to|for|before)\s")
_AIMS = _any_of(
    r"qualify be\b get apply claim receive use join enter vote rent hire borrow buy book take register open adopt drive"
    " ride attend access stand serve donate become have hold obtain participate enrol compete play swim work sit park"
    " keep"
)
LATER_PURPOSE = _cue(
    rf"(?<!able)(?<!ible)(?<!tled)(?<! up)(?<!ted)\s+(?:in order to|to (?={_AIMS})|before (?=you can))"
)
"""The "to vote" of "you must be 18 to vote", but not the "to swim" of "you must be able to swim"."""

_STATES = _any_of(
    "be have hold live own meet satisfy earn work weigh measure cost exceed reside possess receive get owe belong"
    " contain attend pass fit rent do"
)
STATE = _cue(rf"\s*(?:(?:not|also|both|either|already|still|currently|normally)\s+)*(?::|$|{_STATES}\b)")
"""After "must": what someone is or has, and not a thing to do."""

_STEPS = _any_of(
    r"apply enroll? submit fill send contact call e-?mail sign_up follow log tell notify renew visit"
    r" complete_(?:an?|the|this)_(?:\w+_)?(?:form|application) be_(?:submitted|sent|renewed|displayed|reported)"
)
PROCEDURE = _cue(rf"\s*(?:also |then )?{_STEPS}\b\D*$")
"""After "must": a step to take once you qualify, which is no condition unless it has a deadline."""

_STANDINGS = _any_of(
    "eligible ineligible entitled allowed permitted exempt excluded accepted covered barred banned prohibited"
    " disqualified refused welcome charged free admitted refunded required able"
)
_GETS = _any_of("qualify qualifies gets? receives? pays? needs? requires? (?:travels?|go|goes|rides?|enters?)(?=_free)")
PREDICATE = _cue(
    r"(?<!who)(?<!that)(?<!\band)(?<!\bor)(?<!which)\s+"
    rf"(?:(?:are|is)(?:n['’]t)?(?: \w+){{0,2}}? {_STANDINGS}"
    r"|can(?:not|['’]t)?|may|will|won['’]t|must"
    rf"|(?:do(?:es)?(?: not|n['’]t) )?(?:also )?{_GETS})\b"
)
"""Ends a subject that may hold conditions: "people who rent | are eligible"."""

_OFFERED = _any_of("open available offered given paid awarded granted provided issued limited restricted reserved")
OPEN_TO = _cue(
    rf"(?:\b|(?<=[\"”]))(?:{_OFFERED}(?: only)? (?:to|for)"
    r"| means|(?:is|are)(?: only| not)? for|appl(?:y|ies)(?: only)? to"
    r"|(?P<things>(?:required|needed|payable|charged|free)(?: only)? (?:for|on))"
    r"|(?:can|may)(?: \w+)? be \w+(?: only)? by"
    r"|we (?:\w+ ){0,3}?(?:accept|admit|consider|fund|\w+ to))(?:\s|(?=:))"
)
"""Comes before whom, or what, an outcome is for: "it is open to | people who rent"."""

EXCEPT_FOR = _cue(r",?\s+(?:except(?: for)?|other than|apart from|excluding|but not)\s(?!as\b)")
UNDOES = _cue(r"(?:\w+, |but )?(?:this|that|the|these)(?: \w+)? (?:do(?:es)?|will) not apply\b")
REQUIREMENTS = _cue(
    r"\b(?:requirements|criteria|conditions|prerequisites|who (?:can|is|qualif)|exclusions|exemptions|exceptions)",
    r"^(?:in)?eligib\w+(?: \w+)?\W*$",
    r"\bfollowing\b.*\b(?:eligible|qualify|exempt|excluded)",
    r"^to (?:qualify|be eligible)",
)
"""A heading or a lead-in that is no rule itself, but says that a list of conditions follows."""

PURPOSES = _cue(r"\s+for(?: any(?: one)? of| one of)?(?: (?:the following|these)(?: \w+)?)?\s*:\s*$")
"""Ends the lead-in to a list of what something may be had or used for."""

CAP = _cue(
    r"\b(?:up to|maximum|(?:no|not) more than|at most|(?:not|cannot) exceed|capped at|limit(?:ed)? (?:to|of|is))\b"
)
DEADLINE = _cue(r"\bwithin [\w-]+ (?:\w+ )?(?:hour|day|week|month|year)s?\b[^,.;:]*")
SOUNDS_BINDING = _cue(r"\b(?:unless|only|except|must|required|ineligible|not (?:be )?eligible|excluded)\b")
