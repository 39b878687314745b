"""SDNet's settings. The defaults are the paper's."""

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from zoo.models.settings import Share, TunedSettings, WindowLength

ENCODER_VECTORS = "encoder"


class SDNetSettings(TunedSettings):
    """SDNet: attention and BiLSTMs over a pretrained encoder."""

    for_prediction = frozenset({"own_history", "consensus"})
    adjustable = for_prediction | {"history", "length", "cache_gb", "encoder", "word_vectors", "annotator"}
    for_training = TunedSettings.for_training | {
        "dropout",
        "embedding_dropout",
        "variational_dropout",
        "excerpt_characters",
        "retype_questions",
        "rationale_weight",
    }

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
    lora_rank: NonNegativeInt | None = 0
    """Beyond the paper, which freezes the encoder: train adapters of this rank. null trains all of it."""
    backbone_dropout: Share | None = 0.0
    """Dropout inside the encoder. null keeps the pretrained model's."""
    encoder: str = "google-bert/bert-large-uncased"
    """A BERT-like encoder or a T5: a hub name or a folder."""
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
    """Disk for a frozen encoder's states, in a run of several epochs. What does not fit is computed again in each."""
    joint: bool = False
    """Beyond the paper: the encoder reads question and passage together."""
    apart_layers: NonNegativeInt | None = None
    """With joint and a T5: the lower layers, in which a passage is read once for all turns. By default two thirds."""
    span_prior: bool = False
    """Beyond the paper: the encoder's span head, or T5's decoder, gives scores that the network corrects."""
    question_first: bool = False
    """Beyond the paper: the current question comes first, then the history in brackets, newest first."""
    mark_answers: bool = False
    """Beyond the paper: mark the words of the history's answers, and of the current question, in the passage."""
    yes_no_cues: bool = False
    """Beyond the paper: weigh yes against no by word overlap and negation in the closest sentence."""
    excerpt_characters: PositiveInt | None = None
    """Beyond the paper: train a lone question on at most this much text around its answer. Stories stay whole."""
    rationale_weight: NonNegativeFloat = 0.0
    """Beyond the paper: the weight of a loss that teaches a yes or a no to cite its rationale."""
    retype_questions: bool = False
    """Beyond the paper: vary the capitals and question marks of training questions."""
    consensus: bool = False
    """Beyond the paper: give the answer with the best expected F1, and not the likeliest."""
    own_history: bool = False
    """Beyond the paper: evaluate with the model's own earlier answers, as in a live chat."""

    @model_validator(mode="after")
    def _consistent(self) -> "SDNetSettings":
        if self.span_prior and not (self.joint and self.contextual):
            raise ValueError("span_prior needs joint and contextual")
        if self.apart_layers is not None and not self.joint:
            raise ValueError("apart_layers needs joint")
        return self

    def has_onnx(self) -> bool:
        return True
