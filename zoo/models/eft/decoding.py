"""From the encoder's states to yes, no or a follow-up question."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from zoo.layers.common import Ragged
from zoo.layers.devices import to_device
from zoo.models.eft.beam_search import BeamSearch
from zoo.models.eft.features import Inputs
from zoo.models.eft.network import EFTNetwork
from zoo.models.eft.settings import EFTSettings
from zoo.models.eft.t5 import KeysValues
from zoo.models.eft.wording import repeats
from zoo.tasks.rules.clauses import is_well_formed
from zoo.tasks.rules.records import DECISIONS, RuleTurn, yes_or_no

MOST_FOLLOW_UPS = 12
YES, NO, INQUIRE = range(3)


def generate(
    network: EFTNetwork,
    settings: EFTSettings,
    records: Sequence[RuleTurn],
    states: Tensor,
    inputs: Inputs,
    settled: Collection[int] = (),
) -> tuple[list[str], Tensor]:
    """Each turn's answer, and its probabilities of yes, no and inquire.

    No question is written for the rows in `settled`. With `follow_logic`, a turn that finds none gets an empty text.
    """
    t5 = network.t5

    # The first token already tells the three decisions apart.
    chances = network.decisions(t5.first_logits(states, inputs.tokens).log_softmax(1)).exp().cpu()
    # A turn that finds no question to ask takes the likelier of yes and no.
    texts: list[str] = [DECISIONS[index] for index in chances[:, :INQUIRE].argmax(1)]

    undecided: set[int] = set()
    if settings.follow_logic:
        undecided = {row for row, record in enumerate(records) if _lacks_grounds(record, chances[row])}
        texts = ["" if row in undecided or chances[row].argmax() == INQUIRE else text for row, text in enumerate(texts)]

    def avoids_repeats(row: int) -> bool:
        return settings.never_repeat or records[row].live

    def needs_search(row: int) -> bool:
        is_decided = settings.decide_first and chances[row].argmax() != INQUIRE and row not in undecided
        has_asked_enough = avoids_repeats(row) and len(records[row].history) >= MOST_FOLLOW_UPS
        return not (is_decided or has_asked_enough or row in settled)

    searched = list(filter(needs_search, range(len(records))))
    if not searched:
        return texts, chances
    memory = t5.memory(*_only(searched, states, inputs.tokens))
    past: list[KeysValues] = []
    start = torch.full((len(searched), 1), t5.start, device=states.device)
    first = t5.step(memory, start, past)[:, 0].log_softmax(1)
    for place, row in enumerate(searched):
        if settings.decide_first or row in undecided:
            first[place, [network.yes, network.no]] = -torch.inf

    def is_acceptable(place: int, tokens: list[int]) -> bool:
        text, row = t5.tokenizer.decode(tokens), searched[place]
        if text in ("yes", "no"):
            return True
        if settings.follow_logic and not is_well_formed(text):
            return False
        if not avoids_repeats(row):
            return True
        return bool(text) and not repeats(text, records[row].history)

    search = BeamSearch(t5, settings.beams, settings.length_penalty, settings.max_answer_tokens)
    for row, tokens in zip(searched, search.run(memory, first, past, is_acceptable), strict=True):
        if tokens is not None:
            texts[row] = t5.tokenizer.decode(tokens)
    return texts, chances


def _only(rows: Sequence[int], states: Tensor, tokens: Ragged) -> tuple[Tensor, Ragged]:
    each = states.split(tokens.real.sum(1).tolist())
    chosen = [each[row] for row in rows]
    return torch.cat(chosen), to_device(Ragged.of([len(own) for own in chosen]), states.device)


def _lacks_grounds(record: RuleTurn, chances: Tensor) -> bool:
    """After "I do not know" the decoder may not say yes, nor say no until it has learnt something more."""
    is_unknown = [not yes_or_no(item.answer) for item in record.history]
    return any(is_unknown if chances.argmax() == YES else is_unknown[-1:])
