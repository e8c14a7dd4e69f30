"""The scores of docs/results.md. About 40 minutes."""

import subprocess

import pytest

from acceptance.test_learning import MEDCYCLE, rows
from acceptance.test_scores import shared
from benchmarks.readable import figures
from medcycle.model.scoring.defects import RULES

FLAGS = {"compose": ["--set", "method=compose"], "grounded": ["--recipe", "grounded"]}
LEAST = {
    "compose": {"findings_f1": 0.32, "bleu_4": 0.145, "normal_recall": 0.8},
    "grounded": {"findings_f1": 0.28, "bleu_4": 0.13, "normal_recall": 0.7},
}


def assert_readable(out, name):
    table = rows(out / f"tables/{name}.csv")
    assert [metric for metric, least in LEAST[name].items() if table["model"][metric] < least] == []
    assert table["model"]["findings_f1_low"] > table["best constant, per metric"]["findings_f1"]
    print(seeds := figures(shared("iu_xray"), out, name))
    assert len(seeds) == 5 and seeds["distinct"].min() > 20
    assert max(seeds[share].mean() for share in RULES) < 0.02


@pytest.mark.parametrize("name", FLAGS)
def test_on_iu_x_ray_it_reads_well_and_beats_a_constant_report(run, tmp_path, name):
    flags = ["--space", "study_recipe", "--preset", "study", "--data", shared("iu_xray")]
    subprocess.run([MEDCYCLE, "prepare", *flags], cwd=tmp_path, check=True)  # it may download
    run(MEDCYCLE, "sweep", *flags, *FLAGS[name], "--name", name, cwd=tmp_path)
    assert_readable(tmp_path / "runs", name)


@pytest.mark.parametrize("name", FLAGS)
def test_it_learns_the_phantom_set(run, tmp_path, name):
    run(MEDCYCLE, "train", *FLAGS[name], cwd=tmp_path)
    assert rows(tmp_path / "runs/tables/train.csv")["model"]["findings_lift"] >= 0.5
