"""What SDNet's reader is given: word vectors, and the encoder's states averaged over each word's tokens."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch
import xxhash
from torch import Tensor
from torch.nn import functional

from zoo.layers.common import longs
from zoo.layers.devices import send
from zoo.layers.t5_reader import FirstStep, unit_scale
from zoo.models.sdnet.features import Inputs
from zoo.models.sdnet.jobs import EncoderJob, SharedJob
from zoo.models.sdnet.priors import Encoded
from zoo.models.sdnet.settings import SDNetSettings
from zoo.models.sdnet.shared import SharedReading
from zoo.models.sdnet.state_cache import StateCache
from zoo.models.sdnet.word_tokens import WordTokens

_NO_TOKEN = -20.0


def word_means(table: Tensor, words: WordTokens) -> Tensor:
    rows, offsets = (send(longs(part), table.device) for part in words)
    return functional.embedding_bag(rows, table, offsets, mode="mean", include_last_offset=True)


def word_states(states: Tensor, words: WordTokens) -> Tensor:
    """(tokens, layers, width) states to (layers, words, width)."""
    _, layers, width = states.shape
    by_layer = WordTokens.joined([WordTokens(words.rows * layers + layer, words.offsets) for layer in range(layers)])
    return word_means(states.flatten(0, 1), by_layer).view(layers, -1, width)


def word_logits(logits: Tensor, words: WordTokens) -> Tensor:
    """Tokens' start and end logits to words': a word starts at its first token and ends at its last."""
    rows, empty = np.append(words.rows, len(logits)), words.offsets[:-1] == words.offsets[1:]
    edges = np.where(empty[:, None], len(logits), rows[np.stack([words.offsets[:-1], words.offsets[1:] - 1], 1)])
    return functional.pad(logits.float(), (0, 0, 0, 1), value=_NO_TOKEN).gather(0, send(longs(edges), logits.device))


class Encoding:
    def __init__(self, encoder: Any, settings: SDNetSettings) -> None:
        self.encoder, self.settings = encoder, settings
        self.shared = SharedReading(encoder)
        self.cache: StateCache | None = None
        self._recent: dict[str, dict[str, Tensor]] = {}

    def __call__(self, passes: Sequence[Inputs]) -> list[Encoded]:
        if isinstance(passes[0].jobs[0], SharedJob):
            return self._read_shared(passes)
        return [self._read(inputs) for inputs in passes]

    def forget(self) -> None:
        self._recent, self.shared.recent = {}, {}

    def _vectors(self, inputs: Inputs) -> Tensor:
        if not isinstance(inputs.vectors, WordTokens):
            return inputs.vectors.float()
        ids, offsets = inputs.vectors
        embedded = self.encoder.embed(send(longs(ids), self.encoder.device))
        return word_means(embedded, WordTokens(np.arange(len(ids)), offsets)).float()

    def _read_shared(self, passes: Sequence[Inputs]) -> list[Encoded]:
        """The whole batch at once, since a lone question is too small to keep the device busy."""
        jobs = [cast(SharedJob, inputs.jobs[0]) for inputs in passes]
        states, sizes = self.shared.states(jobs), [sum(job.lengths()) for job in jobs]
        found = [
            Encoded(self._vectors(inputs), [word_states(own, job.words)])
            for inputs, job, own in zip(passes, jobs, unit_scale(states).split(sizes), strict=True)
        ]
        if not self.settings.span_prior:
            return found
        step, starts = self.shared.first_step(jobs, states)
        turns = [len(job.questions) for job in jobs]
        steps = map(FirstStep, *(part.split(turns) for part in step))
        return [
            item._replace(span_logits=word_logits(own[:, None].expand(-1, 2), job.words), first_step=step)
            for item, job, own, step in zip(found, jobs, starts.split(sizes), steps, strict=True)
        ]

    def _read(self, inputs: Inputs) -> Encoded:
        jobs = cast(list[EncoderJob], inputs.jobs) if self.settings.contextual else []
        keys = [self._key(job) for job in jobs]
        found = [self._entry(key, job) for key, job in zip(keys, jobs, strict=True)]
        if len(jobs) > 1 and torch.is_inference_mode_enabled():
            # A chat reads the same passage at every turn.
            self._recent = {keys[0]: found[0]}
        span_logits = found[0].get("span") if found else None
        return Encoded(self._vectors(inputs), [entry["states"] for entry in found], span_logits)

    def _key(self, job: EncoderJob) -> str:
        hasher = xxhash.xxh3_128(f"{self.encoder.dtype} {self.encoder.device.type} {job.sequences.total}".encode())
        for part in ([len(ids) for ids in job.sequences.ids], *job.sequences.ids, *job.sequences.types, *job.words):
            hasher.update(np.asarray(part, np.int32).tobytes() + b"|")
        return hasher.hexdigest()

    def _entry(self, key: str, job: EncoderJob) -> dict[str, Tensor]:
        entry = self._recent.get(key) if torch.is_inference_mode_enabled() else None
        if not entry and self.cache:
            entry = self.cache.read(key, self.encoder.device)
        if not entry:
            entry = self.pooled(self.encoder(job.sequences, np.arange(job.sequences.total)), job.words)
            if self.cache:
                self.cache.write(key, entry)
        return entry

    def pooled(self, states: Tensor, words: WordTokens) -> dict[str, Tensor]:
        """(tokens, layers, width) states to each word's states, and its start and end logits."""
        scaled = unit_scale(states) if self.encoder.has_decoder else states
        # CUDA's autocast leaves an encoder's states in full precision, at twice the size that they are used at.
        entry = {"states": word_states(scaled, words).to(self.encoder.dtype)}
        if self.encoder.span_head:
            entry["span"] = word_logits(self.encoder.span_head(states[:, -1]), words)
        return entry
