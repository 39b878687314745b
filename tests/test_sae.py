import math
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.support import build, demo, rng, shaken
from zoo.datasets.hotpotqa import HotpotRow
from zoo.models.sae.graph import RELATIONS, sentence_edges, title_links
from zoo.models.sae.ranker import pair_loss, relevance
from zoo.models.sae.reader import GatedGCN, RelationalConvolution, pool_sentences
from zoo.tasks.multihop.labels import answer_spans
from zoo.tasks.multihop.records import MultihopQuestion
from zoo.tasks.types import Exchange, Passage, Query
from zoo.text import mentions
from zoo.text.mentions import find_mentions


def question(context, answer="x", facts=(), text="Who?"):
    return HotpotRow.model_validate(
        {"_id": "q", "question": text, "context": context, "answer": answer, "supporting_facts": facts}
    ).record()


def test_pair_loss_and_relevance_equal_their_formulas():
    torch.manual_seed(0)
    logits, grades, counts = torch.randn(2, 4, 4), torch.tensor([[2, 0, 1, 0], [1, 1, 0, 0]]), [4, 3]
    real = torch.arange(4) < torch.tensor(counts)[:, None]
    terms = []
    for q, count in enumerate(counts):
        for i in range(count):
            chances = {j: 1 / (1 + math.exp(-logits[q, i, j])) for j in range(count) if j != i}
            terms += [-math.log(p if grades[q, i] > grades[q, j] else 1 - p) for j, p in chances.items()]
            assert int(relevance(logits, real)[q, i]) == sum(p > 0.5 for p in chances.values())
    assert pair_loss(logits, grades, real).item() == pytest.approx(sum(terms) / len(terms))


def test_equal_counts_are_ordered_by_probability():
    cycle = torch.tensor([[[0.0, 1, -1], [-1, 0, 5], [1, -5, 0]]])
    assert relevance(cycle, torch.ones(1, 3, dtype=torch.bool)).argsort(descending=True).tolist() == [[1, 0, 2]]


def test_pooling_equals_its_formula():
    states, scores, sentence = torch.randn(7, 3), torch.randn(7), torch.tensor([0, 0, 1, 2, 2, 2, 2])
    for j, vector in enumerate(pool_sentences(states, scores, sentence, 3)):
        own = [k for k in range(7) if sentence[k] == j]
        torch.testing.assert_close(
            vector, sum(scores[k].exp() * states[k] for k in own) / sum(scores[k].exp() for k in own)
        )


@pytest.mark.parametrize(("pooling", "reaches"), [("mixed", True), ("self", False)])
def test_answer_logits_shape_the_sentence_vectors(pooling, reaches, backbones):
    model = build("sae", backbones, pooling=pooling)
    records, preparation = demo(model)
    model.losses(preparation.batch(records[:2], rng()))["support"].backward()
    assert (model.network.reader.span[0].weight.grad is not None) == reaches


def test_the_convolution_equals_pygs():
    from torch_geometric.nn import RGCNConv

    torch.manual_seed(0)
    ours, nodes, edges = shaken(RelationalConvolution(4, 3)), torch.randn(6, 4), torch.randint(3, (3, 12))
    theirs = RGCNConv(4, 4, 3)
    theirs.load_state_dict(ours.state_dict())
    torch.testing.assert_close(ours(nodes, edges), theirs(nodes, edges[1:], edges[0]))


def test_gcn_equals_its_formula():
    torch.manual_seed(0)
    graph, h = GatedGCN(4, hops=3), torch.randn(5, 4)
    edges = [(0, 1, 0), (0, 2, 0), (0, 0, 1), (1, 3, 0), (2, 3, 0), (2, 1, 3), (2, 2, 3)]
    ours, layer = graph(h, torch.tensor(edges).T), graph.convolution
    for _ in range(3):
        rows = []
        for j in range(5):
            u = h[j] @ layer.root + layer.bias
            for r in range(3):
                neighbours = [source for relation, source, target in edges if (relation, target) == (r, j)]
                u = u + sum(h[n] @ layer.weight[r] / len(neighbours) for n in neighbours)
            g = torch.sigmoid(graph.gate(torch.cat([u, h[j]])))
            rows.append(functional.gelu(u) * g + h[j] * (1 - g))
        h = torch.stack(rows)
    torch.testing.assert_close(ours, h)


