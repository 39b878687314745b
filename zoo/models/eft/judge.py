"""The backbone as a judge of one condition: does what the person said show it to be true, false, or neither?"""

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import batched

import numpy as np
import torch
from torch import Tensor

from zoo.data.features import ints
from zoo.layers.common import Ragged
from zoo.layers.devices import to_device
from zoo.models.eft.t5 import T5
from zoo.tasks.rules.english import terms
from zoo.tasks.rules.judging import OPEN, Claim, Judge, Verdict
from zoo.tasks.rules.logic import State
from zoo.text.tokenizer import Tokenizer
from zoo.text.windows import Sequences

VERDICTS: tuple[State, ...] = ("met", "failed", "open")
# One of the wordings in which Flan-T5 was taught entailment. The first word of its answer is the verdict.
_PROMPT = '{said}\nBased on that, can we conclude that "{statement}"?\nOPTIONS:\n- Yes\n- It\'s impossible to say\n- No'
_FIRST_WORDS = ("Yes", "No", "It")
# The less likely it is that the words are about the condition at all, the surer the model must be.
_SURE_OF_A_REPLY, _SURE_IF_RELATED, _SURE_OTHERWISE = 0.65, 0.75, 0.85
# Training makes the judge surer of a scenario, also where it is wrong.
_TRAINED_IF_RELATED, _TRAINED_OTHERWISE = 0.9, 0.95
_POINTS_BACK = re.compile(r"(?:he|she|they)\b", re.IGNORECASE)
_CLAIMS_AT_ONCE = 32
_MOST_REMEMBERED = 4096


def prompt(claim: Claim) -> str:
    said = f'I was asked: "{claim.question}" I replied: "{claim.said}"' if claim.question else claim.said
    return _PROMPT.format(said=said, statement=claim.statement)


def prompted(claims: Sequence[Claim], tokenizer: Tokenizer, end: int) -> tuple[Sequences, Ragged]:
    sequences = Sequences()
    for ids in tokenizer.ids([prompt(claim) for claim in claims]):
        sequences.add(ints(), ids, ints(end), len(ids) + 1)
    return sequences, Ragged.of([len(ids) for ids in sequences.ids])


def verdict_logits(t5: T5, sequences: Sequences, layout: Ragged) -> Tensor:
    """For each prompt, in the order of `VERDICTS`."""
    logits = t5.first_logits(t5.encode(sequences, np.arange(sequences.total)), layout)
    return torch.stack([logits[:, int(ids[0])] for ids in t5.tokenizer.ids(_FIRST_WORDS)], 1)


class T5Judge:
    """It remembers its verdicts, since each turn of a chat brings the scenario and the earlier replies again."""

    def __init__(self, t5: T5, is_trained: bool) -> None:
        self.t5, self.is_trained = t5, is_trained
        self.remembered: dict[Claim, list[float]] = {}

    def __call__(self, claims: Sequence[Claim]) -> list[Verdict]:
        if len(self.remembered) > _MOST_REMEMBERED:
            self.remembered.clear()
        needed = dict.fromkeys(view for claim in claims for view in _views(claim))
        new = [claim for claim in needed if claim not in self.remembered]
        for some in batched(new, _CLAIMS_AT_ONCE):
            self.remembered.update(zip(some, self.chances(some), strict=True))
        chances = (np.array([self.remembered[view] for view in _views(claim)]) for claim in claims)
        return [_verdict(claim, own, self.is_trained) for claim, own in zip(claims, chances, strict=True)]

    def prefetch(self, work: Callable[[Judge], object]) -> None:
        """Judges in full batches the claims that `work` would bring a few at a time. It finds them by a dry run."""
        asked: list[Claim] = []

        def listening(claims: Sequence[Claim]) -> list[Verdict]:
            asked.extend(claims)
            return [OPEN] * len(claims)

        work(listening)
        self(asked)

    def chances(self, claims: Sequence[Claim]) -> list[list[float]]:
        sequences, layout = prompted(claims, self.t5.tokenizer, self.t5.end)
        # Adapters that were never taught to judge make the backbone say yes too readily.
        with nullcontext() if self.is_trained else self.t5.adapters.switched_off():
            return verdict_logits(self.t5, sequences, to_device(layout, self.t5.device)).softmax(1).tolist()


def _views(claim: Claim) -> list[Claim]:
    """A reply is read with its question, which "it" may need, and alone, since the question sways the model to yes."""
    return [claim, Claim(f"{claim.said.rstrip('.!')}.", claim.statement)] if claim.question else [claim]


def _verdict(claim: Claim, views: np.ndarray, is_trained: bool) -> Verdict:
    """In doubt a condition stays open, which costs a question and never a false yes."""
    if claim.question:
        chances, least = _of_a_reply(claim.said, *views), _SURE_OF_A_REPLY
    elif terms(claim.said) & terms(claim.statement):
        chances, least = views[0], _TRAINED_IF_RELATED if is_trained else _SURE_IF_RELATED
    else:
        chances, least = views[0], _TRAINED_OTHERWISE if is_trained else _SURE_OTHERWISE
    best = int(chances.argmax())
    return Verdict(VERDICTS[best], float(chances[best])) if chances[best] >= least else OPEN


def _of_a_reply(reply: str, with_question: np.ndarray, alone: np.ndarray) -> np.ndarray:
    met, failed, _ = alone
    if max(met, failed) >= _SURE_OTHERWISE:
        return alone
    # "She said it's fine" means nothing alone, and a no in spite of the question's sway is worth hearing.
    is_heard = _POINTS_BACK.match(reply) or VERDICTS[with_question.argmax()] == "failed"
    if is_heard and VERDICTS[alone.argmax()] == "open" and with_question.max() >= _SURE_IF_RELATED:
        return with_question
    return (with_question + alone) / 2
