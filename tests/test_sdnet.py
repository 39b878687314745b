import json
import zipfile

import numpy as np
import pytest
import torch

from benchmarks.plain import PlainBiLSTM
from tests.support import SHARED, assert_same_answers, build, demo, demo_file, frozen_bert, needs_shared, rng, shaken
from zoo.datasets.coqa import CoQA, turn_scores
from zoo.datasets.reading import read_records
from zoo.errors import UserError
from zoo.models.loading import load_module
from zoo.models.sdnet import features
from zoo.models.sdnet.cues import YesNoCues
from zoo.models.sdnet.layers import Attention, BiLSTM, LayerMix, OutputLayer, SequenceDropout
from zoo.models.sdnet.state_cache import StateCache
from zoo.tasks.conversation.labels import SpanFinder
from zoo.tasks.conversation.records import Conversation, Turn
from zoo.tasks.types import Passage
from zoo.text.glove import GloVe
from zoo.text.words import END, START, annotate, word_hash

OFF = SequenceDropout(0.0, True)
APART = {"joint": False, "span_prior": False, "question_first": False}
MODES = pytest.mark.parametrize("mode", [{}, APART], ids=["joint", "apart"])


def on_bert(backbones, **changes):
    return build("sdnet", backbones, **frozen_bert(backbones) | changes)


def conversation(story, *pairs):
    turns = [Turn(number=i, question=question, answer=answer) for i, (question, answer) in enumerate(pairs, 1)]
    return Conversation(id="s", passages=[Passage(document="s", text=story)], turns=turns)


def inputs_of(model, record, training=False):
    return model.pipeline.preparation({}).batch([record], rng() if training else None).inputs[0][0]


def logits(model, record):
    inputs = inputs_of(model, record)
    return model.network(inputs)


def softmax(scores):
    return [score.exp() / sum(other.exp() for other in scores) for score in scores]


def test_layer_mix_equals_its_formula(backbones):
    model = shaken(on_bert(backbones, **APART))
    inputs = inputs_of(model, conversation("The zqx river", ("Why?", "x")))
    ids = torch.tensor(inputs.jobs[0].sequences.ids[0])[None]
    mix = model.network.reader.mix
    ours = mix(model.network.encoding([inputs])[0].states[0])
    model.network.encoder.model.set_attn_implementation("eager")
    layers = model.network.encoder.model(ids, output_hidden_states=True).hidden_states[1:]
    for word, tokens in enumerate([[1], [2, 3, 4], [5]]):
        expected = sum(
            weight * sum(layer[0, p] for p in tokens) / len(tokens)
            for weight, layer in zip(softmax(mix.alpha), layers, strict=True)
        )
        torch.testing.assert_close(ours[word], mix.gamma * expected, atol=1e-5, rtol=1e-4)
    assert not LayerMix(1).alpha.requires_grad


@pytest.mark.parametrize("to_self", [False, True])
def test_attention_equals_its_formula(to_self):
    torch.manual_seed(0)
    layer = Attention(5, 4, OFF)
    layer.diagonal.data.normal_()
    shared, own, b, c = torch.randn(1, 3, 2), torch.randn(2, 3, 3), torch.randn(2, 3, 5), torch.randn(2, 3, 6)
    real = torch.tensor([[True, True, True], [True, True, False]])
    ours, a = layer([shared, own], None if to_self else [b], c, real), torch.cat([shared.expand(2, -1, -1), own], 2)
    u, d = layer.projection.weight, torch.diag(layer.diagonal)
    for n in range(2):
        for i in range(3):
            others = [j for j in range(3) if real[n, j] and not (to_self and i == j)]
            weights = softmax([(u @ a[n, i]).relu() @ d @ (u @ (a if to_self else b)[n, j]).relu() for j in others])
            torch.testing.assert_close(ours[n, i], sum(w * c[n, j] for w, j in zip(weights, others, strict=True)))


