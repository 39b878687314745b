"""SDNet over a T5 whose lower layers read the passage once."""

import numpy as np
import pytest
import torch

from tests.support import build, demo, rng, shaken, trained_weights
from zoo.datasets.coqa import turn_scores
from zoo.errors import UserError
from zoo.models.sdnet.decoding import decode, word_f1
from zoo.models.sdnet.excerpts import excerpt
from zoo.models.sdnet.module import rationale_losses
from zoo.tasks.conversation.records import Conversation, Turn
from zoo.tasks.types import Passage
from zoo.text.quoting import with_signs
from zoo.text.words import END, START, annotate

STORY = "The boat is red . Mara built the bridge over the river , and the town was old . "


def conversation(texts, *pairs, headings=()):
    turns = [Turn(number=i, question=question, answer=answer) for i, (question, answer) in enumerate(pairs, 1)]
    passages = [Passage(document=str(i), text=text, headings=headings) for i, text in enumerate(texts)]
    return Conversation(id="s", passages=passages, turns=turns)


def inputs_of(model, *records):
    return [story[0] for story in model.pipeline.preparation({}).batch(records, rng()).inputs]


def masked_reference(encoder, window, question):
    """Stock layers on one whole sequence, with the question hidden from the passage in the lower ones."""
    stack, size = encoder.model.encoder, len(window) + len(question)
    bias = stack.block[0].layer[0].SelfAttention.compute_bias(size, size)
    hidden = bias.clone()
    hidden[..., : len(window), len(window) :] = -1e9
    x, states = stack.embed_tokens(torch.tensor(np.concatenate([window, question]))[None]), []
    for number, block in enumerate(stack.block):
        x = block(x, position_bias=hidden if number < encoder.apart else bias)[0]
        states.append(stack.final_layer_norm(x)[0])
    return torch.stack(states[-encoder.layers :], 1)


@pytest.mark.parametrize("apart", [0, 1])
def test_shared_reading_equals_masked_stock_layers_and_so_do_its_gradients(apart, backbones):
    model = shaken(build("sdnet", backbones, apart_layers=apart, length=300))
    encoder = model.network.encoder
    records = [
        conversation([STORY * 22], ("who built it", "Mara"), ("was the town by the river old", "yes"), ("what", "red")),
        conversation([STORY], ("what is red", "boat")),
    ]
    jobs = [inputs.jobs[0] for inputs in inputs_of(model, *records)]
    assert len(jobs[0].windows) > 1
    ours = model.network.encoding.shared.states(jobs)
    pairs = [(window, question) for job in jobs for question in job.questions for window in job.windows]
    theirs = torch.cat([masked_reference(encoder, *pair) for pair in pairs])
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-3)
    weights, direction = [p for p in encoder.parameters() if p.requires_grad], torch.randn_like(ours)
    gradients = [torch.autograd.grad(states, weights, direction) for states in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=2e-2, rtol=1e-2)


@pytest.mark.parametrize("length", [32, 70, 512])
def test_each_word_gets_its_own_tokens_among_headings_and_windows(length, backbones):
    model = build("sdnet", backbones, length=length, retype_questions=False)
    record = conversation(
        [STORY, "the river", STORY * 3], ("who built it", "Mara"), ("what", "red"), headings=("town",)
    )
    (inputs,) = inputs_of(model, record)
    (job,), tokenizer = inputs.jobs, model.network.encoder.tokenizer
    assert max(map(len, job.windows)) <= length and tokenizer.decode(job.windows[0].tolist()).startswith("town")
    read = [tokenizer.decode(ids.tolist()) for ids in np.split(job.ids()[job.words.rows], job.words.offsets[1:-1])]
    words = [record.story[start:end] for start, end in inputs.words[:, [START, END]]] * 2
    words += [item.text[start:end] for item in inputs.asked.value for start, end in item.words[:, [START, END]]]
    assert read == [tokenizer.decode(ids.tolist()) for ids in tokenizer.ids(words)]


def test_a_story_gives_the_same_logits_alone_and_in_a_batch(backbones):
    model = shaken(build("sdnet", backbones))
    passes = inputs_of(model, *demo(model)[0][:3])
    torch.testing.assert_close(model.network.logits(passes), list(map(model.network, passes)), atol=1e-3, rtol=1e-3)


def test_a_batch_of_long_stories_is_recomputed_and_gives_the_same_gradients(backbones, monkeypatch):
    model, found = shaken(build("sdnet", backbones)), []
    records, preparation = demo(model)
    for most in (100_000, 100):
        monkeypatch.setattr("zoo.models.sdnet.module._MOST_WORDS_HELD", most)
        held = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x, held=held: held.append(x.numel()) or x, lambda x: x):
            loss = model.losses(preparation.batch(records[:2], rng()))["loss"]
        found.append((sum(held), torch.autograd.grad(loss, list(trained_weights(model).values()))))
    assert found[1][0] < found[0][0] / 10
    torch.testing.assert_close(found[0][1], found[1][1], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("encoder", "apart", "problem"), [("bert", 1, "needs a T5"), ("t5", 2, "less than 2")])