@pytest.mark.parametrize("annotator", ["rules", "regex"])
def test_the_three_edge_types(annotator):
    texts = [
        "Is Velm near Orsa?",
        "Velm is on a hill.",
        "It is by Lake Tarn.",
        "Orsa is a port.",
        "Lake Tarn is there.",
    ]
    asked, *sentences = find_mentions(annotator, texts, [()] * 5)
    edges = {(RELATIONS[r], a, b) for r, a, b in sentence_edges(asked, sentences, np.array([0, 0, 1, 1])).tolist()}
    one_way = {("paragraph", 0, 1), ("paragraph", 2, 3), ("question", 0, 2), ("shared", 1, 3)}
    assert edges == one_way | {(kind, b, a) for kind, a, b in one_way}


def test_title_links():
    record = question(
        [["Velm (town)", ["Velm faces Salt & Tar."]], ["Salt &amp; Tar", ["A velmish inn."]]], text="Where is Velm?"
    )
    assert title_links(record).tolist() == [[True, False], [False, True], [False, False]]


def test_the_span_label_is_a_whole_word_in_a_supporting_sentence():
    record = question([["A", ["Art is here.", " Arthur met Art."]], ["B", ["Art."]]], "Art", [["A", 1], ["A", 902]])
    assert answer_spans(record) == [(0, 24, 27)]
    assert answer_spans(question([["A", ["It is New\u00a0York."]]], "new \n york", [["A", 0]])) == [(0, 6, 14)]


def test_long_text_is_read_to_its_end_in_one_graph(backbones):
    model = build("sae", backbones, reader=str(backbones / "bert"), ranker_length=32, reader_length=32)
    sentences = [*["The river is in the town."] * 30, "", "It was founded in spring."]
    record = question([["A", sentences], ["B", ["The town."]]], "spring", [["A", 31], ["B", 0]])
    inputs = model.pipeline.preparation({}).batch([record], rng()).inputs
    assert max(map(len, [*inputs.ranker.sequences.ids, *inputs.reader.sequences.ids])) <= 32
    assert inputs.reader.support.nonzero().flatten().tolist() == [30, 31]
    assert [0, 0, 30] in inputs.reader.edges.T.tolist()
    _, start, end = inputs.reader.targets[0]
    read = np.concatenate(inputs.reader.sequences.ids)[inputs.reader.rows]
    assert model.network.reader.encoder.tokenizer.decode(read[start : end + 1].tolist()) == "spring"


def test_top_k_and_oracle_choose_what_is_read(backbones):
    for changes in ({"top_k": 3}, {"top_k": 1}, {"oracle": True}):
        model = shaken(build("sae", backbones, read_threshold=0.0, **changes))
        records, preparation = demo(model, "dev")
        for record, answer in zip(records, model.pipeline.answer(preparation.batch(records)), strict=True):
            assert answer.selected == record.gold() if "oracle" in changes else len(answer.selected) == changes["top_k"]
            assert {title for title, _ in answer.facts} <= {record.paragraphs[i].title for i in answer.selected}


def test_records_with_nothing_to_learn_or_read_are_counted_and_answered(backbones):
    model = build("sae", backbones)
    records = [question([["A", []]]), question([["A", ["", " "]], ["B", ["Text."]]], "absent", [["B", 0]])]
    preparation = model.pipeline.preparation({})
    assert [row["unusable"][0] for row in preparation.featuriser.prepare(records, training=True)] == [1, 1]
    for batch in (records, records[:1]):
        assert model.losses(preparation.batch(batch, rng()))["loss"].isfinite()
        assert not model.pipeline.answer(preparation.batch(batch))[0].answered


@pytest.mark.skipif(not find_spec("en_core_web_sm"), reason="needs en_core_web_sm")
def test_worker_processes_find_the_same_mentions(monkeypatch):
    texts = [f"Tarn Works built {number} iron bridges in London." for number in range(70)]
    alone = mentions.find_mentions("en_core_web_sm", texts, [()] * 70)
    monkeypatch.setattr(mentions, "_TEXTS_FOR_WORKERS", 1)
    assert mentions.find_mentions("en_core_web_sm", texts, [()] * 70) == alone
    assert " london " in alone[-1].phrases


def test_a_long_history_is_shortened_and_the_question_is_not(backbones):
    model = build("sae", backbones, reader=str(backbones / "bert"), ranker_length=48, reader_length=48)
    history = [Exchange(question="the town " * 30, answer="the river")]
    record = MultihopQuestion.from_query(
        Query("1", "who built the bridge", history), [Passage(document="a", text="Bo.")]
    )
    batch = model.pipeline.preparation({}).batch([record])
    read = model.network.ranker.encoder.tokenizer.decode(batch.inputs.ranker.sequences.ids[0].tolist())
    assert "the town the river who built the bridge" in read and model.pipeline.answer(batch)
