"""What every registered model must do."""

import pytest
import torch
from zoo.training.presets import ablations

from benchmarks.plain import plain_copy
from tests.support import READERS, assert_same_answers, build, demo, rng, shaken
from zoo import registry
from zoo.models.saved import load_model, save_model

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
        **({"augment": 0, "max_answer_tokens": 24} if name == "eft" else {}),
    )
    records, featuriser = demo(model)
    records = records[:1] if name == "sdnet" else records[::9]
    features = featuriser.prepare(records, training=True)
    optimizer = torch.optim.Adam(
        [p for p in model.parameters() if p.requires_grad], lr=1e-2 if name in ("sdnet", "eft") else 3e-3
    )
    losses = []
    for step in range(60):
        batch = featuriser.batch(records[:1])._replace(
            records=records, inputs=featuriser.collate(records, features, rng(step))
        )
        loss = model.losses(batch)["loss"]
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 5
    assert model.task.score(records, model.respond(featuriser.batch(records)))[model.task.headline] >= 80


@pytest.mark.parametrize(("name", "preset"), VARIANTS)
def test_gradients_reach_every_trainable_parameter(name, preset, backbones):
    # The head that names a rule learns only where it has rivals, which the margin would remove.
    model = shaken(tiny(name, backbones, preset, **({"fusion_margin": None} if name == "eft" else {}))).train()
    records, featuriser = demo(model)
    model.losses(featuriser.batch(records[:4], rng()))["loss"].backward()
    for key, parameter in model.named_parameters():
        assert (parameter.grad is not None) == parameter.requires_grad, key
        # A bias that adds the same to every score of a softmax has no effect.
        assert not parameter.requires_grad or parameter.grad.any() or parameter.dim() == 1, key


@pytest.mark.parametrize(("name", "preset"), VARIANTS)
def test_a_batch_equals_its_items_alone(name, preset, backbones):
    model = shaken(tiny(name, backbones, preset))
    records, featuriser = demo(model, "dev")
    alone = [answer for record in records[:6] for answer in model.respond(featuriser.batch([record]))]
    assert_same_answers(model.respond(featuriser.batch(records[:6])), alone)


@pytest.mark.parametrize(("name", "preset"), VARIANTS)
def test_save_then_load_predicts_the_same(name, preset, backbones, tmp_path):
    model = shaken(tiny(name, backbones, preset))
    save_model(model, tmp_path / "saved")
    assert {path.suffix for path in (tmp_path / "saved").iterdir()} == {".json", ".safetensors"}
    answers = []
    for each in (model, load_model(tmp_path / "saved")):
        records, featuriser = demo(each, "dev")
        answers.append(each.respond(featuriser.batch(records[:4])))
    assert answers[0] == answers[1]


@pytest.mark.parametrize("name", MODELS)
def test_gradient_checkpointing_changes_no_gradient(name, backbones):
    gradients = []
    for recompute in (False, True):
        model = shaken(build(name, backbones, gradient_checkpointing=recompute))
        records, featuriser = demo(model)
        model.losses(featuriser.batch(records[:3], rng()))["loss"].backward()
        gradients.append([p.grad for p in model.parameters() if p.requires_grad])
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(("name", "preset"), VARIANTS)
@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))],
)
def test_bf16_stays_near_full_precision(name, preset, device, backbones):
    model = tiny(name, backbones, preset)
    records, featuriser = demo(model)
    batch = featuriser.batch(records[:4], rng())
    exact = model.losses(batch)["loss"].item()
    model.place(torch.device(device), torch.bfloat16)
    with model.autocast():
        assert model.losses(model.on_device(batch))["loss"].item() == pytest.approx(exact, rel=0.05)
        model.train().losses(model.on_device(batch))["loss"].backward()
    assert len(model.eval().respond(featuriser.batch(records[:1]))) == len(records[0].answer_ids())


@pytest.mark.parametrize(("name", "preset"), [pair for pair in VARIANTS if pair[0] in READERS])
def test_equals_stock_transformers(name, preset, backbones):
    model = shaken(
        tiny(name, backbones, preset, **({"never_repeat": False, "check_yes": False} if name == "eft" else {}))
    )
    plain = plain_copy(model)
    records, featuriser = demo(model)
    batch = featuriser.batch(records[:5], rng())
    torch.testing.assert_close(model.losses(batch), plain.losses(batch), atol=1e-4, rtol=1e-4)
    assert_same_answers(*(side.respond(featuriser.batch(records[:5])) for side in (model, plain)))


@pytest.mark.parametrize(("name", "ablation"), [(name, ablation) for name in MODELS for ablation in ablations(name)])
def test_every_ablation_trains_and_answers(name, ablation, backbones):
    changes = {key: value for key, value in ablations(name)[ablation]["model"].items() if key != "encoder"}
    model = build(name, backbones, **changes)
    records, featuriser = demo(model)
    model.losses(featuriser.batch(records[:2], rng()))["loss"].backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in model.parameters() if p.requires_grad)
    assert [answer.id for answer in model.respond(featuriser.batch(records[:1]))] == records[0].answer_ids()
