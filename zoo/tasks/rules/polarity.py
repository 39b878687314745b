"""Whether two outcomes point the same way: "you are exempt" answers no to "Do I have to pay?"."""

import re
from typing import Literal, NamedTuple

from zoo.tasks.rules.english import spelled_out

_NEGATIVE = re.compile(
    r"\b(?:not|never|no(?![- ](?:\w+ than|claims|fault))|nobody|ineligible|unable|excluded|exclusions?|barred|banned"
    r"|disqualifi\w+|prohibited|forbidden|refused?|denied|rejected|prevented|illegal|lose|ruled out"
    r"|turned (?:down|away)"
    r"|too (?:old|young|late|heavy|big|long)|non-?refundable|void)\b"
)
_RELIEF = re.compile(
    r"\b(?:exempt\w*|waive\w*|free|without|avoid|(?<=\bi )skip|(?<=can )skip|excused|optional|let off)\b"
)
_DUTY = re.compile(
    r"\b(?:must|ha(?:ve|s) to|needs?|needed|necessary|requires?|required|liable|charged?|owe|obliged|compulsory"
    r"|mandatory|payable|fined"
    r"|(?:i|you|we|will|not) pay(?! you| for (?:your|my))|fee)\b"
)
_ASIDE = re.compile(r"\(.*?\)|(?: [-–—] |;| even | whether | because | (?:that|which) (?:is|are|do|does) not ).*")


class Stance(NamedTuple):
    negative: bool
    kind: Literal["duty", "relief", "benefit"]


def stance(text: str) -> Stance:
    words = _ASIDE.sub("", spelled_out(text).lower())
    # "Can't I apply?" asks what "Can I apply?" does.
    words = re.sub(r"^(\w+) not (?=i\b|we\b|my\b)", r"\1 ", words)
    # In "you need a free permit", "free" is only part of a name.
    words = re.sub(r"(\b(?:needs?|must have) an?) free\b", r"\1", words)
    negative = len(_NEGATIVE.findall(words)) % 2 == 1
    return Stance(negative, "relief" if _RELIEF.search(words) else "duty" if _DUTY.search(words) else "benefit")


def agree(one: Stance, other: Stance) -> bool:
    """Relief is the opposite of a duty. Beside anything else it is one more benefit."""
    return (one.negative == other.negative) != ({one.kind, other.kind} == {"duty", "relief"})
