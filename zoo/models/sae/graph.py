"""Links between sentences, and between paragraphs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import get_args

import numpy as np

from zoo.models.sae.settings import Relation
from zoo.tasks.multihop.records import MultihopQuestion
from zoo.text.mentions import Mentions, plain, title_phrase

RELATIONS: tuple[str, ...] = get_args(Relation)


def sentence_edges(question: Mentions, sentences: Sequence[Mentions], paragraphs: np.ndarray) -> np.ndarray:
    """(edges, 3) rows of relation, source and target. `paragraphs` gives each sentence's paragraph."""
    count = len(sentences)
    together = paragraphs[:, None] == paragraphs
    on_topic = np.array([any(phrase in item.words for phrase in question.phrases) for item in sentences], dtype=bool)
    holders = defaultdict(list)
    for index, item in enumerate(sentences):
        for phrase in item.phrases:
            holders[phrase].append(index)
    sharing = np.zeros((count, count), dtype=bool)
    for indices in holders.values():
        if len(indices) > 1:
            sharing[np.ix_(indices, indices)] = True
    adjacency = [together & ~np.eye(count, dtype=bool), np.outer(on_topic, on_topic) & ~together, sharing & ~together]
    return np.argwhere(np.stack(adjacency))


def title_links(record: MultihopQuestion) -> np.ndarray:
    """(1 + paragraphs, paragraphs): whether the question (row 0) or a paragraph names another paragraph's title."""
    titles = [title_phrase(paragraph.title) for paragraph in record.paragraphs]
    texts = [plain(record.question), *(plain(paragraph.text) for paragraph in record.paragraphs)]
    # A paragraph names its own title, and so those of its namesakes: that is no link.
    return np.array(
        [
            [bool(title) and title != own and title in text for title in titles]
            for own, text in zip(["", *titles], texts, strict=True)
        ]
    )
