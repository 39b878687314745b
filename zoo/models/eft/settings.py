"""EFT's settings. The defaults are the paper's."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from zoo.models.settings import Share, TunedSettings, WindowLength


class EFTSettings(TunedSettings):
    """Entailment Fused-T5."""

    for_prediction = frozenset(
        {"fused", "beams", "length_penalty", "max_answer_tokens", "decide_first", "never_repeat", "retriever_trust"}
        | {"follow_logic"}
    )
    adjustable = for_prediction | {
        *("backbone", "source_length", "lexical_weight", "history_in_query", "fusion_margin", "judge_weight"),
    }
    for_training = TunedSettings.for_training | {
        *("fused_in_training", "retrieved_pool", "random_pool", "shuffle"),
        *("entailment_weight", "decision_weight"),
    }
    parts = ("dense",)

    lr: PositiveFloat = 2e-4
    """The peak learning rate."""
    head_lr: PositiveFloat | None = 2e-5
    """The learning rate of the entailment decoder and the rule head. null is the same as lr."""
    warmup: Share = 0.1
    """The share of steps over which the learning rate rises."""
    backbone: str = "google-t5/t5-base"
    """Any T5 or Flan-T5: a hub name or a folder."""
    dense: str | None = "dpr"
    """The dense retriever: a trained one, dpr to train one first, or null for BM25 alone."""
    lexical_weight: Share = 0.0
    """BM25's share in a hybrid with the dense retriever."""
    fused: PositiveInt = 5
    """Retrieved rules that the decoder reads."""
    fused_in_training: PositiveInt = 5
    """Rules per training example: the gold rule, and others drawn from the pool."""
    retrieved_pool: PositiveInt = 20
    """Retrieved seen rules in the pool, the gold rule included."""
    random_pool: NonNegativeInt = 30
    """Random seen rules in the pool."""
    shuffle: bool = True
    """Shuffle the rules of a training example."""
    entailment_weight: NonNegativeFloat = 0.9
    """Lambda. 0 removes the entailment decoder, and with it the condition states."""
    entailment_width: PositiveInt | None = None
    """Width of the entailment decoder. By default the backbone's."""
    prefix: str = "conversational machine reading:"
    """The task prefix."""
    source_length: WindowLength = 512
    """The window for one rule with the dialogue, in tokens."""
    beams: PositiveInt = 5
    """Beam size."""
    length_penalty: NonNegativeFloat = 1.0
    """A finished beam's log-probability is divided by its length to this power."""
    max_answer_tokens: PositiveInt = 48
    """The longest follow-up question, in tokens."""
    history_in_query: bool = False
    """Beyond the paper: add the history's questions to the retriever's query."""
    fusion_margin: NonNegativeFloat | None = None
    """Beyond the paper: fuse only rules that score within this many standard deviations of the retriever's best."""
    mark_history: bool = False
    """Beyond the paper: write each answer of the history into the rule, after the words that it was about."""
    decide_first: bool = False
    """Beyond the paper: take the likeliest of yes, no and inquire, and search for a question only for inquire."""
    decision_weight: NonNegativeFloat = 0.0
    """Beyond the paper: weight of a further loss on the choice between yes, no and inquire."""
    retriever_trust: NonNegativeFloat = 1.0
    """Beyond the paper: multiplies the retriever's say in naming the rule, since the head overrates seen rules."""
    follow_logic: bool = False
    """Beyond the paper: read the rule's logic, judge each condition, and let the decision and the question follow."""
    judge_weight: NonNegativeFloat = 0.0
    """Beyond the paper: weight of a loss on judging single conditions. At 0 the judge uses no adapters."""
    never_repeat: bool = False
    """Beyond the paper: never ask a question that the history holds. A chat always sets this."""

    def has_onnx(self) -> bool:
        """A judge that was not trained needs the adapters switched off, and in a graph they are merged."""
        return self.judge_weight > 0 or not self.follow_logic
