"""DPR-r's settings. The defaults are the `paper` preset's."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from zoo.models.settings import Share, TunedSettings, WindowLength


class DPRSettings(TunedSettings):
    """A bi-encoder trained with random seen rules as negatives."""

    adjustable = frozenset({"query_encoder", "rule_encoder", "length", "history_in_query"})
    for_training = TunedSettings.for_training | {"negatives"}

    lr: PositiveFloat = 1e-5
    """The peak learning rate."""
    warmup: Share = 0.1
    """The share of steps over which the learning rate rises."""
    query_encoder: str = "facebook/dpr-question_encoder-single-nq-base"
    """The encoder of queries: a hub name or a folder."""
    rule_encoder: str | None = "facebook/dpr-ctx_encoder-single-nq-base"
    """The encoder of rules. null shares the query encoder."""
    pooling: Literal["cls", "mean"] = "cls"
    """cls gives DPR's dot product; mean gives the scaled cosine that sentence encoders are trained for."""
    negatives: PositiveInt = 32
    """Random seen rules added at each step to the gold rules of the batch."""
    length: WindowLength = 512
    """The encoders' window, in tokens."""
    history_in_query: bool = False
    """Beyond the paper: add the history's questions to the query."""
