"""A turn of a dialogue about rules, and its answer with the state of each condition."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self, get_args

import numpy as np
from pydantic import BaseModel, Field

from zoo.tasks.base import Task, TaskRecord
from zoo.tasks.quotes import holds
from zoo.tasks.rules.chat import next_turn
from zoo.tasks.rules.logic import Kind, State
from zoo.tasks.types import Answer, Collection, Evidence, Exchange, Passage, Query, Question
from zoo.text.paragraphs import HEADING

MAX_HISTORY = 50
MAX_SCENARIO_CHARACTERS = 5_000
MAX_RULE_CHARACTERS = 20_000
MAX_INLINE_RULES = 500
IRRELEVANT = "Irrelevant"
"""ShARC's answer to a question that the rules do not cover."""

Scenario = Annotated[str, Field(max_length=MAX_SCENARIO_CHARACTERS)]
RuleText = Annotated[str, Field(max_length=MAX_RULE_CHARACTERS)]
Decision = Literal["yes", "no", "inquire"]
DECISIONS: tuple[Decision, ...] = get_args(Decision)

_UNRELATED_RULES = 8
_GROUPS = {"all": "all of:", "any": "any of:", "not": "not:"}
_SPELLINGS = dict.fromkeys(("yes", "y", "yeah", "yep", "true"), "yes") | dict.fromkeys(
    ("no", "noe", "n", "nope", "false"), "no"
)


def yes_or_no(text: str) -> str | None:
    return _SPELLINGS.get(text.strip().rstrip(".!").lower())


class RuleTurn(TaskRecord):
    question: Question = ""
    """Scoring needs none; a model does."""
    scenario: Scenario = ""
    history: list[Exchange] = Field(default=[], max_length=MAX_HISTORY)
    rules: list[Passage] = Field(default=[], max_length=MAX_INLINE_RULES)
    """Rules that come with the turn. When there are none, they are looked up in the collection."""
    live: bool = False
    """Whether a person is waiting to reply, who must not be asked anything twice."""
    answer: str | None = None
    evidence: list[Exchange] = []
    """What the scenario implies. It labels conditions and never reaches a model's input."""
    gold_rule: str | None = None
    seen: bool | None = None
    shortlist: dict[str, float] = {}
    """The ids and scores of the rules that a search of the user's documents found. If any, no others are looked at."""
    retrieved: dict[str, float] = {}
    """The ids of the candidate rules with their scores, which the retrieval step fills in."""

    @classmethod
    def from_query(cls, query: Query, passages: Sequence[Passage]) -> Self:
        quoted = [i for i, passage in enumerate(passages) if holds(passage, query.support)]
        return cls(
            id=query.id,
            question=query.question,
            scenario=query.scenario,
            history=list(query.history),
            rules=list(passages),
            answer=None if query.answers is None else next(iter(query.answers), IRRELEVANT),
            live=query.live,
            gold_rule=str(quoted[0]) if quoted else "0" if len(passages) == 1 else None,
        )

    def questions(self) -> list[str]:
        turns = (f"({turn.question} {turn.answer})" for turn in self.history)
        return [" ".join([self.scenario, self.question, *turns]).strip()]

    def references(self) -> list[list[str]]:
        return [[self.answer or ""]]

    def missing_label(self) -> str | None:
        return "answer" if self.answer is None else None

    def queries(self) -> Iterator[tuple[Query, list[Passage]]]:
        answers = None if self.answer is None else [self.answer]
        yield Query(self.id, self.question, self.history, self.scenario, answers), self.rules

    def identity(self) -> str:
        # OR-ShARC's splits repeat some dialogues under new ids, and its scores count them. A number, though, is only a
        # record's place in its file, and a turn that brings its rules is told apart by them.
        own_id = "" if self.rules or self.id.isdigit() else self.id
        history = (text for turn in self.history for text in (turn.question, turn.answer.lower()))
        texts = [own_id, self.question, self.scenario, *history, *sorted(rule.text for rule in self.rules)]
        return "\n".join(" ".join(text.split()) for text in texts)

    def format1_identity(self) -> str:
        return "\n".join([self.id, self.question, self.scenario, *(turn.question for turn in self.history)])

    def needs_collection(self) -> bool:
        return not self.rules

    def check(self, collection: Collection, training: bool) -> None:
        if "question" not in self.model_fields_set:
            raise ValueError("field 'question': missing")
        if not (self.rules or collection):
            raise ValueError("field 'snippet': missing, and there are no rules to look up; give --data.rules")
        if training and self.gold_rule not in self.rules_in(collection):
            if self.rules:
                raise ValueError("field 'evidence': must quote the rule that applies, since there are several")
            raise ValueError(f"field 'gold_snippet_id': {self.gold_rule!r} is not among the rules")

    def without_evidence(self, other: Self, collection: Collection, rng: np.random.Generator) -> Self | None:
        own = self.rules_in(collection).get(self.gold_rule or "")
        others = [rule for rule in other.rules_in(collection).values() if own and rule.text != own.text]
        rules = [others[i] for i in rng.permutation(len(others))[:_UNRELATED_RULES]]
        return self.model_copy(update={"rules": rules}) if rules else None

    def rules_in(self, collection: Collection) -> Collection:
        """The turn's own rules, numbered from 0, or else the collection."""
        return {str(number): rule for number, rule in enumerate(self.rules)} or collection

    def decision(self) -> str:
        return yes_or_no(self.answer or "") or "inquire"

    def query(self, with_history: bool) -> str:
        asked = [turn.question for turn in self.history] if with_history else []
        return " ".join(part for part in (self.question, self.scenario, *asked) if part)


class Condition(Evidence):
    state: State


class Logic(BaseModel):
    """A condition, or a group of them. The root is met exactly when the decision is yes, and failed when it is no."""

    kind: Kind
    """A "not" has one part, and is met when that part has failed."""
    state: State
    text: str = ""
    """A condition's words, or a group's lead-in if it has one."""
    asked: bool = False
    """Whether this is the condition that the follow-up question is about."""
    parts: list["Logic"] = []

    def lines(self, depth: int = 0) -> Iterator[str]:
        label = self.text if self.kind == "condition" else _GROUPS[self.kind]
        yield f"{'  ' * depth}[{self.state}] {label}{' <- asked' if self.asked else ''}"
        for part in self.parts:
            yield from part.lines(depth + 1)


class RuleAnswer(Answer):
    decision: Decision | None = None
    """None if the rule does not cover the question, or if nothing more can be asked."""
    probability: float | None = None
    """The model's probability for the decision."""
    rule: str | None = None
    """The id of the rule that the answer rests on. Its text is the evidence."""
    conditions: list[Condition] = []
    logic: Logic | None = None
    """What the decision follows from. None where the trained decoder decided."""
    unknown: list[str] = []
    """If nothing more can be asked: the open conditions that would settle the question."""
    retrieved: list[str] | None = None
    """Rule ids as the retriever ranked them."""

    def no_answer(self) -> str:
        return self.text if self.unknown else ""

    def notes(self) -> list[str]:
        if self.logic:
            return list(self.logic.lines())
        return [f"[{item.state}] {item.text}" for item in self.conditions if not HEADING.match(item.text)]


RULE_DIALOGUE = Task("rule_dialogue", RuleTurn, RuleAnswer, "or_sharc", uses_collection=True, next_query=next_turn)
RULE_RETRIEVAL = replace(RULE_DIALOGUE, name="rule_retrieval")
"""Only the first step of the dialogue: finding the rule."""
