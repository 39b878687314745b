"""SAE's settings. The defaults are the paper's."""

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from zoo.models.settings import Share, TunedSettings, WindowLength

Relation = Literal["paragraph", "question", "shared"]


class SAESettings(TunedSettings):
    """Select, Answer and Explain."""

    for_prediction = frozenset(
        {
            "top_k",
            "oracle",
            "max_answer_tokens",
            "support_threshold",
            "complete_support",
            "abstain",
            "read_threshold",
            "consensus",
            "cite_answer",
            "trim_answer",
        }
    )
    adjustable = for_prediction | {"annotator", "ranker", "reader", "ranker_length", "reader_length"}
    for_training = TunedSettings.for_training | {
        "span_weight",
        "graded_scores",
        "dropout",
        "ranker_pool",
        "distractor_characters",
        "retype_questions",
    }

    ranker: str = "google-bert/bert-base-uncased"
    """The ranker's encoder: a hub name or a folder."""
    reader: str = "google-bert/bert-base-uncased"
    """The reader's encoder. Beyond the paper, it may be Flan-T5, whose decoder then gives its opinion too."""
    annotator: str = "en_core_web_sm"
    """Finds the sentence graph's mentions: a spaCy model's name or folder, rules, or regex for rules without spaCy."""
    ranker_length: WindowLength = 350
    """The ranker's window, in tokens."""
    reader_length: WindowLength = 512
    """The reader's window, in tokens."""
    top_k: PositiveInt = 2
    """Paragraphs passed to the reader."""
    oracle: bool = False
    """Give the reader the gold paragraphs and not the ranker's."""
    paragraph_attention: bool = True
    """Self-attention across the paragraphs of a question."""
    pairwise: bool = True
    """Rank by pairs won. When false, classify each paragraph."""
    graded_scores: bool = True
    """The paragraph that holds the answer outranks the other gold ones (0/1/2, not 0/1)."""
    pooling: Literal["mixed", "self", "mean"] = "mixed"
    """Sentence pooling: attention plus answer logits, attention alone, or the mean."""
    hops: NonNegativeInt = 3
    """Rounds of message passing. 0 removes the graph."""
    relations: list[Relation] = ["paragraph", "question", "shared"]
    """Edge types: same paragraph, both mention the question, share a mention."""
    head_width: PositiveInt | None = None
    """Width of the graph and of the reader's MLPs. By default the encoder's."""
    dropout: Share = 0.1
    """Dropout on sentence and paragraph vectors."""
    span_weight: NonNegativeFloat = 0.3
    """Weight of the span loss."""
    max_answer_tokens: PositiveInt = 30
    """The longest answer, in tokens."""
    support_threshold: Share = 0.5
    """Probability above which a sentence supports the answer."""
    abstain: bool | Literal["quotes"] = True
    """Mark an answer as a best guess when no sentence supports it. With quotes, a yes or a no is spared."""
    titles: bool = False
    """Beyond the paper: put each paragraph's title before its text."""
    headings: bool = False
    """Beyond the paper: a paragraph's title includes the headings above it."""
    rank_prior: bool = False
    """Beyond the paper: add the score of the ranker encoder's own reranking head, if it has one."""
    ranker_pool: PositiveInt | None = None
    """Beyond the paper: the ranker trains on this many of a question's paragraphs, the gold and the hardest."""
    distractor_characters: NonNegativeInt = 0
    """Beyond the paper: the reader trains on gold paragraphs with hard distractors, up to this much text in all."""
    retype_questions: bool = False
    """Beyond the paper: vary the letter case and the question mark of training questions."""
    chain: bool = False
    """Beyond the paper: choose the first two paragraphs together, knowing which names the other's title."""
    span_prior: bool = False
    """Beyond the paper: add the logits of the reader encoder's own question-answering head."""
    read_threshold: Share = 0.0
    """Beyond the paper: after the best paragraph, read only those of the top_k that are this likely to be needed."""
    consensus: bool = False
    """Beyond the paper: answer with the span of the highest expected F1, and not with the likeliest."""
    trim_answer: bool = False
    """Beyond the paper: drop the sentence's own punctuation from the end of an answer."""
    cite_answer: bool = False
    """Beyond the paper: always cite the sentence that the answer comes from."""
    complete_support: bool = False
    """Beyond the paper: always cite the answer's sentence, and the best sentence of each paragraph read."""

    def has_onnx(self) -> bool:
        return True