def test_output_layer_equals_its_formula():
    torch.manual_seed(0)
    layer, words, question = OutputLayer(4, 3, OFF), torch.randn(5, 4), torch.randn(4)
    layer.special_bias.data.normal_()
    start, end, special = (part[0] for part in layer(words[None], question[None]))

    def pooled(scores):
        return sum(weight * word for weight, word in zip(softmax(scores), words, strict=True))

    starts = [word @ (layer.start.weight @ question + layer.start.bias) for word in words]
    t = layer.gru(pooled(starts), question)
    torch.testing.assert_close(start, torch.stack(starts))
    torch.testing.assert_close(end, torch.stack([word @ (layer.end.weight @ t + layer.end.bias) for word in words]))
    for k, (matrix, bias) in enumerate(zip(*(part.split(4) for part in layer.special_focus.parameters()), strict=True)):
        focus = pooled([word @ (matrix @ question + bias) for word in words])
        torch.testing.assert_close(special[k], layer.special[k] @ focus + layer.special_bias[k])


def test_lstms_never_read_padding():
    layer, x = BiLSTM(3, 2, OFF), torch.randn(2, 5, 3)
    padded = layer([x], torch.arange(5) < torch.tensor([[5], [2]]))
    torch.testing.assert_close(padded[1, :2], layer([x[1:, :2]])[0])


@pytest.mark.parametrize("variational", [True, False])
def test_variational_dropout_shares_its_mask_over_positions(variational):
    dropped = SequenceDropout(0.5, variational)(torch.ones(2, 9, 40))
    assert (dropped == 0).any() and bool((dropped == dropped[:, :1]).all()) == variational


@MODES
@pytest.mark.parametrize("budget", [1.0, 1e-4, 0.0])
def test_cached_equals_uncached_within_the_budget(mode, budget, backbones, monkeypatch, tmp_path):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path))
    model = on_bert(backbones, **mode)
    records, _ = demo(model)
    expected = [logits(model, record) for record in records]
    model.network.encoding.cache, calls = StateCache("key", budget, needed=0), []
    for _ in range(2):
        calls.clear()
        hook = model.network.encoder.register_forward_hook(lambda *_: calls.append(1))
        assert all(torch.equal(logits(model, record), known) for record, known in zip(records, expected, strict=True))
        hook.remove()
    assert bool(calls) == (budget < 1)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.safetensors")) <= budget * 1e9 * 1.01


def test_the_encoder_is_frozen_and_has_no_dropout(backbones):
    model = on_bert(backbones).train()
    records, preparation = demo(model)
    batch, before = (
        preparation.batch(records[:1], rng()),
        {k: v.clone() for k, v in model.network.encoder.state_dict().items()},
    )
    states = model.network.encoding(batch.inputs[0])[0].states
    model.losses(batch)["loss"].backward()
    torch.optim.AdamW(model.parameters(), lr=1.0).step()
    torch.testing.assert_close(
        (dict(model.network.encoder.state_dict()), model.network.encoding(batch.inputs[0])[0].states),
        (before, states),
        atol=0,
        rtol=0,
    )


@MODES
def test_a_turn_never_sees_its_own_or_a_later_answer(mode, backbones):
    model = shaken(on_bert(backbones, **mode))
    record = demo(model)[0][0]
    turns = [
        turn if i < 2 else turn.model_copy(update={"answer": "the", "rationale": (0, 3)})
        for i, turn in enumerate(record.turns)
    ]
    ours, theirs = logits(model, record), logits(model, record.model_copy(update={"turns": turns}))
    torch.testing.assert_close(ours[:3], theirs[:3], atol=1e-4, rtol=1e-4)
    assert not torch.allclose(ours[3], theirs[3], atol=1e-3)


@pytest.mark.parametrize(("rationale", "place"), [(None, 1), ((19, 37), 6)])
def test_the_loss_is_that_of_the_span_in_the_rationale(rationale, place, backbones):
    model = shaken(on_bert(backbones))
    record = conversation(
        "A red boat sank. The Red boat was old.", ("Did it?", "yes"), ("What?", "red boat"), ("Who?", "x")
    )
    record.turns[1] = record.turns[1].model_copy(update={"rationale": rationale})
    chances = logits(model, record).softmax(1)
    expected = -(chances[0, 0].log() + chances[1, 3 + 15 * place + 1].log()) / 2
    torch.testing.assert_close(model.losses(model.pipeline.preparation({}).batch([record], rng()))["loss"], expected)


@pytest.mark.parametrize(
    ("question", "covered", "all_found", "denied"),
    [
        ("Was the boat red?", 1, True, False),
        ("Did Mara swim?", 1, True, True),
        ("Was the boat green?", 0.5, False, False),
        ("Did the bell ring?", 1, True, False),
        ("Was it?", 0, True, False),
    ],
)
def test_cues_come_from_the_closest_sentence(question, covered, all_found, denied):
    story, asked = annotate("rules", ["The boat was red. Mara didn't swim! The bell rings, but not often", question])
    cues = YesNoCues(story)(asked, "no")
    assert (cues[0], cues[1], cues[4], cues[8:10]) == (covered, all_found, denied, [False, True])


