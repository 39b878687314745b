"""What every registered model must do."""

import copy
import pickle

import pytest
import torch

from benchmarks.plain import plain_copy
from benchmarks.random_backbones import common_words, write_encoder
from tests.support import DEMO, READERS, assert_same_answers, build, demo, learns_by_heart, rng, shaken
from zoo import registry
from zoo.data.features import Batch
from zoo.layers.devices import to_device
from zoo.models.loading import load_module
from zoo.recipes.presets import Recipes

MODELS = list(registry.MODELS)
OFFLINE = {
    "sae": {"annotator": "rules"},
    "sdnet": {"annotator": "rules", "word_vectors": "encoder"},
    "dpr": {"rule_encoder": None},
}
VARIANTS = [(name, preset) for name in MODELS for preset in ("small", "paper")]


def tiny(name, backbones, preset, **changes):
    return build(name, backbones, preset, **OFFLINE.get(name, {}) | changes)


@pytest.mark.parametrize("name", MODELS)
def test_overfits_a_tiny_set(name, backbones):
    model = build(
        name,
        backbones,
        **({"lora_rank": None} if name != "sdnet" else {}),
        **({"max_answer_tokens": 24} if name == "eft" else {}),
        **(learns_by_heart(backbones) if name == "sae" else {}),
    )
    records, preparation = demo(model)
    records = records[:1] if name == "sdnet" else records[::9]
    pooled = preparation.retrieval(records, training=True)
    features = preparation.featuriser.prepare(pooled, training=True)
    optimizer = torch.optim.Adam(
        [p for p in model.parameters() if p.requires_grad], lr=1e-2 if name in ("sdnet", "eft") else 3e-3
    )
    losses = []
    for step in range(60):
        batch = Batch(pooled, preparation.featuriser.collate(pooled, features, rng(step)))
        loss = model.losses(batch)["loss"]
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 5
    dataset = registry.dataset(model.pipeline.task.benchmark).for_task(model.pipeline.task)
    assert dataset.score(records, model.pipeline.answer(preparation.batch(records)))[dataset.headline] >= 80


@pytest.mark.parametrize(("name", "preset"), VARIANTS)
def test_gradients_reach_every_trainable_parameter(name, preset, backbones):
    # The head that names a rule learns only where it has rivals, which the margin would remove.
    model = shaken(tiny(name, backbones, preset, **({"fusion_margin": None} if name == "eft" else {}))).train()
    records, preparation = demo(model)
    model.losses(preparation.batch(records[:4], rng()))["loss"].backward()
    for key, parameter in model.named_parameters():
        assert (parameter.grad is not None) == parameter.requires_grad, key
        # A bias that adds the same to every score of a softmax has no effect.
        assert not parameter.requires_grad or parameter.grad.any() or parameter.dim() == 1, key


@pytest.mark.parametrize(("name", "preset"), VARIANTS)
def test_a_batch_equals_its_items_alone(name, preset, backbones):
    model = shaken(tiny(name, backbones, preset))
    records, preparation = demo(model, "dev")
    alone = [answer for record in records[:6] for answer in model.pipeline.answer(preparation.batch([record]))]
    assert_same_answers(model.pipeline.answer(preparation.batch(records[:6])), alone)


@pytest.mark.parametrize(("name", "preset"), VARIANTS)
def test_save_then_load_predicts_the_same(name, preset, backbones, tmp_path):
    model = shaken(tiny(name, backbones, preset))
    model.save(tmp_path / "saved")
    assert {path.suffix for path in (tmp_path / "saved").iterdir()} == {".json", ".safetensors"}
    answers = []
    for each in (model, load_module(tmp_path / "saved")):
        records, preparation = demo(each, "dev")
        answers.append(each.pipeline.answer(preparation.batch(records[:4])))
    assert answers[0] == answers[1]


@pytest.mark.parametrize("name", MODELS)
def test_gradient_checkpointing_changes_no_gradient(name, backbones):
    gradients = []
    for recompute in (False, True):
        model = shaken(build(name, backbones, gradient_checkpointing=recompute))
        records, preparation = demo(model)
        model.losses(preparation.batch(records[:3], rng()))["loss"].backward()
        gradients.append([p.grad for p in model.parameters() if p.requires_grad])
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(("name", "preset"), VARIANTS)
@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))],
)
def test_bf16_stays_near_full_precision(name, preset, device, backbones):
    model = tiny(name, backbones, preset)
    records, preparation = demo(model)
    batch = preparation.batch(records[:4], rng())
    exact = model.losses(batch)["loss"].item()
    model.pipeline.place(torch.device(device), torch.bfloat16)
    with model.pipeline.autocast():
        assert model.losses(to_device(batch, torch.device(device)))["loss"].item() == pytest.approx(exact, rel=0.05)
        model.train().losses(to_device(batch, torch.device(device)))["loss"].backward()
    assert len(model.eval().pipeline.answer(preparation.batch(records[:1]))) == len(records[0].answer_ids())


