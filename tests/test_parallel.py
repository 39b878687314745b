import threading

import numpy as np
import pytest
import torch

from tests.support import READERS, assert_same_answers, build, demo, rng, shaken
from zoo.layers import packing, parallel
from zoo.layers.parallel import run_in_parallel, serially


@pytest.fixture(autouse=True)
def _two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.fixture
def jobs_run(monkeypatch):
    seen, run = [], parallel._run
    monkeypatch.setattr(parallel, "_run", lambda jobs, learning: seen.extend(jobs) or run(jobs, learning))
    return seen


def test_results_and_gradients_equal_plain_calls():
    shared, own, unused, x = (torch.randn(3, 3, requires_grad=True) for _ in range(4))
    jobs = [lambda x: (x @ shared).sin(), lambda x: x @ shared @ own]
    found = []
    for first, second in (run_in_parallel(jobs, [shared, torch.ones(1), own, unused], x), [job(x) for job in jobs]):
        found.append([first, second, *torch.autograd.grad((first * second).sum(), [x, shared, own])])
    torch.testing.assert_close(*found)


def test_jobs_take_the_callers_modes_and_leave_its_threads_alone():
    def job(x):
        assert torch.is_inference_mode_enabled() and torch.get_num_threads() == 1
        return x @ x

    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        assert {result.dtype for result in run_in_parallel([job, job], [], torch.ones(2, 2))} == {torch.bfloat16}
    counts = [torch.get_num_threads()]
    later = threading.Thread(target=lambda: counts.append(torch.get_num_threads()))
    later.start()
    later.join()
    assert counts == [2, 2]


def test_work_is_divided_only_when_it_is_large_and_even():
    assert [share.tolist() for share in packing._shares(np.array([100, 400, 300]))] == [[1], [0, 2]]
    assert len(packing._shares(np.array([400, 400, 400]))) == len(packing._shares(np.array([16, 16]))) == 1


@pytest.mark.parametrize("name", READERS)
def test_parallel_jobs_change_no_answer_or_gradient_and_repeat_exactly(name, backbones, jobs_run):
    model = shaken(build(name, backbones))
    records, preparation = demo(model)

    def outcome():
        torch.manual_seed(0)
        model.train().zero_grad()
        model.losses(preparation.batch(records[:16], rng()))["loss"].backward()
        grads = [weight.grad for weight in model.parameters() if weight.requires_grad]
        return grads, model.eval().pipeline.answer(preparation.batch(records[:16]))

    with serially():
        plain = outcome()
    assert not jobs_run
    ours = outcome()
    assert jobs_run
    torch.testing.assert_close(ours[0], plain[0], atol=1e-4, rtol=1e-3)
    torch.testing.assert_close(ours[0], outcome()[0], atol=0, rtol=0)
    assert_same_answers(ours[1], plain[1])


def test_a_backbone_with_dropout_trains_serially(backbones, jobs_run):
    model = build("sae", backbones, backbone_dropout=0.1).train()
    records, preparation = demo(model)
    model.losses(preparation.batch(records, rng()))
    assert not jobs_run
