"""SAE's ranking and sentence graph, for looking at."""

import numpy as np

from zoo.data.features import Features
from zoo.models.matrix import LabelledMatrix
from zoo.models.sae.graph import RELATIONS
from zoo.models.sae.ranker import Ranking, ranked
from zoo.models.sae.reader import Reading
from zoo.tasks.multihop.records import MultihopQuestion


def matrices(
    record: MultihopQuestion, ranking: Ranking, features: Features, reading: Reading
) -> dict[str, LabelledMatrix]:
    order = ranked(ranking)[0].tolist()
    names = [record.paragraphs[i].title or record.paragraphs[i].document for i in order]
    found = {}
    if ranking.pairs is not None:
        wins = ranking.pairs[0].sigmoid().numpy() * (1 - np.eye(len(order)))
        found["outranks"] = LabelledMatrix(wins[np.ix_(order, order)], names, names)
    if ranking.chains is not None:
        chances = 2 * ranking.chains[0].flatten().softmax(0).view(len(order), -1).numpy()
        found["pairs"] = LabelledMatrix(chances[np.ix_(order, order)], names, names)

    nodes = zip(features["node_paragraph"], features["node_sentence"], strict=True)
    sentences = [record.paragraphs[p].text[slice(*record.paragraphs[p].sentences[s])] for p, s in nodes]
    found["support"] = LabelledMatrix(reading.support[: len(sentences), None].sigmoid().numpy(), sentences, ["support"])
    adjacency = np.zeros((len(RELATIONS), len(sentences), len(sentences)))
    adjacency[tuple(features["edges"].reshape(-1, 3).T)] = 1
    return found | {
        f"{name}_edges": LabelledMatrix(adjacency[i], sentences, sentences) for i, name in enumerate(RELATIONS)
    }
