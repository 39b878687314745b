"""The int8 back end for prediction, and int8 products in training."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

import zoo
from tests.support import ROOT, build, demo, rng, shaken, slow, tiny_flags, trained_weights
from zoo.layers import int8
from zoo.layers.backbone import train_in_int8
from zoo.layers.onnx_graph import OnnxGraph
from zoo.models.loading import load_module, load_pipeline

CPU = torch.device("cpu")
NOTES = ROOT / "examples" / "notes"
needs_vnni = pytest.mark.skipif(not int8.is_fast(), reason="needs a CPU with AVX-512 VNNI")
# Converting takes seconds even at this size, so these tests share a worker's cache.
pytestmark = pytest.mark.xdist_group("int8")


@pytest.fixture(scope="module")
def saved(backbones, tmp_path_factory):
    folder = tmp_path_factory.mktemp("int8") / "model"
    shaken(build("sae", backbones, ranker=str(backbones / "reranker"), backend="auto")).save(folder)
    return folder


def test_the_graphs_give_torchs_logits_with_the_adapters_merged(saved):
    plain, converted = load_module(saved), load_pipeline(saved, device=CPU)
    assert converted.runs_on_onnx and not plain.pipeline.runs_on_onnx
    records, _ = demo(plain, "dev")
    outputs = []
    for pipeline in (plain.pipeline, converted):
        with torch.inference_mode():
            ranking, reading = pipeline.network(pipeline.preparation({}).batch(records[:4], rng()).inputs)
        outputs.append([ranking.singles, reading.start, reading.end, reading.support, reading.kind])
    for expected, found in zip(*outputs, strict=True):
        torch.testing.assert_close(found, expected, atol=0.15, rtol=0.02)


@pytest.mark.parametrize("encoder", ["t5", slow("bert")])
def test_sdnets_graphs_give_torchs_logits(encoder, backbones):
    shaken(build("sdnet", backbones, encoder=str(backbones / encoder), length=64, backend="auto")).save("model")
    plain, converted = load_module("model"), load_pipeline("model", device=CPU)
    assert converted.runs_on_onnx
    records, _ = demo(plain, "dev")
    with torch.inference_mode():
        expected, found = (
            pipeline.network(pipeline.preparation({}).batch(records[:1]).inputs[0][0]).log_softmax(1)
            for pipeline in (plain.pipeline, converted)
        )
    torch.testing.assert_close(found, expected, atol=0.5, rtol=0.02)


def test_efts_graphs_give_torchs_logits_at_each_step_of_each_beam(backbones):
    shaken(build("eft", backbones, backend="auto", follow_logic=True, judge_weight=1.0)).save("model")
    plain, converted = load_module("model"), load_pipeline("model", device=CPU)
    assert converted.runs_on_onnx
    records, preparation = demo(plain, "dev")
    batch, outputs = preparation.batch(records[:3]), []
    kept, origins = torch.tensor([0, 2]), torch.tensor([0, 0, 2, 2])
    for t5 in (plain.network.t5, converted.network.t5):
        with torch.inference_mode():
            states = t5.encode(batch.inputs.sequences, np.arange(batch.inputs.sequences.total))
            memory, past = t5.memory(states, batch.inputs.tokens), []
            logits = [t5.step(memory, torch.full((3, 1), t5.start), past)]
            past = [(keys[origins], values[origins]) for keys, values in past]
            logits += [t5.step(memory.select(kept), torch.tensor([[5, 6], [7, 8]]) + shift, past) for shift in (0, 9)]
        outputs.append(torch.cat([part.flatten(0, 1) for part in logits]))
    expected, found = outputs
    assert ((found - expected).norm(dim=1) < 0.05 * expected.norm(dim=1)).all()
    assert all(answer.text for answer in converted.answer(batch))
    # Without its adapters, the judge cannot run in the graphs.
    assert not load_pipeline("model", {"judge_weight": 0.0}, CPU).runs_on_onnx


def test_sequences_on_a_core_each_give_what_they_give_alone_even_after_the_cache_is_cleared(saved, monkeypatch):
    shutil.copytree(load_pipeline(saved, device=CPU).network.reader.encoder.folder, "graphs")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    before, after = (OnnxGraph(Path("graphs/states.onnx")) for _ in range(2))
    runs = [(np.arange(length), np.zeros(length, np.int64)) for length in (5, 40, 12, 40, 33)]
    expected = [before.run(inputs) for inputs in runs]
    np.testing.assert_equal(before.run_each(runs), expected)
    shutil.rmtree("graphs")
    np.testing.assert_equal(after.run_each(runs), expected)


def test_a_second_answer_needs_no_transformers_and_a_damaged_graph_is_made_again(saved):
    folder = load_pipeline(saved, device=CPU).network.ranker.encoder.folder
    (folder / "states.onnx").write_bytes(b"cut")
    expected = zoo.load(saved, "cpu").ask("Who built the bridge?", NOTES).text
    code = (
        f"import pathlib, sys, zoo; reader = zoo.load({str(saved)!r}, 'cpu'); "
        f"print(reader.ask('Who built the bridge?', pathlib.Path({str(NOTES)!r})).text); "
        "assert not {'transformers', 'torch_geometric', 'pytorch_lightning', 'onnx'} & set(sys.modules)"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()
        == expected
    )


def test_an_export_with_graphs_answers_without_the_backbones_or_the_cache(saved, cli, refused, monkeypatch, tmp_path):
    asking = ["--docs", NOTES, "--json", "--device=cpu", "Who built the bridge?"]
    expected = cli("ask", "--model", saved, *asking).out
    cli("export", "--model", saved, "--onnx", "deployed")
    with mock.patch("zoo.models.backends.FORMAT", -1):
        outdated = cli("ask", "--model=deployed", *asking)
    assert outdated.out == expected and "another version" in outdated.err
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("zoo.layers.backbone.backbone_folder", None)
    assert cli("ask", "--model=deployed", *asking).out == expected
    shutil.copy(__file__, "deployed/onnx/reader.encoder/states.onnx")
    assert "is damaged" in refused("ask", "--model=deployed", *asking)


def test_the_backend_is_chosen_for_each_verb(saved, backbones, cli, refused):
    assert not zoo.load(saved, "cpu", backend="torch").pipeline.runs_on_onnx
    scores = cli("validate", "--model", saved, "--data=demo", "--json", "--trainer.accelerator=cpu").out
    assert "joint_f1" in json.loads(scores)
    cli("fit", "--model", saved, "--data=demo", "--run_dir=tuned", "--trainer.max_steps=1")
    build("eft", backbones, follow_logic=True).save("eft")
    assert "torch backend only" in refused("ask", "--model=eft", "--backend=onnx", "Can I?")
    with pytest.raises(zoo.UserError, match="no weights to save"):
        load_module(saved, device=CPU).save(Path("lost"))


def test_integer_products_are_close_to_the_real_ones_even_beside_a_huge_row():
    torch.manual_seed(0)
    x, weight = torch.randn(20, 64), torch.randn(64, 64) * torch.rand(64, 1)
    x[0], x[1] = 1e4 * x[0], 0
    rounded = int8.Rounded.of(weight)
    for found, expected in ((int8.times_transposed(x, rounded), x @ weight.T), (int8.times(x, rounded), x @ weight)):
        assert ((found - expected).norm(dim=1) <= 0.02 * expected.norm(dim=1)).all()


@needs_vnni
def test_int8_training_follows_the_true_gradient(backbones):
    model, gradients = shaken(build("sae", backbones)), []
    records, preparation = demo(model)
    for _ in range(2):
        loss = model.losses(preparation.batch(records[:4], rng()))["loss"]
        parts = torch.autograd.grad(loss, list(trained_weights(model).values()))
        gradients.append(torch.cat([part.flatten() for part in parts]))
        train_in_int8(model, torch.float32)
    assert 0.98 < torch.cosine_similarity(*gradients, dim=0) < 1


def test_int8_training_is_refused_where_it_would_do_nothing(backbones, refused):
    flags = tiny_flags("sae", backbones, int8_training=True, lora_rank=None)
    assert "int8_training needs" in refused("fit", "--model=sae", "--data=demo", *flags)
