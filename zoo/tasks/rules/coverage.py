"""Whether a rule is about what was asked at all."""

from zoo.tasks.rules.english import terms
from zoo.tasks.rules.judging import Claim, Judge
from zoo.tasks.rules.reading import asked_and_told, topic
from zoo.tasks.types import Passage
from zoo.text.paragraphs import HEADING

COVERED = 0.5
"""The least coverage at which a question is answered."""
_BEYOND_DOUBT = 0.7
_MOST_HEADINGS = 3
_KINDS_OF_BENEFIT = (
    "grant permit licence pass loan discount allowance benefit payment voucher card fund support credit leave fee"
    " charge stipend subsidy rebate relief certificate money free new"
)


def coverage(question: str, rule: Passage, judge: Judge) -> float:
    """The share of the question's topic that the rule mentions, where the model does not know better.

    Words alone would take "hire a boat" for van hire, and miss that "get my money back" is a refund.
    """
    question = asked_and_told(question)[0]
    # A fishing permit is not a parking permit.
    asked = topic(question) - terms(_KINDS_OF_BENEFIT) or topic(question)
    known = terms(" ".join([*rule.headings, rule.title, rule.text]))
    share = len(asked & known) / len(asked) if asked else 1.0
    if share >= _BEYOND_DOUBT:
        return share
    claims = [Claim(f'I asked: "{question.rstrip(" ?")}?"', f"I asked about {name}") for name in _names(rule)]
    states = {verdict.state for verdict in judge(claims)}
    return max(share, _BEYOND_DOUBT) if "met" in states else share / 2 if states == {"failed"} else share


def _names(rule: Passage) -> list[str]:
    """The nearest headings that have a topic. "Eligibility" has none."""
    own = [line[mark.end() :] for line in rule.text.splitlines()[:_MOST_HEADINGS] if (mark := HEADING.match(line))]
    names = dict.fromkeys(name.strip().lower()[:200] for name in (*rule.headings, rule.title, *own) if topic(name))
    return list(names)[-_MOST_HEADINGS:]