@pytest.mark.parametrize(("name", "preset"), [pair for pair in VARIANTS if pair[0] in READERS])
def test_equals_stock_transformers(name, preset, backbones):
    model = shaken(tiny(name, backbones, preset, **({"never_repeat": False} if name == "eft" else {})))
    plain = plain_copy(model)
    records, preparation = demo(model)
    batch = preparation.batch(records[:5], rng())
    torch.testing.assert_close(model.losses(batch), plain.losses(batch), atol=1e-4, rtol=1e-4)
    assert_same_answers(*(side.pipeline.answer(preparation.batch(records[:5])) for side in (model, plain)))


@pytest.mark.parametrize(
    ("name", "ablation"), [(name, ablation) for name in MODELS for ablation in Recipes.of(name).ablations()]
)
def test_every_ablation_trains_and_answers(name, ablation, backbones):
    changes = {key: value for key, value in Recipes.of(name).ablations()[ablation]["model"].items() if key != "encoder"}
    model = build(name, backbones, **changes)
    records, preparation = demo(model)
    model.losses(preparation.batch(records[:2], rng()))["loss"].backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in model.parameters() if p.requires_grad)
    assert [answer.id for answer in model.pipeline.answer(preparation.batch(records[:1]))] == records[0].answer_ids()


OTHER_ENCODERS = {
    "modernbert": {"cls_token_id": 0, "sep_token_id": 2, "bos_token_id": 0, "eos_token_id": 2, "local_attention": 16},
    # Version 3 has the architecture of version 2, with relative positions alone.
    "deberta-v2": {
        "relative_attention": True,
        "position_biased_input": False,
        "position_buckets": 16,
        "pos_att_type": ["p2c", "c2p"],
        "share_att_key": True,
        "norm_rel_ebd": "layer_norm",
    },
    "longformer": {"attention_window": 8, "max_position_embeddings": 514},
}
ENCODER_SETTINGS = {"sae": ["ranker", "reader"], "sdnet": ["encoder"], "dpr": ["query_encoder"]}


@pytest.fixture(scope="module", params=OTHER_ENCODERS)
def other_encoder(request, tmp_path_factory):
    words = common_words(" ".join(path.read_text("utf-8") for path in sorted(DEMO.glob("*/*"))), 3000)
    options = OTHER_ENCODERS[request.param] | {"initializer_range": 0.2}
    return write_encoder(tmp_path_factory.mktemp("encoder"), words, 32, 2, 2, request.param, **options)


@pytest.mark.parametrize("name", ENCODER_SETTINGS)
@pytest.mark.parametrize("preset", ["small", "paper"])
def test_other_encoders_train_answer_and_save(name, preset, other_encoder, backbones, tmp_path):
    # A random Longformer's first token sees only the question, so its paragraphs tie. SAE reads them all.
    every_paragraph = {"top_k": 10, "read_threshold": 0} if name == "sae" else {}
    model = shaken(
        tiny(name, backbones, preset, **dict.fromkeys(ENCODER_SETTINGS[name], other_encoder), **every_paragraph)
    )
    records, preparation = demo(model)
    records = records[:2]
    model.train().losses(preparation.batch(records, rng()))["loss"].backward()
    # Distributed training allows no trained weight to go without a gradient.
    assert not [key for key, weight in model.named_parameters() if weight.requires_grad and weight.grad is None]
    together = model.eval().pipeline.answer(preparation.batch(records))
    assert_same_answers(together, [item for one in records for item in model.pipeline.answer(preparation.batch([one]))])
    model.save(tmp_path / "saved")
    assert load_module(tmp_path / "saved").pipeline.answer(preparation.batch(records)) == together


@pytest.mark.parametrize("name", MODELS)
def test_a_copied_or_pickled_model_answers_the_same(name, backbones):
    model = shaken(build(name, backbones))
    answers = []
    for each in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        records, preparation = demo(each, "dev")
        assert each.pipeline.network is each.network
        answers.append(each.pipeline.answer(preparation.batch(records[:2])))
    # A copy's weights lie elsewhere in memory, which on some CPUs changes the order of a sum.
    for copied in answers[1:]:
        assert_same_answers(copied, answers[0])


@pytest.mark.parametrize("name", MODELS)
def test_the_default_settings_are_the_paper_presets(name):
    settings_type = registry.model_class(name).pipeline_type.settings_type
    assert settings_type() == settings_type(**Recipes.of(name).preset("paper")["model"])
    assert Recipes.of(name).preset("paper")["patience"] is None
