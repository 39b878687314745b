"""The parts of SDNet that never train: word vectors, and the encoder's states averaged over each word's tokens."""

import numpy as np
import torch
import xxhash
from torch import Tensor
from torch.nn import functional

from zoo.layers.common import longs
from zoo.layers.devices import send
from zoo.layers.encoder import Encoder
from zoo.models.sdnet.features import EncoderJob, Inputs
from zoo.models.sdnet.reader import Encoded
from zoo.models.sdnet.state_cache import StateCache
from zoo.models.sdnet.word_tokens import WordTokens


def word_means(table: Tensor, words: WordTokens) -> Tensor:
    rows, offsets = (send(longs(part), table.device) for part in words)
    return functional.embedding_bag(rows, table, offsets, mode="mean", include_last_offset=True)


class FrozenFeatures:
    def __init__(self, encoder: Encoder, layers: int | None) -> None:
        """`layers` is None when the encoder only lends its embedding table."""
        self.encoder, self.layers = encoder, layers
        self.cache: StateCache | None = None
        self._recent: dict[str, dict[str, Tensor]] = {}

    @torch.no_grad()
    def __call__(self, inputs: Inputs) -> Encoded:
        vectors = inputs.vectors
        if isinstance(vectors, WordTokens):
            vectors = word_means(self.encoder.model.get_input_embeddings().weight, vectors)
        jobs = [(self._key(job), job) for job in inputs.jobs] if self.layers else []
        found = [self._entry(key, job) for key, job in jobs]
        if len(jobs) > 1 and torch.is_inference_mode_enabled():
            # A chat reads the same passage at every turn.
            self._recent = {jobs[0][0]: found[0]}
        return Encoded(vectors.float(), [entry["states"] for entry in found], found[0].get("span") if found else None)

    def _key(self, job: EncoderJob) -> str:
        hasher = xxhash.xxh3_128(
            f"{self.encoder.model.dtype} {self.encoder.device.type} {job.sequences.total}".encode()
        )
        for part in ([len(ids) for ids in job.sequences.ids], *job.sequences.ids, *job.sequences.types, *job.words):
            hasher.update(np.asarray(part, np.int32).tobytes() + b"|")
        return hasher.hexdigest()

    def _entry(self, key: str, job: EncoderJob) -> dict[str, Tensor]:
        entry = self._recent.get(key) if torch.is_inference_mode_enabled() else None
        if not entry and self.cache:
            entry = self.cache.read(key, self.encoder.device)
        if not entry:
            entry = self.pooled(self.encoder(job.sequences, np.arange(job.sequences.total), self.layers), job.words)
            if self.cache:
                self.cache.write(key, entry)
        return entry

    def pooled(self, states: Tensor, words: WordTokens) -> dict[str, Tensor]:
        """(tokens, layers, width) states to each word's states, and its start and end logits."""
        tokens, layers, width = states.shape
        by_layer = WordTokens.joined(
            [WordTokens(words.rows * layers + layer, words.offsets) for layer in range(layers)]
        )
        # CUDA's autocast leaves an encoder's states in full precision, at twice the size that they are used at.
        means = word_means(states.flatten(0, 1), by_layer).to(self.encoder.model.dtype)
        entry = {"states": means.view(layers, -1, width)}
        if self.encoder.span_head:
            logits = self.encoder.span_head(states[:, -1]).float()
            # A word starts at its first token and ends at its last. One with no tokens can do neither.
            rows, empty = np.append(words.rows, tokens), words.offsets[:-1] == words.offsets[1:]
            edges = np.where(empty[:, None], tokens, rows[np.stack([words.offsets[:-1], words.offsets[1:] - 1], 1)])
            entry["span"] = functional.pad(logits, (0, 0, 0, 1), value=-20.0).gather(
                0, send(longs(edges), states.device)
            )
        return entry
