"""What a person's message means, given the answer before it."""

from dataclasses import replace
from typing import TYPE_CHECKING

from zoo.errors import UserError
from zoo.tasks.rules.replies import gist, said_besides, wants_explaining
from zoo.tasks.types import Exchange, Query
from zoo.text.sentences import sentence_spans

if TYPE_CHECKING:
    from zoo.tasks.rules.records import RuleAnswer

_OPENS_A_QUESTION = ("can i ", "could i ", "may i ", "am i ", "do i ", "will i ", "can my ", "can we ")
_LONGEST_DOUBTFUL_REPLY = 4


def next_turn(text: str, earlier: tuple[Query, "RuleAnswer"] | None) -> Query:
    """After a follow-up question, anything but a new question is the reply to it."""
    sentences = [text[start:end] for start, end in sentence_spans(text)] or [text]
    place = next((i for i, sentence in enumerate(sentences) if _is_question(sentence)), None)
    if earlier:
        query, answer = earlier
        is_waiting = answer.decision == "inquire"
        others = " ".join(sentence for sentence in sentences if not wants_explaining(sentence, answer.text))
        if not others and (answer.decision or answer.unknown):
            # The same answer comes again, with the rule's own words beside it.
            return query
        if is_waiting and not _is_question(others):
            return replace(query, history=[*query.history, Exchange(question=answer.text, answer=others)])
        if answer.unknown and place is None and said_besides(text) and gist(text) != "unsure":
            # The person has found out what they did not know.
            return replace(query, scenario=f"{query.scenario} {text}".strip())
    if place is None and gist(text) in ("yes", "no") and not said_besides(text):
        raise UserError("no follow-up question is waiting for a reply; ask a new question")
    return Query("chat", sentences.pop(-1 if place is None else place), scenario=" ".join(sentences), live=True)


def _is_question(text: str) -> bool:
    """ "70?" and "I think so?" are replies, and "can I park here" is a question without its mark."""
    words = text.strip().lower()
    is_doubtful_reply = len(words.split()) <= _LONGEST_DOUBTFUL_REPLY and (
        gist(words.rstrip("?"))
        or words.lstrip("£$€")[:1].isdigit()
        or words.startswith(("about ", "around ", "maybe "))
    )
    return words.startswith(_OPENS_A_QUESTION) or (words.endswith("?") and not is_doubtful_reply)
