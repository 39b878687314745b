"""Beam search with the rules of `transformers`' `generate`, in which each example leaves as soon as it is settled."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from zoo.models.eft.t5 import T5, KeysValues, Memory


class Hypothesis(NamedTuple):
    score: float
    tokens: list[int]
    acceptable: bool


class Beam(NamedTuple):
    origin: int
    """The row, in the last step's state, of the beam that this one extends."""
    tokens: list[int]
    log_probability: float


class BeamSearch(NamedTuple):
    t5: T5
    beams: int
    length_penalty: float
    longest: int

    def run(
        self, memory: Memory, first: Tensor, past: list[KeysValues], accept: Callable[[int, list[int]], bool]
    ) -> list[list[int] | None]:
        """Each example's best sequence that `accept` allows, without its end token.

        `first` holds the (examples, vocabulary) log-probabilities of the first token, and `past` that step's state.
        """
        device = first.device
        finished: list[list[Hypothesis]] = [[] for _ in first]
        running = {example: [Beam(example, [], 0.0)] for example in range(len(first))}
        totals = first[:, None]
        for length in range(1, self.longest + 1):
            # Twice the beam size, so that enough go on even if all the beams could end here.
            scores, places = (part.tolist() for part in totals.flatten(1).topk(2 * self.beams))
            kept_rows, extended = [], {}
            for row, (example, beams) in enumerate(running.items()):
                going = []
                for rank, (score, place) in enumerate(zip(scores[row], places[row], strict=True)):
                    beam, token = divmod(place, totals.shape[2])
                    tokens = beams[beam].tokens + [token] * (token != self.t5.end)
                    if token != self.t5.end and length < self.longest:
                        going.append(Beam(row * len(beams) + beam, tokens, score))
                    elif rank < self.beams:
                        hypothesis = Hypothesis(score / length**self.length_penalty, tokens, accept(example, tokens))
                        finished[example].append(hypothesis)
                if going and not self._settled(finished[example], going[0].log_probability, length):
                    kept_rows.append(row)
                    extended[example] = going[: self.beams]
            if not extended:
                break
            if len(extended) < len(running):
                memory = memory.select(torch.tensor(kept_rows, device=device))
            running = extended

            survivors = [beam for beams in running.values() for beam in beams]
            origins = torch.tensor([beam.origin for beam in survivors], device=device)
            last_tokens = torch.tensor([beam.tokens[-1] for beam in survivors], device=device)
            so_far = torch.tensor([beam.log_probability for beam in survivors], device=device)
            past = [(keys[origins], values[origins]) for keys, values in past]
            logits = self.t5.step(memory, last_tokens.view(len(running), -1), past)
            totals = logits.log_softmax(2) + so_far.view(len(running), -1, 1)

        acceptable = ([item for item in found if item.acceptable] for found in finished)
        return [max(found, key=lambda item: item.score).tokens if found else None for found in acceptable]

    def _settled(self, finished: list[Hypothesis], best_running: float, length: int) -> bool:
        # A running beam only loses probability, so even at the greatest length it can reach no more than this.
        ceiling = best_running / self.longest**self.length_penalty
        if any(item.acceptable and item.score >= ceiling for item in finished):
            return True
        scores = sorted((item.score for item in finished), reverse=True)
        return len(scores) >= self.beams and best_running / length**self.length_penalty <= scores[self.beams - 1]
