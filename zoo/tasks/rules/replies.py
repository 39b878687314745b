"""What a person means by the way a reply opens, before anything in it is judged."""

import re
from typing import Literal

from zoo.tasks.rules.english import spelled_out, terms

Gist = Literal["yes", "no", "unsure"]

_FILLER = r"(?:(?:well|um+|er+|hmm+|oh|ah|ok|okay|sorry|honestly|actually|sadly|unfortunately|luckily)\W+)*"
_UNSURE = re.compile(
    r"\b(?:not (?:\w+ )?(?:sure|certain)|unsure|uncertain|(?:do|did|would|can|could) ?(?:not"
    r"|nt) (?:\w+ )?(?:know|remember"
    r"|recall|say|tell)|dunno|idk|no (?:idea|clue)|not a clue|not the \w+ idea|who knows|hard to say|rather not"
    r"|prefer not"
    r"|(?:have|need) to (?:check|ask|look|find out)|forg[eo]t(?! to)|it depends|complicated|long story"
    r"|your business|yes and no)\b"
    r"|^(?:maybe|perhaps|possibly|probably|pass|skip|unknown|depends|n/a|i (?:might|may)(?: be| have| do)?|\?+)\W*$"
)
_AUXILIARY = r"(?:am|are|is|was|were|do|does|did|have|has|had|can|will|would)"
_SUBJECT = r"(?:i|we|it|he|she|they|there|that)"
# A short answer must end at its verb: "I do" is a yes, and "I do odd jobs" is not.
_STOP = r"(?=\s*(?:$|[,.;:!–—-]|but\b|and\b))"
_NO = re.compile(
    rf"{_FILLER}(?:(?:no|noe|n|false|never|none|neither|negative|incorrect|wrong|not (?:yet|really|at all|any ?more|me"
    rf"|now|quite|currently)|no longer|no way|(?:i am )?afraid not|(?:of course|certainly|definitely"
    rf"|absolutely) not|not"
    rf"|i do not think so|{_SUBJECT} {_AUXILIARY} ?(?:not|nt)(?: yet| any ?more)?|{_SUBJECT} never (?:have|did"
    rf"|was)){_STOP}"
    r"|(?:nope|nah|no(?= (?:i|we|it|he|she|they|my|not|thanks|sorry)\b))\b)"
)
_YES = re.compile(
    rf"{_FILLER}(?:(?:y|true|correct|right|sure|indeed|of course|certainly|definitely|absolutely|affirmative|always"
    r"|once|twice|often|regularly|daily|sometimes|every \w+|all the time|(?:many|several|a few|three|four) times"
    rf"|that is (?:right|correct|true|me|so)|(?:i am )?afraid so|i (?:think|believe) so"
    rf"|{_SUBJECT} (?:certainly |sure |definitely )?{_AUXILIARY}(?: indeed)?){_STOP}|(?:yes|yeah|yep|yup|aye|yea)\b)"
)
_WANTS_EXPLAINING = re.compile(
    rf"{_FILLER}(?:(?:what|huh|eh|pardon|sorry|why|how so|come again|meaning|such as|like what|for example|help)\W*$"
    r"|.*\b(?:what (?:\w+ ){1,8}?means?|meant by|what (?:counts|qualifies) as|(?:do|did) ?(?:not"
    r"|nt) (?:understand|follow|get it)"
    r"|explain|clarify|rephrase|repeat|define|say (?:that|it) again|be more specific|i am confused)\b"
    r"|why (?:not\W*$|is that|(?:do|are|does|would) (?:you|that|it|this)\b)|how (?:do|can|would) i (?:know|tell"
    r"|check|find)"
    r"|(?:does|do|would|will) .*\b(?:count|matter)\b|what (?:is|was) (?:that|this|the question)\W*$|(?:do )?you mean\b)"
)


def gist(reply: str) -> Gist | None:
    """None if the reply must be judged by what it says."""
    text = spelled_out(reply).lower()
    opening = "no" if _NO.match(text) else "yes" if _YES.match(text) else None
    if not opening and (closing := re.search(r"(?:,| so) (yes|no)\W*$", text)):
        opening = closing[1]
    if text.startswith("yes and no") or not text or (not opening and _UNSURE.search(text)):
        return "unsure"
    return "no" if opening == "no" else "yes" if opening else None


def said_besides(reply: str) -> str:
    """What a reply says after its yes or no."""
    text = spelled_out(reply)
    opening = _NO.match(text.lower()) or _YES.match(text.lower())
    return re.sub(r"^\W*(?:but |and )?", "", text[opening.end() :]) if opening else text


def wants_explaining(message: str, question: str) -> bool:
    """Whether a message asks about `question`, and so is neither a reply to it nor a new question."""
    text = spelled_out(message).lower()
    asks_for_a_word = re.match(r"what (?:is|are)\b", text) and terms(text) <= terms(question)
    return bool(_WANTS_EXPLAINING.match(text) or asks_for_a_word)
