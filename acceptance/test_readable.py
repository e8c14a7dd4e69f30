"""`compose` and `grounded` reach about the scores of docs/results.md on IU X-ray."""

import subprocess

import pytest

from acceptance.common import MEDCYCLE, rows, shared
from benchmarks.readable import figures
from medcycle.model.scoring.defects import RULES

FLAGS = {"compose": ["--set", "method=compose"], "grounded": ["--recipe", "grounded"]}
SEEDS = 4
LEAST = {
    "compose": {"findings_f1": 0.32, "bleu_4": 0.145, "normal_recall": 0.8},
    "grounded": {"findings_f1": 0.28, "bleu_4": 0.13, "normal_recall": 0.7},
}


def assert_readable(out, name):
    table = rows(out / f"tables/{name}.csv")
    assert [metric for metric, least in LEAST[name].items() if table["model"][metric] < least] == []
    assert table["model"]["findings_f1_low"] > table["best constant, per metric"]["findings_f1"]
    seeds = figures(shared("iu_xray"), out, name)
    print(seeds)
    assert len(seeds) == SEEDS and seeds["distinct"].min() > 20
    assert max(seeds[share].mean() for share in RULES) < 0.02


@pytest.mark.parametrize("name", FLAGS)
def test_on_iu_x_ray_it_reads_well_and_beats_a_constant_report(run, tmp_path, name):
    flags = ["--space", "study_recipe", "--preset", "study", "--data", shared("iu_xray")]
    subprocess.run([MEDCYCLE, "prepare", *flags], cwd=tmp_path, check=True)  # it may download
    run(MEDCYCLE, "sweep", *flags, *FLAGS[name], "--name", name, f"--seeds={SEEDS}", cwd=tmp_path)
    assert_readable(tmp_path / "runs", name)
