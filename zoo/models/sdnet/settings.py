"""SDNet's settings. The defaults are the paper's."""

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from zoo.models.settings import Settings, Share, WindowLength

ENCODER_VECTORS = "encoder"


class SDNetSettings(Settings):
    """SDNet: attention and BiLSTMs over a frozen encoder."""

    for_prediction = frozenset({"own_history"})
    adjustable = for_prediction | {"history", "length", "cache_gb", "encoder", "word_vectors", "annotator"}
    for_training = Settings.for_training | {"dropout", "embedding_dropout", "variational_dropout"}

    optimizer: Literal["adamw", "adamax"] = "adamax"
    """The optimiser."""
    lr: PositiveFloat = 2e-3
    """The peak learning rate."""
    weight_decay: NonNegativeFloat = 0.0
    """Applied to matrices only."""
    warmup: Share = 0.0
    """The share of steps over which the learning rate rises."""
    schedule: Literal["linear", "constant"] = "constant"
    """What the learning rate does after the warm-up."""
    encoder: str = "google-bert/bert-large-uncased"
    """The frozen encoder: a hub name or a folder."""
    contextual: bool = True
    """Use the encoder's states. false is the paper's model without BERT."""
    layers: PositiveInt | None = None
    """How many of the encoder's top layers are mixed. By default all."""
    word_vectors: str = "glove.840B.300d"
    """glove.840B.300d, glove.6B.300d, a GloVe file, or encoder for the encoder's own embedding table."""
    word_width: PositiveInt = 300
    """Width of word-level attention and question self-attention, and of word vectors taken from the encoder."""
    annotator: str = "en_core_web_sm"
    """Gives tags, entities and lemmas: a spaCy model's name or folder, or rules."""
    history: NonNegativeInt = 2
    """Earlier questions and answers that go with each question."""
    length: WindowLength = 512
    """The encoder's window, in tokens."""
    hidden: PositiveInt = 125
    """Width of each LSTM direction. Attention between layers is twice as wide."""
    encoder_in_history: bool = False
    """History-of-word vectors include the encoder's, as the paper's text has it. The published score did without."""
    question_self_attention: bool = True
    """Self-attention over the question."""
    dropout: Share = 0.3
    """Dropout before each LSTM and attention."""
    embedding_dropout: Share = 0.4
    """Dropout on word vectors and encoder states."""
    variational_dropout: bool = True
    """One dropout mask for all positions of a text."""
    max_answer_words: PositiveInt = 15
    """The longest span."""
    cache_gb: NonNegativeFloat = 20.0
    """Disk for the encoder's states during training. What does not fit is computed again each epoch."""
    joint: bool = False
    """Beyond the paper: the encoder reads question and passage together."""
    span_prior: bool = False
    """Beyond the paper: the encoder's own frozen span head gives scores that the network corrects. Needs joint."""
    question_first: bool = False
    """Beyond the paper: the current question comes first, then the history in brackets, newest first."""
    mark_answers: bool = False
    """Beyond the paper: mark the words of the history's answers, and of the current question, in the passage."""
    yes_no_cues: bool = False
    """Beyond the paper: weigh yes against no by word overlap and negation in the closest sentence."""
    own_history: bool = False
    """Beyond the paper: evaluate with the model's own earlier answers, as in a live chat."""

    @model_validator(mode="after")
    def _consistent(self) -> "SDNetSettings":
        if self.span_prior and not (self.joint and self.contextual):
            raise ValueError("span_prior needs joint and contextual")
        return self
