"""What SAE's small preset adds to the paper."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from tests.support import build, demo, rng, shaken
from tests.test_sae import question
from zoo.layers.common import Ragged
from zoo.layers.t5_reader import T5Reader
from zoo.models.calibration import Calibration, judge
from zoo.models.sae.decoding import decode
from zoo.models.sae.distractors import hardest_first, ranked_in_training, read_in_training
from zoo.models.sae.ranker import needed
from zoo.models.sae.reader import Reading
from zoo.models.sae.settings import SAESettings
from zoo.models.sae.spans import token_f1
from zoo.tasks.multihop.records import MultihopQuestion
from zoo.tasks.types import Alternative, Answer, Passage, Query
from zoo.text.quoting import trimmed_quote
from zoo.text.variation import retyped
from zoo.text.windows import Sequences


def test_the_decoders_first_step_equals_the_stock_models(backbones):
    reader = T5Reader(str(backbones / "t5"), lora_rank=0).eval()
    stock = transformers.T5ForConditionalGeneration.from_pretrained(backbones / "t5")
    sequences = Sequences()
    for length in (30, 4):
        sequences.add_pair(reader.tokenizer, rng().integers(5, 200, 3), rng().integers(5, 200, length), 512)
    states, ids = reader(sequences, np.arange(sequences.total)), torch.tensor(np.concatenate(sequences.ids)).long()
    step = reader.first_step(states, ids, Ragged.of([len(own) for own in sequences.ids]))
    for row, own in enumerate(torch.tensor(own).long() for own in sequences.ids):
        logits = stock(own[None], decoder_input_ids=torch.tensor([[0]])).logits[0, 0]
        torch.testing.assert_close(step.tokens[row, : len(own)], logits[own], atol=1e-3, rtol=1e-3)
        torch.testing.assert_close(
            step.yes_no[row], logits[reader.yes_no_ids].view(2, 2).logsumexp(1), atol=1e-3, rtol=1e-3
        )


def test_the_rerankers_own_score_is_part_of_the_ranking(backbones):
    model = build("sae", backbones, ranker=str(backbones / "reranker"))
    records, preparation = demo(model, "dev")
    inputs, ranker = preparation.batch(records[:1]).inputs.ranker, model.network.ranker
    before = ranker(inputs).singles
    ranker.encoder.score_head[1].bias.data += 10
    torch.testing.assert_close(ranker(inputs).singles, before + 4)


BRIDGES = [
    ["Weather", ["It rains in spring."]],
    ["Bridge", ["The iron bridge was built by Tarn."]],
    ["Toll", ["The iron bridge has a toll."]],
    ["Firm", ["Tarn built an iron bridge elsewhere."]],
    ["Mill", ["The mill was built of stone."]],
]


def test_training_takes_the_hardest_distractors_and_none_that_holds_the_answer():
    record = question(BRIDGES, "Tarn", [["Bridge", 0]], "Who built the iron bridge?")
    assert hardest_first(record) == [3, 2, 4, 0]
    assert ranked_in_training(record, SAESettings(ranker_pool=3)) == [1, 2, 3]
    assert read_in_training(record, SAESettings()) == [1]
    assert read_in_training(record, SAESettings(distractor_characters=10**9)) == [0, 1, 2, 4]
    hopeless = record.model_copy(update={"answer": "", "answerable": False, "facts": []})
    assert read_in_training(hopeless, SAESettings(distractor_characters=1)) == [1]


def test_a_distractors_sentences_are_taught_not_to_be_support(backbones):
    model = build("sae", backbones, distractor_characters=10**9, ranker_pool=3)
    record = question(BRIDGES, "Tarn", [["Bridge", 0]], "Who built the iron bridge?")
    inputs = model.pipeline.preparation({}).batch([record], rng()).inputs
    assert inputs.ranker.grades.tolist() == [2, 0, 0] and inputs.reader.support.tolist() == [1, 0]


def test_only_likely_paragraphs_are_read(backbones):
    model = shaken(build("sae", backbones, top_k=4, read_threshold=0.4))
    records, preparation = demo(model, "dev")
    batch = preparation.batch(records)
    chances, answers = needed(model.network.ranker(batch.inputs.ranker)), model.pipeline.answer(batch)
    for row, answer in zip(chances, answers, strict=True):
        assert answer.selected and sum(row[index] < 0.4 for index in answer.selected) <= 1
    assert min(len(answer.selected) for answer in answers) < 4


def test_a_paragraph_is_read_under_its_headings(backbones):
    model = build("sae", backbones)
    passage = Passage(document="a", text="It is ten.", title="Toll", headings=("Town", "Roads", "Bridge", "Toll"))
    record = MultihopQuestion.from_query(Query("1", "what is it"), [passage])
    ids = model.pipeline.preparation({}).batch([record]).inputs.ranker.sequences.ids[0]
    assert "town>bridge>toll:itisten" in model.network.ranker.encoder.tokenizer.decode(ids.tolist()).replace(" ", "")


def test_questions_are_retyped_in_every_habit_and_keep_their_words():
    questions = [f"Who built bridge {number}?" for number in range(100)]
    assert [retyped(text).lower().rstrip("?") for text in questions] == [text.lower()[:-1] for text in questions]
    assert len({(text.islower(), text.endswith("?")) for text in map(retyped, questions)}) == 4


@pytest.mark.parametrize(
    ("sentence", "quote", "expected"),
    [
        ("The rate is 3.75%.", " 3.75%.", "3.75%"),
        ("It is low (3%).", "3%).", "3%"),
        ("Use form A (red), or B.", "form A (red),", "form A (red)"),
        ("It is made in the U.S.", "the U.S.", "the U.S."),
        ("Tarn Inc. built it.", "Tarn Inc.", "Tarn Inc."),
        (".", ".", "."),
    ],
)
def test_a_quote_loses_the_sentences_punctuation(sentence, quote, expected):
    start = sentence.index(quote)
    assert sentence[slice(*trimmed_quote(sentence, start, start + len(quote), len(sentence)))] == expected


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 4)), min_size=1, max_size=5))
def test_token_f1_equals_its_formula(spans):
    firsts, extra = np.array(spans).T
    tokens = [set(range(first, first + more + 1)) for first, more in spans]
    expected = [[2 * len(one & other) / (len(one) + len(other)) for other in tokens] for one in tokens]
    np.testing.assert_allclose(token_f1(firsts, firsts + extra), expected)


def decoded(backbones, context, starts, ends, **changes):
    """The answer when the reader gives these logits to the first token at each of these words."""
    model, record = build("sae", backbones, **changes), question(context)
    (features,) = model.pipeline.featuriser({}).readings([record], [range(len(context))])
    places = zip(
        features["node_paragraph"][features["token_node"]], features["token_start"], features["token_end"], strict=True
    )
    words = [record.paragraphs[index].text[start:end].strip() for index, start, end in places]
    start, end = (torch.tensor([logits.get(word, -30.0) for word in words]) for logits in (starts, ends))
    reading = Reading(start, end, torch.full([len(features["node_paragraph"])], -3.0), torch.tensor([9.0, 0, 0]))
    return decode(record, features, reading, model.settings)


def test_a_rival_answer_is_shown_with_its_own_evidence(backbones):
    context = [["A", ["It is the river.", " It is here."]], ["B", ["It is the town."]], ["C", ["It is the river."]]]
    logits = {"river": 0.0, "town": -0.5}
    answer = decoded(backbones, context, logits, logits)
    assert (answer.text, [item.text for item in answer.evidence]) == ("river", ["It is the river."])
    (other,) = answer.alternatives
    assert (other.text, other.evidence[0].document) == ("town", "B") and other.score < answer.score


@pytest.mark.parametrize(("consensus", "expected"), [(False, "river"), (True, "river in the")])
def test_consensus_prefers_the_span_that_most_others_agree_with(consensus, expected, backbones):
    ends = {"river": 0.1, "in": -0.5, "the": 0.0, "town": 0.0}
    assert (
        decoded(backbones, [["A", ["A river in the town."]]], {"river": 0.0}, ends, consensus=consensus).text
        == expected
    )


@pytest.mark.parametrize(("abstain", "answered"), [(True, False), ("quotes", False), (False, True)])
def test_a_quote_that_nothing_supports_is_a_best_guess(abstain, answered, backbones):
    logits = {"river": 0.0}
    assert decoded(backbones, [["A", ["The river."]]], logits, logits, abstain=abstain).answered == answered


def test_the_threshold_is_a_setting_and_can_be_undone():
    answer = Answer(id="1", text="a", score=0.5, signals={"x": 0.0}, alternatives=[Alternative(text="b", score=0.25)])
    unsupported = Answer(id="2", text="a", answered=False, signals={"x": 9.0})
    calibration = Calibration(weights={"x": 1.0}, bias=-np.log(4), threshold=0.3)
    judge([answer], calibration, None)
    assert (answer.answered, answer.score, answer.alternatives[0].score) == (
        False,
        pytest.approx(0.2),
        pytest.approx(0.1),
    )
    judge([answer, unsupported], calibration, 0.1)
    assert answer.answered and not unsupported.answered