def test_cues_move_yes_against_no_and_nothing_else(backbones):
    model = shaken(on_bert(backbones, yes_no_cues=True))
    record = conversation("The boat was red.", ("Was it red?", "yes"))
    before = logits(model, record)
    model.network.reader.cue_weights.data += 1
    change = (logits(model, record) - before)[0]
    assert change[0] > 0 and change[1].item() == pytest.approx(-change[0].item(), abs=1e-4) and not change[2:].any()


def test_special_labels_are_assigned_and_an_unusable_turn_stays_in_history(backbones):
    model = on_bert(backbones)
    record = conversation(
        "The boat is red.", ("A?", "Yes."), ("B?", "NO"), ("C?", "Unknown"), ("D?", "seven"), ("E?", "red")
    )
    inputs = inputs_of(model, record, training=True)
    assert inputs.targets.tolist() == [0, 1, 2, features.IGNORED, 3 + 3 * 15]
    assert "seven" in model.network.encoder.tokenizer.decode(inputs.jobs[0].sequences.ids[4].tolist())


@MODES
def test_long_passages_overlap_and_a_long_history_never_cuts_the_question(mode, backbones):
    model = on_bert(backbones, length=48, **mode)
    record = conversation(
        "the river is long . " * 40,
        ("the town " * 60 if mode else "the town", "a boat " * 40),
        ("who built the bridge", "x"),
    )
    inputs, tokenizer = inputs_of(model, record), model.network.encoder.tokenizer
    everything = [ids for job in inputs.jobs for ids in job.sequences.ids]
    assert all(
        len(ids) <= 48 and ids[0] == tokenizer.opening[0] and ids[-1] == tokenizer.closing[0] for ids in everything
    )
    assert "who built the bridge" in tokenizer.decode(everything[-1].tolist())
    assert len(inputs.words) == 200 and (np.diff(inputs.jobs[0].words.offsets)[:200] == 1).all()


@MODES
def test_a_story_in_several_passes_gives_the_same_result(mode, backbones, monkeypatch):
    model = shaken(on_bert(backbones, **mode))
    records, preparation = demo(model)
    results = []
    for words in (features._WORDS_AT_ONCE, 300):
        monkeypatch.setattr(features, "_WORDS_AT_ONCE", words)
        monkeypatch.setattr("zoo.models.sdnet.module._MOST_WORDS_HELD", words)
        results.append(
            (model.losses(preparation.batch(records[:1], rng())), model.pipeline.answer(preparation.batch(records[:1])))
        )
    torch.testing.assert_close(results[0][0], results[1][0])
    assert_same_answers(results[0][1], results[1][1])


def test_own_history_equals_feeding_back_its_answers(backbones):
    model, live = (shaken(on_bert(backbones, own_history=own)) for own in (False, True))
    records, preparation = demo(model)
    record = records[0]
    answers = live.pipeline.answer(preparation.batch([record]))
    for texts in ([answer.text for answer in answers], [None] * 6):
        turns = [turn.model_copy(update={"answer": text}) for turn, text in zip(record.turns, texts, strict=True)]
        assert_same_answers(
            model.pipeline.answer(preparation.batch([record.model_copy(update={"turns": turns})])), answers
        )


def test_an_ensemble_averages_probabilities(backbones, cli, tmp_path):
    members = [shaken(on_bert(backbones, **mode)) for mode in ({}, APART | {"max_answer_words": 4})]
    for number, member in enumerate(members):
        member.save(tmp_path / str(number))
    flags = ["--format", "jsonl", "--trainer.precision", "32-true"]
    lines = cli("predict", "--model", "0", "1", "--data", demo_file("sdnet"), *flags).out.splitlines()
    mean, short = (logits(member, demo(member, "dev")[0][0]).softmax(1).detach() / 2 for member in members)
    mean[:, :3] += short[:, :3]
    mean[:, 3:].unflatten(1, (-1, 15))[:, :, :4] += short[:, 3:].unflatten(1, (-1, 4))
    assert [json.loads(line)["score"] for line in lines[:6]] == pytest.approx(mean.amax(1).tolist(), abs=1e-5)


