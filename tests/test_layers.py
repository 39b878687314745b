import copy
import pickle

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers.pre_tokenizers import ByteLevel

from benchmarks.random_backbones import write_encoder
from zoo.errors import UserError
from zoo.layers import packing
from zoo.layers.encoder import Encoder
from zoo.layers.lora import SCALE, LoraLinear
from zoo.text.tokenizer import Tokenizer
from zoo.text.windows import Sequences, windows


@given(st.integers(0, 5000), st.integers(16, 600))
def test_windows_fit_overlap_and_own_each_token_once(length, room):
    found = windows(length, room)
    assert [i for window in found for i in range(window.own_start, window.own_end)] == list(range(length))
    for window in found:
        assert 0 <= window.start <= window.own_start <= window.own_end <= window.end <= min(length, window.start + room)
        assert window.own_start == 0 or window.own_start - window.start >= room // 8


@given(st.lists(st.integers(0, 300), min_size=1, max_size=4))
def test_placed_rows_point_at_their_tokens(lengths):
    sequences, prefix, suffix = Sequences(), np.array([-1, -2]), np.array([-3])
    placed = [sequences.add(prefix, np.arange(length), suffix, 40) for length in lengths]
    flat = np.concatenate(sequences.ids)
    for length, rows in zip(lengths, placed, strict=True):
        assert flat[rows.body].tolist() == list(range(length))
        assert (flat[rows.prefix].tolist(), flat[rows.suffix].tolist(), set(flat[rows.firsts])) == (
            [-1, -2],
            [-3],
            {-1},
        )


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "electra", "mpnet", "albert"])
@pytest.mark.parametrize("shape", [packing._Shape(8, 32, 64), packing._ON_GPU])
def test_encoder_equals_the_stock_model_on_each_sequence(kind, shape, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "_ON_CPU", shape)
    name = write_encoder(tmp_path, [], 16, 2, 2, kind, max_position_embeddings=62, initializer_range=0.3)
    encoder, stock = Encoder(name, lora_rank=0).eval(), transformers.AutoModel.from_pretrained(name)
    sequences, rng = Sequences(), np.random.default_rng(0)
    for length in (0, 7, 150, 7, 30, 9):
        sequences.add_pair(encoder.tokenizer, rng.integers(5, 60, 3), rng.integers(5, 60, length), encoder.max_length)
    expected = []
    for ids, types in zip(sequences.ids, sequences.types, strict=True):
        extra = {"token_type_ids": torch.tensor(types)[None]} if kind not in ("distilbert", "mpnet") else {}
        expected.append(stock(torch.tensor(ids)[None], **extra).last_hidden_state[0])
    rows = rng.permutation(sequences.total)
    torch.testing.assert_close(encoder(sequences, rows), torch.cat(expected)[rows], atol=1e-4, rtol=1e-4)


def write_reranker(folder, kind):
    write_encoder(folder, [], 16, 2, 2, kind, max_position_embeddings=62, initializer_range=0.3, num_labels=1)
    stock = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    stock.save_pretrained(folder)
    return stock


def test_a_reranker_whose_score_would_differ_is_refused(tmp_path):
    write_reranker(tmp_path, "albert")
    with pytest.raises(UserError, match="cross-encoder with one score"):
        Encoder(str(tmp_path), 0, score_head=True)


