"""One turn under one rule: reads its logic, judges its conditions, and finds the decision or the next question."""

import math
from dataclasses import dataclass, field

from zoo.tasks.rules.judging import Findings, Judge, Verdict, broken_caps, from_replies, from_scenario, told_in
from zoo.tasks.rules.limits import limit_of
from zoo.tasks.rules.logic import OPPOSITE, Node, State, combined, evaluate, group, still_matter, without_presumed
from zoo.tasks.rules.reading import asked_and_told, read_rule
from zoo.tasks.rules.records import MAX_HISTORY, Condition, Decision, Logic, RuleTurn
from zoo.tasks.types import Passage

_DECISIONS: dict[State, Decision] = {"met": "yes", "failed": "no", "open": "inquire"}
_SURE = 0.9
_LONGEST_PLAIN_CONDITION = 13


@dataclass
class Case:
    """A rule's logic with all that is known of its conditions."""

    tree: Node
    findings: Findings = field(default_factory=Findings)
    is_clear: bool = True
    """False where the rule may mean something else, so that a trained model's opinion is worth more."""
    can_ask: bool = True

    def decision(self) -> Decision:
        return _DECISIONS[evaluate(self.tree, self.findings.states())]

    def unknown(self) -> list[Node]:
        """The open conditions that could still change the decision."""
        return list({node.text: node for node in still_matter(self.tree, self.findings.states())}.values())

    def to_ask(self) -> Node | None:
        unasked = (node for node in self.unknown() if node.text not in self.findings.asked)
        return next(unasked, None) if self.can_ask else None

    def chance(self) -> float:
        """That every judgement by the model is right."""
        return math.prod(verdict.chance for verdict in self.findings.verdicts.values() if verdict.state != "open")

    def logic(self) -> Logic:
        states, waiting = self.findings.states(), self.to_ask()

        def shown(node: Node, matters: bool) -> Logic:
            nonlocal waiting
            if node.kind == "condition":
                # A rule may state a condition twice, and only one place is marked.
                is_asked = matters and waiting is not None and waiting.text == node.text
                waiting = None if is_asked else waiting
                return Logic(kind="condition", state=states.get(node.text, "open"), text=node.text, asked=is_asked)
            matters = matters and evaluate(node, states) == "open"
            parts = [shown(part, matters) for part in node.parts]
            state = combined(node.kind, [part.state for part in parts])
            return Logic(kind=node.kind, state=state, text=node.text, parts=parts)

        return shown(self.tree, True)

    def conditions(self, rule: Passage) -> list[Condition]:
        """The rule's own words for each condition, and whether those words are true."""
        states, by_span = self.findings.states(), dict[tuple[int, int], list[Node]]()
        for node in self.tree.conditions():
            by_span.setdefault(node.span, []).append(node)
        found = []
        for span, nodes in sorted(by_span.items()):
            state = combined("any", [states.get(node.text, "open") for node in nodes])
            found.append(Condition(**dict(rule.evidence(*span)), state=OPPOSITE[state] if nodes[0].denied else state))
        return found


def build_case(rule: Passage, turn: RuleTurn, judge: Judge) -> Case | None:
    """None if no logic can be read in the rule for this question."""
    reading = read_rule(rule, turn.question)
    question, aside = asked_and_told(turn.question)
    told = " ".join(filter(None, [turn.scenario.strip(), aside, *told_in(turn.history)]))
    caps = broken_caps(reading.limits, told, question)
    if (tree := group("all", [reading.tree, *caps])) is None:
        return None

    findings = from_replies(tree.conditions(), turn.history, judge)
    findings.verdicts |= {cap.text: Verdict("failed") for cap in caps}
    pending = {node.text: node for node in tree.conditions() if findings.is_open(node)}
    findings.verdicts |= from_scenario(list(pending.values()), told, question, judge)
    if (tree := without_presumed(tree, findings.states())) is None:
        return None

    # Questions in other words come from someone with a reading of their own, which may not be this one.
    is_doubtful = bool(findings.reworded) or not reading.is_whole or any(map(_is_tangled, tree.conditions()))
    return Case(tree, findings, is_clear=bool(caps) or not is_doubtful, can_ask=len(turn.history) < MAX_HISTORY)


def _is_tangled(condition: Node) -> bool:
    """Whether a condition probably has logic of its own that was not read."""
    return condition.guessed or len(condition.text.split()) > _LONGEST_PLAIN_CONDITION


def overrules(case: Case, decision: Decision, chance: float) -> bool:
    """Whether the logic stands against the decision of a trained model that gives it this chance."""
    own, findings = case.decision(), case.findings
    if case.is_clear or own == decision != "inquire":
        return True
    if not findings.reworded:
        # A model that is sure may know better, but it may not take over a dialogue that the logic has begun.
        is_begun = bool(findings.asked) and own == "inquire"
        # Nor may it say yes past a requirement or an amount.
        binds = own == "no" or any(node.kind in ("all", "not") or limit_of(node.text) for node in case.tree.walk())
        asks_plainly = decision == own and not any(map(_is_tangled, case.unknown()[:1]))
        return chance < _SURE or is_begun or asks_plainly or (decision == "yes" and binds)
    # Someone else's questions suit the trained model, so the logic only guards against its yes.
    if decision != "yes" or any(node.guessed for node in case.tree.walk()):
        return False
    return own == "no" or not findings.strays
