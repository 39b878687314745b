import csv
import shutil
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
import pytest
import yaml

from tests.support import demo_file, read_json, tiny_flags, write_lines
from zoo import registry
from zoo.recipes.presets import Recipes
from zoo.reporting.bootstrap import resampled_scores
from zoo.training.checkpoints import Checkpoints, Interrupted
from zoo.training.results_file import VALIDATION, read_results


def csv_rows(folder="zoo-report"):
    with Path(folder, "report.csv").open(newline="") as stream:
        return list(csv.DictReader(stream))


@pytest.mark.parametrize("name", registry.MODELS)
def test_the_bootstrap_equals_scoring_each_resample(name, trained):
    (stored,) = read_results(trained(name) / VALIDATION, {})
    _, dataset, records, answers = stored.result
    scores, samples = resampled_scores(dataset, records, answers, 5)
    assert scores == pytest.approx(read_json(trained(name) / "metrics.json"))
    rng = np.random.default_rng(0)
    for number in range(5):
        for key, value in dataset.score(
            [records[i] for i in rng.integers(len(records), size=len(records))], answers
        ).items():
            assert samples[key][number] == pytest.approx(value)


@pytest.mark.parametrize("name", registry.MODELS)
def test_published_figures_name_real_variants_and_scores(name):
    task = registry.model_class(name).pipeline_type.task
    for variant, figures in Recipes.of(name).notes("published").items():
        assert variant in [*Recipes.of(name).preset_names(), *Recipes.of(name).ablations()]
        assert set(figures["scores"]) <= set(registry.dataset(task.benchmark).for_task(task).shown)


def test_a_report_covers_every_model_and_skips_what_is_no_finished_run(trained, cli, refused):
    Path("half").mkdir()
    shutil.copy(trained("sae") / "config.yaml", "half")
    Path("log.txt").touch()
    result = cli("report", *map(trained, registry.MODELS), trained("sae"), "half", "log.txt")
    assert "half has not finished" in result.err
    assert result.out == Path("zoo-report/report.md").read_text()
    assert "joint_f1 64.96 (test)" in result.out and "not the full benchmark: demo" in result.out
    rows = csv_rows()
    assert {row["model"] for row in rows} == set(registry.MODELS) and {row["runs"] for row in rows} == {"1"}
    page = Path("zoo-report/report.html").read_text()
    assert page.count('src="') == page.count('src="data:image/png') == len(registry.MODELS)
    assert "Expected:" in page and "<mark>" in page and "href" not in page
    assert "finished run" in refused("report", "half")
    assert "no such folder" in refused("report", "absent")


def test_users_text_stays_text_in_a_report(backbones, cli):
    attack = "<script>x</script> {{ 7 * 7 }}"
    rows = [row | {"question": f"{attack} {row['question']}"} for row in read_json(demo_file("sae"))]
    data = write_lines(Path("<b>|.jsonl"), rows)
    cli("fit", "--model=sae", "--data", data, "--data.dev", data, "--run_dir=run", *tiny_flags("sae", backbones))
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    Path("run/config.yaml").write_text(yaml.safe_dump(config | {"preset": r"=1+$\x$"}))
    assert r"\<b\>\|.jsonl" in cli("report", "run").out
    page = Path("zoo-report/report.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;x&lt;/script&gt; {{ 7 * 7 }}" in page
    assert csv_rows()[0]["variant"].startswith("'=")


def test_ablations_run_over_seeds_and_continue_where_they_stopped(backbones, cli, refused, monkeypatch):
    args = ["ablate", "--model=sdnet", "--data=demo", "--run_dir=all", "--trainer.max_epochs=1"]
    args += [*tiny_flags("sdnet", backbones), "--ablation", "history_0", "history_2"]
    assert "history_2 changes nothing" in cli(*args, "--seeds", 0).err
    first = Path("all/full-seed0/metrics.json").stat().st_mtime_ns

    def stop(self, trainer):
        raise Interrupted(15)

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "_stop_if_asked", stop)
        cli(*args, "--seeds", 0, 1, status=143)
    result = cli(*args, "--seeds", 0, 1)
    assert result.err.count("already finished") == 2 and "-8.56 (change on dev)" in result.out
    assert Path("all/full-seed0/metrics.json").stat().st_mtime_ns == first
    full, ablated = (row for row in csv_rows("all") if row["score"] == "f1")
    for row, name in ((full, "full"), (ablated, "history_0")):
        scores = [read_json(f"all/{name}-seed{seed}/metrics.json")["f1"] for seed in (0, 1)]
        assert (float(row["mean"]), float(row["deviation"])) == pytest.approx((fmean(scores), stdev(scores)), abs=1e-3)
        assert float(row["low"]) <= float(row["mean"]) <= float(row["high"])
    assert ablated["variant"].startswith("small, history_0, ")

    assert "conflicts" in refused(*args, "--model.lr=0.1")
    assert "--seeds" in refused(*args, "--seed=4")
    cli("fit", "--config=all/full-seed0/config.yaml", "--model.lr=0.01", "--run_dir=all/faster")
    assert "model.lr=0.01" in cli("report", "all").out
