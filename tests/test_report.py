import csv
import json
import shutil
import subprocess
from pathlib import Path
from statistics import NormalDist, fmean, stdev

import numpy as np
import pytest
import yaml

from tests.support import DEMO, demo_file, read_json, tiny_flags, write_lines
from zoo import registry
from zoo.recipes.presets import Recipes
from zoo.reporting.bootstrap import paired_p_value, resampled_scores
from zoo.reporting.latex import escaped
from zoo.tasks.types import Answer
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


def test_ablate_test_and_report_give_a_latex_table(backbones, cli):
    shutil.copytree(DEMO / "or_sharc", "data")
    shutil.copy(demo_file("eft"), "data/test.jsonl")
    Path("one_beam.yaml").write_text("model: {beams: 1}")
    flags = ["--model=eft", "--data=data", "--run_dir=all", "--trainer.max_steps=2", *tiny_flags("eft", backbones)]
    log = cli("ablate", *flags, "--seeds", 0, 1, "--ablation", "no_fusion", "one_beam.yaml").err
    # For each seed the retriever trains once, and the reader twice.
    assert log.count("Training ended") == 6 and log.count("only at prediction") == 2
    weights = [
        Path(f"all/{name}-seed0/model/weights.safetensors").read_bytes() for name in ("full", "one_beam", "no_fusion")
    ]
    assert (
        weights[0] == weights[1] != weights[2]
        and read_json("all/one_beam-seed0/model/model.json")["settings"]["beams"] == 1
    )

    tested = {
        run.name: json.loads(cli("test", "--model", run, "--data=data", "--json").out) for run in Path("all").glob("*/")
    }
    assert "not stored" in cli("test", "--model=all/full-seed0", "--data=data", "--model.beams=2").err
    cli("report", "all")
    full, *others = (row for row in csv_rows() if (row["split"], row["score"]) == ("test", "condition_accuracy"))
    assert float(full["mean"]) == pytest.approx(
        fmean(tested[f"full-seed{i}"]["condition_accuracy"] for i in (0, 1)), abs=1e-3
    )
    assert not full["p_value"] and others[-1]["p_value"] == "1.0" and "model.beams=1" in others[-1]["variant"]
    latex = Path("zoo-report/report.tex").read_text()
    assert all(part in latex for part in ("eft, test scores", r"$\pm$", " to ", "p ="))
    assert_compiles("zoo-report/report.tex")
    Path("paper.tex").write_text(r"\documentclass{article}\begin{document}A\input{zoo-report/report}B\end{document}")
    assert_compiles("paper.tex")


def assert_compiles(path):
    if not shutil.which("pdflatex"):
        pytest.skip("the table was written, but compiling it needs pdflatex")
    result = subprocess.run(["pdflatex", "-interaction=nonstopmode", "-halt-on-error", path], capture_output=True)
    assert result.returncode == 0, result.stdout.decode(errors="replace")[-1500:]


def test_any_text_stays_text_in_latex():
    text = escaped(r"\input{absent} 100% $x_1^2$ & #3 ~ <é> [橋] *")
    Path("text.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{text}\end{{document}}")
    assert_compiles("text.tex")


def test_the_paired_test_agrees_with_the_normal_approximation():
    rng, dataset = np.random.default_rng(1), registry.dataset("boolq")
    ours, theirs = rng.random(600) < 0.74, rng.random(600) < 0.70
    records = [dataset.record_with(str(i), ["yes"]) for i in range(600)]
    samples = [
        resampled_scores(
            dataset, records, [Answer(id=str(i), text="yes" if ok else "no") for i, ok in enumerate(side)]
        )[1]
        for side in (ours, theirs)
    ]
    gaps = ours.astype(float) - theirs
    expected = 2 * (1 - NormalDist().cdf(abs(gaps.mean()) / (gaps.std() / 600**0.5)))
    assert paired_p_value(*(side["accuracy"] for side in samples)) == pytest.approx(expected, abs=0.04)
    assert paired_p_value(samples[0]["accuracy"], samples[0]["accuracy"]) == 1


def test_a_row_is_labelled_by_what_it_was(backbones, cli, monkeypatch):
    monkeypatch.setenv("ZOO_DATA", "store")
    Path("store/coqa").mkdir(parents=True)
    for split in ("train", "dev"):
        shutil.copy(demo_file("sdnet", split), f"store/coqa/coqa-{split}-v1.0.json")
    flags = tiny_flags("sdnet", backbones, encoder=str(backbones / "bert"), annotator="rules", word_vectors="encoder")
    cli("fit", "--model=sdnet", "--preset=paper", "--data=coqa", "--trainer.max_steps=1", "--run_dir=run", *flags)
    cli("report", "run")
    row = csv_rows()[0]
    assert row["data"].startswith("not the full benchmark")
    assert all(part in row["variant"] for part in ("paper", "model.encoder=./bert", "model.hidden=8", "max_steps=1"))
