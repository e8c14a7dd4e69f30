"""Retrains the two winners of the IU X-ray study, on seeds that played no part in choosing them."""

import subprocess

from acceptance.common import MEDCYCLE, rows, shared
from medcycle.results.recorded.readers import connect
from medcycle.results.recorded.sweeps import all_sweeps
from medcycle.results.tables.measurements import Measurements


def test_tuned_reads_the_image_and_finds_more_than_the_papers_winner(run, tmp_path):
    flags = ["--space", "study_winners", "--preset", "study", "--data", shared("iu_xray")]
    subprocess.run([MEDCYCLE, "prepare", *flags], cwd=tmp_path, check=True)  # it may download
    run(MEDCYCLE, "sweep", *flags, "--set", "seed=101", "--seeds", "5", cwd=tmp_path)
    print((tmp_path / "runs/tables/study_winners.differences.csv").read_text())
    table = rows(tmp_path / "runs/tables/study_winners.csv")
    assert table["tuned"]["findings_lift_low"] > 0
    assert table["tuned"]["findings_f1"] > 1.25 * table["paper"]["findings_f1"]

    (sweep,) = all_sweeps(connect(f"sqlite:///{tmp_path}/runs/mlflow.db"))
    tuned, paper = (Measurements(sweep).of(arm, "iu_xray") for arm in ("tuned", "paper"))
    assert tuned.against(paper, "findings_f1").interval[0] > 0