def test_apart_layers_is_refused_where_it_cannot_apply(encoder, apart, problem, backbones):
    with pytest.raises(UserError, match=problem):
        build("sdnet", backbones, encoder=str(backbones / encoder), apart_layers=apart)


def test_a_chat_reads_its_passage_once_until_the_weights_change(backbones, monkeypatch):
    pipeline, calls = shaken(build("sdnet", backbones)).pipeline, []
    read = pipeline.network.encoder.read_passages
    monkeypatch.setattr(pipeline.network.encoder, "read_passages", lambda given: calls.append(1) or read(given))
    batch = pipeline.preparation({}).batch([conversation([STORY], ("who", None), ("what", None), ("why", None))])
    first = pipeline.answer(batch)
    assert len(first) == 3 and len(calls) == 1
    shaken(pipeline.network)
    pipeline.weights_changed()
    assert pipeline.answer(batch) != first and len(calls) == 2


def test_the_rationale_loss_equals_its_formula():
    logits, marked = torch.randn(2, 3 + 4 * 2), torch.tensor([[False, True, True, False], [False] * 4])
    spans = logits[0, 3:].exp()
    expected = torch.stack([-(spans[2:6].sum() / spans.sum()).log(), torch.zeros(())])
    torch.testing.assert_close(rationale_losses(logits, marked), expected)


@pytest.mark.parametrize("seed", range(20))
def test_an_excerpt_is_short_and_keeps_its_rationale(seed):
    random = rng(seed)
    texts = [" ".join(f"Fact {p}-{i} is here." for i in range(random.integers(1, 40))) for p in range(3)]
    record = conversation(texts, (f"Which of {seed}?", "here"))
    passage = int(random.integers(3))
    start = record.passage_starts()[passage] + int(random.integers(len(texts[passage]) - 10))
    record.turns[0] = record.turns[0].model_copy(update={"rationale": (start, start + 10)})
    cut = excerpt(record, 200)
    assert len(cut.story) <= 240 and cut.story in record.story
    assert cut.story[slice(*cut.turns[0].rationale)] == record.story[start : start + 10]


def test_an_unanswerable_question_keeps_the_text_that_is_most_like_it():
    text = "Rain fell all day. " * 30 + "The bridge is old. " + "Rain fell all day. " * 30
    cut = excerpt(conversation([text], ("Who built the bridge?", "unknown")), 100)
    assert "bridge" in cut.story and len(cut.story) <= 100
    whole = conversation([text], ("Is the bridge old?", "yes"))
    assert excerpt(whole, 100) == whole


def test_word_f1_is_coqas():
    texts = ["the red boat", "Red, red boat!", "a town", "boat of the town"]
    expected = [[turn_scores(one, [other])["f1"] for other in texts] for one in texts]
    assert word_f1(texts) == pytest.approx(np.array(expected))


def decoded(text, special, spans, consensus):
    (words,) = annotate("rules", [text])
    chances = torch.zeros(len(words), 4)
    for place, chance in spans.items():
        chances[place] = chance
    chances = torch.cat([torch.tensor(special), chances.flatten()])
    return decode(conversation([text], ("What?", None)), 0, words, chances, 0.0, consensus)


def test_consensus_adds_up_spans_that_agree_and_shows_a_rival():
    given = ("Red boat sank. Old town fell.", [0.0, 0.0, 0.3], {(0, 1): 0.25, (1, 0): 0.15, (0, 2): 0.1, (4, 1): 0.2})
    assert not decoded(*given, consensus=False).answered
    answer = decoded(*given, consensus=True)
    assert (answer.text, answer.score) == ("Red boat", pytest.approx(0.25 + 0.15 * 2 / 3 + 0.1 * 0.8))
    assert [(item.text, item.evidence[0].text) for item in answer.alternatives] == [("Old town", "Old town fell.")]


@pytest.mark.parametrize(("unknown", "answered"), [(0.4, True), (0.6, False)])
def test_with_consensus_unknown_must_outweigh_all_answers_together(unknown, answered):
    spans = {(word, 0): (1 - unknown) / 3 for word in range(3)}
    assert decoded("Red boat sank.", [0.0, 0.0, unknown], spans, consensus=True).answered == answered


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("It is $[1,200] a year", "$1,200"),
        ("up [3.75]%.", "3.75%"),
        ("at -[4] degrees", "-4"),
        ("pages 3-[4]", "4"),
        ("in [C]++ only", "C++"),
        ("[a]+b", "a"),
        ("call [f(x]) now", "f(x)"),
        ("(see [this]) now", "this"),
        ("[]", ""),
    ],
)
def test_an_answer_keeps_its_signs(marked, expected):
    text = marked.replace("[", "").replace("]", "")
    assert text[slice(*with_signs(text, marked.index("["), marked.index("]") - 1))] == expected
