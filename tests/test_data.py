import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from zoo.data.batching import BatchPlan
from zoo.tasks.multihop.task import MULTIHOP

from tests.support import build, demo_file, tiny_flags
from zoo.data.cache import FeatureFile
from zoo.data.sources import Split
from zoo.downloads import Download, fetch

BODY = demo_file("sae").read_bytes()
SUM = hashlib.sha256(BODY).hexdigest()


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404 if "absent" in self.path else 200)
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write(BODY[:100] if "cut" in self.path else BODY)


def test_downloads_are_checked_and_a_bad_one_leaves_nothing(loopback, tmp_path):
    with loopback(Files) as address:
        assert fetch(Download(f"{address}/good", SUM), tmp_path).read_bytes() == BODY
        for name, checksum in (("other", "0" * 64), ("cut", SUM), ("absent", SUM)):
            with pytest.raises(OSError, match=r"SHA-256|404"):
                fetch(Download(f"{address}/{name}", checksum), tmp_path)
    assert [path.name for path in tmp_path.iterdir() if path.suffix != ".lock"] == ["good"]
    assert fetch(Download(f"{address}/good", "0" * 64), tmp_path).read_bytes() == BODY


def test_a_benchmark_is_downloaded_or_its_place_is_named(loopback, monkeypatch, backbones, cli, refused):
    monkeypatch.setenv("ZOO_DATA", "store")
    with loopback(Files) as address:

        def fit(name):
            splits = {split: [Download(f"{address}/{name}-{split}", SUM)] for split in ("train", "dev")}
            monkeypatch.setattr(MULTIHOP, "benchmark", replace(MULTIHOP.benchmark, splits=splits))
            return "fit", "--model", "sae", "--trainer.max_steps=1", *tiny_flags("sae", backbones)

        line = refused(*fit("absent"))
        assert all(
            part in line
            for part in ("absent-dev", "hotpot_train_v1.1.json", os.path.join("store", "hotpotqa"), "--data demo")
        )
        assert "joint_f1" in cli(*fit("good")).out
    assert Path("store/hotpotqa/good-train").read_bytes() == BODY


def test_the_cache_is_keyed_by_content_and_settings_and_can_be_shared(backbones, tmp_path):
    plain, untitled = (build("sae", backbones, titles=titles).featuriser({}) for titles in (True, False))

    def cached(name, content, featuriser=plain):
        Path(name).write_bytes(content)
        return FeatureFile.of(tmp_path, MULTIHOP, Split((Path(name),)), {}, featuriser, training=True, labelled=True)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(cached, "ab", [BODY] * 2)
    assert first.path == second.path
    assert len({first.path, cached("a", BODY.replace(b"river", b"creek")).path, cached("a", BODY, untitled).path}) == 3
    (fresh,) = plain.prepare([first.record(3)], training=True)
    assert all(np.array_equal(first.features(3)[name], value) for name, value in fresh.items())


@given(st.integers(1, 60), st.integers(1, 7), st.integers(1, 5), st.integers(1, 4), st.integers(0, 3))
def test_batches_cover_the_records_on_any_number_of_processes(count, size, window, world, epoch):
    def dealt(seed, rank, position=0, world=world):
        plan = BatchPlan(np.arange(count), np.arange(count) * 7 % 11, size, window, seed, rank, world)
        plan.epoch, plan.position = epoch, position
        assert len(list(plan)) == len(plan) - position
        return [ticket.indices for ticket in plan]

    evaluation = [batch for rank in range(world) for batch in dealt(None, rank) if batch]
    assert sorted(i for batch in evaluation for i in batch) == list(range(count))
    assert sorted(evaluation) == sorted(dealt(None, 0, world=1))
    training = [dealt(1, rank) for rank in range(world)]
    assert all(batch for share in training for batch in share)
    assert {i for share in training for batch in share for i in batch} == set(range(count))
    assert dealt(1, 0, position=1) == training[0][1:]
