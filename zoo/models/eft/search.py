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
        finished: list[list[Hypothesis]] = [[] for _ in first]
        running: dict[int, list[list[int]]] = {example: [[]] for example in range(len(first))}
        totals = first[:, None]
        for length in range(1, self.longest + 1):
            width, vocabulary = totals.shape[1:]
            scores, places = (part.tolist() for part in totals.flatten(1).topk(2 * self.beams))
            kept, survivors, extended = [], [], {}
            for row, (example, prefixes) in enumerate(running.items()):
                going = []
                for rank, (score, place) in enumerate(zip(scores[row], places[row], strict=True)):
                    beam, token = divmod(place, vocabulary)
                    if token != self.t5.end and length < self.longest:
                        going.append((row * width + beam, token, score, [*prefixes[beam], token]))
                    elif rank < self.beams:
                        tokens = prefixes[beam] + [token] * (token != self.t5.end)
                        finished[example].append(
                            Hypothesis(score / length**self.length_penalty, tokens, accept(example, tokens))
                        )
                if going and not self._settled(finished[example], going[0][2], length):
                    kept.append(row)
                    survivors += going[: self.beams]
                    extended[example] = [item[3] for item in going[: self.beams]]
            if not kept:
                break
            if len(kept) < len(running):
                memory = memory.select(torch.tensor(kept, device=first.device))
            running = extended
            origins, tokens_now, sums = (
                torch.tensor([item[i] for item in survivors], device=first.device) for i in range(3)
            )
            past = [(keys[origins], values[origins]) for keys, values in past]
            logits = self.t5.step(memory, tokens_now.view(len(kept), -1), past)
            totals = logits.log_softmax(2) + sums.view(len(kept), -1, 1)
        best = (
            max((item for item in found if item.acceptable), key=lambda item: item.score, default=None)
            for found in finished
        )
        return [item.tokens if item else None for item in best]

    def _settled(self, finished: list[Hypothesis], best_running: float, length: int) -> bool:
        # A running beam only loses probability, so even at the greatest length it can reach no more than this.
        ceiling = best_running / self.longest**self.length_penalty
        if any(item.acceptable and item.score >= ceiling for item in finished):
            return True
        scores = sorted((item.score for item in finished), reverse=True)
        return len(scores) >= self.beams and best_running / length**self.length_penalty <= scores[self.beams - 1]