def test_glove_serves_words_first_met_at_prediction(backbones, tmp_path):
    text = "the 1 2\r\n. . . 3 4\r\nVelm 5 6\r\n\r\nquokka 7 8\r\n"
    path = tmp_path / "vectors.txt"
    path.write_text(text, encoding="utf-8-sig", newline="")
    with zipfile.ZipFile(tmp_path / "vectors.zip", "w") as archive:
        archive.writestr("vectors.txt", text)
    words = ["The", ". . .", "Velm", "velm"]
    hashes = [np.array([word_hash(fold(word)) for word in words]) for fold in (str, str.lower)]
    for source in (path, tmp_path / "vectors.zip"):
        assert GloVe(str(source)).vectors(*hashes).tolist() == [[1, 2], [3, 4], [5, 6], [0, 0]]
    on_bert(backbones, word_vectors=str(path)).save(tmp_path / "saved")
    assert inputs_of(load_module(tmp_path / "saved"), conversation("Quokka", ("Who?", None))).vectors[0].tolist() == [
        7,
        8,
    ]
    path.write_text("the 1 3\n")
    with pytest.raises(UserError, match="has changed"):
        load_module(tmp_path / "saved")


def gold_span(story, answer, rationale=None):
    (words,) = annotate("rules", [story])
    found = SpanFinder(story, words[:, START], words[:, END], 15).find(answer, rationale)
    return found and (words[found[0], START], words[found[1], END])


def test_gold_spans_prefer_the_rationale_and_then_the_best_overlap():
    story = "A red hat. Bo's red cap isn't old."
    assert gold_span(story, "Red.", (11, 30)) == (16, 19)
    assert gold_span(story, "it was Bo's cap") == (11, 23)
    assert gold_span(story, "blue") is None


@needs_shared
def test_gold_spans_score_near_the_limit():
    scores = []
    for record in read_records(CoQA(), [SHARED / "data/coqa/coqa-dev-v1.0.json"], labelled=True):
        (words,) = annotate("rules", [record.story])
        finder = SpanFinder(record.story, words[:, START], words[:, END], 15)
        for turn in record.turns:
            found = finder.find(turn.answer, turn.rationale)
            text = turn.special() or (record.story[words[found[0], START] : words[found[1], END]] if found else "")
            scores.append(turn_scores(text, [turn.answer, *turn.other_answers])["f1"])
    print(f"gold span F1 {100 * np.mean(scores):.1f}")
    assert np.mean(scores) >= 0.92


def test_a_wide_lstm_trains_as_the_stock_one():
    ours = BiLSTM(40, 3, SequenceDropout(0, True))
    stock, x = PlainBiLSTM(ours), torch.randn(2, 5, 40, requires_grad=True)
    real = torch.arange(5) < torch.tensor([[5], [3]])
    found = []
    for layer, weight in ((ours, ours.leftward.weight_ih_l0), (stock, stock.lstm.weight_ih_l0_reverse)):
        states = layer([x], real)[real]
        found.append([states, *torch.autograd.grad(states.square().sum(), [x, weight])])
    torch.testing.assert_close(*found)


def test_the_paper_preset_follows_the_code_behind_the_published_score(backbones):
    model = build(
        "sdnet",
        backbones,
        "paper",
        encoder=str(backbones / "bert"),
        annotator="rules",
        word_vectors="encoder",
        word_width=200,
    ).train()
    reader, seen = model.network.reader, {}
    assert all((layer.diagonal == 1).all() for layer in (*reader.attentions, reader.passage_attention))
    assert reader.output.special_bias.requires_grad
    # History of word: the word's vector and two LSTMs' states, and nothing of the encoder's.
    assert reader.attentions[0].projection.in_features == 200 + 4 * model.settings.hidden

    reader.word_attention.register_forward_pre_hook(lambda _, inputs: seen.update(attention=inputs))
    reader.output.gru.register_forward_pre_hook(lambda _, inputs: seen.update(pooled=inputs[1]))
    records, preparation = demo(model)
    model.losses(preparation.batch(records[:1], rng()))
    (askers,), (keys,), values, real = seen["attention"]
    assert askers.all() and keys[real].all() and values[real].all()
    assert 0.15 < (seen["pooled"] == 0).float().mean() < 0.45
