"""What a visitor is told about the model: what it is good for, what its score means, and how much it takes."""

from pydantic import BaseModel, Field

from zoo.documents import SUFFIXES
from zoo.models.pipeline import Pipeline
from zoo.serving.api import limits
from zoo.tasks.conversation.records import CONVERSATION
from zoo.tasks.multihop.records import MULTIHOP
from zoo.tasks.rules.records import RULE_DIALOGUE
from zoo.tasks.types import MAX_QUESTION_CHARACTERS


class Sample(BaseModel):
    """A made-up document and a question about it, for a visitor who has none at hand."""

    name: str
    text: str
    question: str


class Use(BaseModel):
    good_for: str
    advice: str
    sample: Sample


class Limits(BaseModel):
    file_bytes: int = limits.MAX_FILE_BYTES
    request_bytes: int = limits.MAX_REQUEST_BYTES
    documents: int = limits.MAX_DOCUMENTS
    lines: int = limits.MAX_LINES
    question_characters: int = MAX_QUESTION_CHARACTERS
    suffixes: list[str] = sorted(SUFFIXES)


class About(Use):
    name: str
    is_calibrated: bool = Field(description="Whether a score is the expected quality, and not a raw probability.")
    limits: Limits = Limits()


_BRIDGE = Sample(
    name="Sample: a bridge",
    text="# Velm Bridge\n\nVelm Bridge is an iron bridge over the River Senn. It was built by Tarn Works.\n\n"
    "# Tarn Works\n\nTarn Works was an engineering firm in Dunmere. It was founded in 1871 by Edda Marlow.",
    question="Who founded the firm that built the bridge?",
)
_LIGHTHOUSE = Sample(
    name="Sample: a story",
    text="Mara kept the lighthouse on Gull Island. One night in March a storm broke the lamp. "
    "She climbed the tower with an oil lantern and held it up until dawn.",
    question="Who kept the lighthouse?",
)
_GRANT = Sample(
    name="Sample: a rule",
    text="# Heating grant\n\nYou can get the heating grant if all of the following apply:\n\n"
    "* you rent your home\n* you are over 65\n* your income is under £20,000 a year",
    question="Can I get the heating grant?",
)
_USES = {
    MULTIHOP: Use(
        good_for="Questions of fact, even when the answer joins several paragraphs.",
        advice="It answers with a short quote, or yes or no, and marks the sentences that support it. "
        "Ask each question in full.",
        sample=_BRIDGE,
    ),
    CONVERSATION: Use(
        good_for="A conversation about a text, in which each question can build on the last.",
        advice="It answers with a short quote, or yes or no, and marks the sentence that it comes from.",
        sample=_LIGHTHOUSE,
    ),
    RULE_DIALOGUE: Use(
        good_for="Finding out whether a written rule applies to you.",
        advice="Say what your situation is, then ask a yes-or-no question. It finds the rule, and asks you about "
        "its conditions until it can decide.",
        sample=_GRANT,
    ),
}
_ANY_OTHER = Use(good_for="Questions about your documents.", advice="It marks the evidence it used.", sample=_BRIDGE)


def describe(pipeline: Pipeline, name: str) -> About:
    use = _USES.get(pipeline.task, _ANY_OTHER)
    return About(**dict(use), name=name or pipeline.architecture, is_calibrated=pipeline.calibration is not None)
