"""The quick part of the release check. `make acceptance` has the whole."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import medcycle
from medcycle.tabular import read_table
from tests import release

# As `medcycle train`, less the minute that Java and the linear control would add.
TRAIN = """
import json, shutil, sys, medcycle
from medcycle.harness.cli import main
shutil.which = lambda *_, **__: None
try:
    main(["train", "--data", sys.argv[1], "--preset", "smoke", "--set", "train.batch_size=4",
          "--set", "train.epochs=6", "--set", "score.linear_control=false"])
finally:
    print(json.dumps(medcycle.load("train").reports(sys.argv[2:])))
"""


@pytest.mark.parametrize("commit", release.RELEASES)
def test_what_a_release_stored_opens_after_a_move(cli, tmp_path, commit):
    old = release.released(commit, tmp_path / "release", tmp_path)
    table = release.write_own_table(tmp_path / "own")
    images = sorted(table.parent.glob("3*.png"))
    written = json.loads(old.python("-c", TRAIN, table, *images).stdout.splitlines()[-1])
    shutil.move("runs", "moved")

    assert "train: finished" in cli("status", "--out", "moved").stdout
    assert cli("tables", "--out", "moved", "--to", "rebuilt", "--no-figures").returncode == 0
    stored = "moved/tables/train.csv"
    release.assert_holds(release.figures("rebuilt/train.csv"), release.figures(stored))
    assert medcycle.load("train", runs="moved").reports(images) == written
    assert all(written)

    done = cli("evaluate", "train", "--out", "moved")
    assert done.returncode == 0, done.stderr
    again = "moved/tables/train-evaluation.csv"
    # b58e412 left bullets in the references, and they no longer count as words.
    same = release.language_scores(again) == release.language_scores(stored)
    assert same == (commit != "b58e412")
    file = min(Path("moved/artifacts").glob("*/artifacts/test/*/reports.csv"))
    cases = read_table(file, ["report", "reference"])
    expected = medcycle.score(cases["report"], cases["reference"])["metrics"]["bleu_1"]
    assert pl.read_csv(again)["bleu_1"][0] == expected
    done = cli("evaluate", "train", "--out", "moved", "--test", table)
    assert done.returncode == 0, done.stderr
    assert ("The data differs" in done.stderr) == (commit == "b58e412")  # it misread the bullets
    assert pl.read_csv("moved/tables/train-evaluation-2.csv")["n"][0] == 1
    assert not Path("runs").exists()

    table.write_text(table.read_text().replace(",s0,PA,train,", ",s0,PA,test,"))
    assert cli("evaluate", "train", "--out", "moved", "--test", table).returncode == 2