@pytest.mark.parametrize("kind", ["bert", "roberta", "electra", "deberta-v2"])
@pytest.mark.parametrize("shape", [packing._Shape(8, 32, 64), packing._ON_GPU])
def test_a_reranker_gives_the_stock_models_scores_and_gradients(kind, shape, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "_ON_CPU", shape)
    name, stock = str(tmp_path), write_reranker(tmp_path, kind)
    encoder, sequences, rng = Encoder(name, None, score_head=True).eval(), Sequences(), np.random.default_rng(0)
    firsts = []
    for length in (0, 7, 150, 7, 30, 9):
        pair = rng.integers(5, 60, 3), rng.integers(5, 60, length)
        firsts += sequences.add_pair(encoder.tokenizer, *pair, encoder.max_length).firsts.tolist()
    pairs = zip(sequences.ids, sequences.types, strict=True)
    expected = torch.cat(
        [stock(torch.tensor(ids)[None], token_type_ids=torch.tensor(types)[None]).logits[0] for ids, types in pairs]
    )
    order = rng.permutation(len(firsts))
    found = encoder.scores(encoder(sequences, np.array(firsts)[order]))
    torch.testing.assert_close(found, expected[order], atol=1e-4, rtol=1e-4)
    gradients = (
        torch.autograd.grad(scores.sum(), model.get_input_embeddings().weight)
        for scores, model in ((found, encoder.model), (expected, stock))
    )
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("stock_type", [transformers.DPRQuestionEncoder, transformers.DPRContextEncoder])
def test_dpr_checkpoints_give_their_own_vectors(stock_type, tmp_path):
    write_encoder(tmp_path, [], 16, 1, 2)
    stock = stock_type(
        transformers.DPRConfig(
            vocab_size=200, pad_token_id=1, hidden_size=16, num_hidden_layers=1, num_attention_heads=2
        )
    ).eval()
    stock.save_pretrained(tmp_path)
    encoder, sequences = Encoder(str(tmp_path), lora_rank=0).eval(), Sequences()
    placed = sequences.add_single(encoder.tokenizer, np.arange(10, 20), 64)
    torch.testing.assert_close(
        encoder(sequences, placed.firsts), stock(torch.tensor(sequences.ids[0])[None]).pooler_output
    )


def test_merged_adapter_equals_the_formula_and_follows_updates():
    layer, x = LoraLinear(torch.nn.Linear(6, 5).requires_grad_(False), 2), torch.randn(3, 4, 6, requires_grad=True)
    for _ in range(2):
        layer.up.data.normal_()
        layer.merge()
        ours, plain = layer(x), x @ (layer.weight + SCALE * layer.up @ layer.down).T + layer.bias
        torch.testing.assert_close(ours, plain)
        torch.testing.assert_close(
            *(torch.autograd.grad(y.square().sum(), [x, layer.down, layer.up]) for y in (ours, plain)),
            atol=1e-4,
            rtol=1e-4,
        )


@pytest.mark.parametrize("name", ["bert", "t5"])
@pytest.mark.parametrize("duplicate", [lambda item: item, copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))])
def test_text_never_yields_a_special_token(name, duplicate, backbones):
    tokenizer = duplicate(Tokenizer(backbones / name))
    tokens = ["[CLS]", "[SEP]", "[PAD]"] if name == "bert" else ["</s>", "<pad>", "<extra_id_0>", "<extra_id_1>"]
    (ids,) = tokenizer.ids([" ".join(tokens) + "".join(tokens)])
    assert len(ids) > 2 * len(tokens) and not {tokenizer.special(token) for token in tokens} & set(ids.tolist())


@given(st.lists(st.sampled_from(["Zoë", "🌉", " ", "\n", "."]), max_size=12).map("".join))
def test_crlf_and_no_break_spaces_give_the_same_tokens_at_the_right_offsets(byte_level, text):
    saved = text.replace("\n", "\r\n").replace(" ", "\u00a0")
    clean, messy = byte_level.with_offsets([text, saved])
    assert clean.ids.tolist() == messy.ids.tolist() == byte_level.ids([saved])[0].tolist()
    for a, b, c, d in zip(clean.starts, clean.ends, messy.starts, messy.ends, strict=True):
        assert text[a:b] == saved[c:d].replace("\r\n", "\n").replace("\u00a0", " ")


@pytest.fixture(scope="module")
def byte_level(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bytes")
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(ByteLevel.alphabet())]
    transformers.RobertaTokenizer(vocab={token: i for i, token in enumerate(tokens)}, merges=[]).save_pretrained(folder)
    return Tokenizer(folder)
