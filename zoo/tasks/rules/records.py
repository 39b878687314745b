"""A turn of a dialogue about rules, and the file layouts that hold one."""

from typing import Annotated, Any, Literal, get_args

from pydantic import AliasChoices, BaseModel, Field, field_validator

from zoo.tasks.types import Answer, Evidence, Exchange, Passage, Question, Record, Row
from zoo.text.paragraphs import HEADING

MAX_HISTORY = 50
MAX_SCENARIO_CHARACTERS = 5_000
MAX_RULE_CHARACTERS = 20_000
MAX_INLINE_RULES = 500

Scenario = Annotated[str, Field(max_length=MAX_SCENARIO_CHARACTERS)]
RuleText = Annotated[str, Field(max_length=MAX_RULE_CHARACTERS)]
Decision = Literal["yes", "no", "inquire"]
DECISIONS: tuple[Decision, ...] = get_args(Decision)
State = Literal["met", "failed", "open"]

_SPELLINGS = dict.fromkeys(("yes", "y", "yeah", "yep", "true"), "yes") | dict.fromkeys(
    ("no", "noe", "n", "nope", "false"), "no"
)


def yes_or_no(text: str) -> str | None:
    return _SPELLINGS.get(text.strip().rstrip(".!").lower())


class RuleTurn(Record):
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

    def identity(self) -> str:
        # The official splits repeat some dialogues under new ids, and the official scores count them.
        return "\n".join([self.id, self.question, self.scenario, *(turn.question for turn in self.history)])

    def missing_label(self) -> str | None:
        return "answer" if self.answer is None else None

    def decision(self) -> str:
        return yes_or_no(self.answer or "") or "inquire"

    def query(self, with_history: bool) -> str:
        asked = [turn.question for turn in self.history] if with_history else []
        return " ".join(part for part in (self.question, self.scenario, *asked) if part)


class Condition(Evidence):
    state: State


class RuleAnswer(Answer):
    decision: Decision | None = None
    probability: float | None = None
    """The model's probability for the decision."""
    rule: str | None = None
    """The id of the rule that the answer rests on. Its text is the evidence."""
    conditions: list[Condition] = []
    retrieved: list[str] | None = None
    """Rule ids as the retriever ranked them."""

    def notes(self) -> list[str]:
        return [f"[{item.state}] {item.text}" for item in self.conditions if not HEADING.match(item.text)]


def _booleans_as_words(value: Any) -> Any:
    return ("Yes" if value else "No") if isinstance(value, bool) else value


class _FollowUp(BaseModel):
    question: Question = Field(validation_alias=AliasChoices("follow_up_question", "followup_question", "question"))
    answer: Question = Field(validation_alias=AliasChoices("follow_up_answer", "followup_answer", "answer"))

    _words = field_validator("answer", mode="before")(_booleans_as_words)


class SharcRow(Row):
    """OR-ShARC, and the original ShARC with its rule inline."""

    id: str = Field(validation_alias=AliasChoices("utterance_id", "id"))
    question: Question = ""
    scenario: Scenario | None = None
    history: list[_FollowUp] | None = Field(default=None, max_length=MAX_HISTORY)
    evidence: list[_FollowUp] | None = Field(default=None, max_length=MAX_HISTORY)
    answer: Question | None = None
    snippet: RuleText | None = None
    gold_snippet_id: str | None = None
    snippet_seen: bool | None = None

    _words = field_validator("answer", mode="before")(_booleans_as_words)

    def record(self) -> RuleTurn:
        return RuleTurn(
            id=self.id,
            **self.model_dump(include={"question"}, exclude_unset=True),
            scenario=self.scenario or "",
            history=[Exchange(**dict(turn)) for turn in self.history or ()],
            rules=[Passage(document=self.gold_snippet_id or "snippet", text=self.snippet)] if self.snippet else [],
            answer=self.answer,
            evidence=[Exchange(**dict(turn)) for turn in self.evidence or ()],
            gold_rule="0" if self.snippet else self.gold_snippet_id,
            seen=self.snippet_seen,
        )
