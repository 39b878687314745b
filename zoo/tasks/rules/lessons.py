"""What a labelled turn teaches the judge of single conditions."""

from zoo.tasks.rules.amounts import amounts
from zoo.tasks.rules.clauses import as_statement
from zoo.tasks.rules.judging import Claim, claim_of, reply_claim
from zoo.tasks.rules.logic import State
from zoo.tasks.rules.records import RuleTurn, yes_or_no
from zoo.tasks.rules.replies import gist

_STATES: dict[str | None, State] = {"yes": "met", "no": "failed", None: "open"}


def lessons(turn: RuleTurn) -> list[tuple[Claim, State]]:
    """`evidence` says what the person's words come to, and a follow-up question is about what they leave open."""
    truths = {item.question: _STATES[yes_or_no(item.answer)] for item in turn.evidence}
    asked = {item.question for item in turn.history}
    found = [
        (reply_claim(item), truths[item.question])
        for item in turn.history
        if item.question in truths and gist(item.answer) is None
    ]
    if turn.answer and turn.answer.endswith("?"):
        truths[turn.answer] = "open"
    for question, state in truths.items():
        if turn.scenario.strip() and question not in asked:
            found.append((claim_of(turn.scenario, as_statement(question)), state))
    # Amounts are compared in code.
    return [(claim, state) for claim, state in found if not amounts(claim.statement)]
