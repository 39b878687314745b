"""From the encoder's states to yes, no or a follow-up question."""

from collections.abc import Sequence

import torch
from torch import Tensor

from zoo.models.eft.beam_search import BeamSearch
from zoo.models.eft.features import Inputs
from zoo.models.eft.network import EFTNetwork
from zoo.models.eft.settings import EFTSettings
from zoo.models.eft.t5 import KeysValues
from zoo.models.eft.wording import repeats
from zoo.tasks.rules.conjunctions import checked_yes
from zoo.tasks.rules.records import DECISIONS, Decision, RuleTurn

MOST_FOLLOW_UPS = 12
YES, NO, INQUIRE = range(3)


def generate(
    network: EFTNetwork, settings: EFTSettings, records: Sequence[RuleTurn], states: Tensor, inputs: Inputs
) -> tuple[list[str], Tensor]:
    """Each turn's answer, and its probabilities of yes, no and inquire."""
    t5 = network.t5

    # The first token already tells the three decisions apart.
    memory = t5.memory(states, inputs.tokens)
    past: list[KeysValues] = []
    start = torch.full((len(records), 1), t5.start, device=states.device)
    first = t5.step(memory, start, past)[:, 0].log_softmax(1)
    chances = network.decisions(first).exp().cpu()
    # A turn that finds no question to ask takes the likelier of yes and no.
    texts: list[str] = [DECISIONS[index] for index in chances[:, :INQUIRE].argmax(1)]

    vetoes = _vetoed_yeses(records, inputs, chances) if settings.check_yes else {}
    for row, decision in vetoes.items():
        # The decision that replaces a yes takes over its probability.
        chances[row, DECISIONS.index(decision)] += chances[row, YES]
        chances[row, YES] = 0
        if decision == "no":
            texts[row] = "no"

    def avoids_repeats(row: int) -> bool:
        return settings.never_repeat or records[row].live

    def needs_search(row: int) -> bool:
        is_decided = vetoes.get(row) == "no" or (settings.decide_first and chances[row].argmax() != INQUIRE)
        has_asked_enough = avoids_repeats(row) and len(records[row].history) >= MOST_FOLLOW_UPS
        return not (is_decided or has_asked_enough)

    searched = list(filter(needs_search, range(len(records))))
    if not searched:
        return texts, chances
    for row in searched:
        if settings.decide_first or row in vetoes:
            first[row, [network.yes, network.no]] = -torch.inf

    def is_acceptable(place: int, tokens: list[int]) -> bool:
        text, row = t5.tokenizer.decode(tokens), searched[place]
        if text in ("yes", "no") or not avoids_repeats(row):
            return True
        return bool(text) and not repeats(text, records[row].history)

    rows = torch.tensor(searched, device=states.device)
    search = BeamSearch(t5, settings.beams, settings.length_penalty, settings.max_answer_tokens)
    past = [(keys[rows], values[rows]) for keys, values in past]
    for row, tokens in zip(searched, search.run(memory.select(rows), first[rows], past, is_acceptable), strict=True):
        if tokens is not None:
            texts[row] = t5.tokenizer.decode(tokens)
    return texts, chances


def _vetoed_yeses(records: Sequence[RuleTurn], inputs: Inputs, chances: Tensor) -> dict[int, Decision]:
    """By row: what must be said in place of a yes that the best-ranked rule's own words contradict."""
    checked = {
        row: checked_yes(inputs.candidates.value[row][0].rule.text, record)
        for row, record in enumerate(records)
        if chances[row].argmax() == YES
    }
    return {row: decision for row, decision in checked.items() if decision != "yes"}
