"""The method learns, and its ablations behave, on the phantom set. About half an hour."""

import sys
from pathlib import Path

import polars as pl

MEDCYCLE = Path(sys.executable).with_name("medcycle")


def rows(path):
    return {row["row"]: row for row in pl.read_csv(path).iter_rows(named=True)}


def test_table_3_on_the_phantom_set(run, tmp_path):
    run(MEDCYCLE, "sweep", "--space", "ablation_losses", "--seeds", "1", cwd=tmp_path)
    table = rows(tmp_path / "runs/tables/ablation_losses.csv")
    assert table["full"]["findings_lift"] >= 0.25
    assert table["no_cm"]["findings_lift"] <= table["full"]["findings_lift"] / 2
    assert table["no_ae"]["bleu_4"] < 0.01


def test_a_long_run_reads_most_findings(run, tmp_path):
    run(MEDCYCLE, "train", "--recipe", "phantom_long", cwd=tmp_path)
    assert rows(tmp_path / "runs/tables/train.csv")["model"]["findings_f1"] >= 0.80
