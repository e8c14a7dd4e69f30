"""The quick part of the release check. `make acceptance` has the whole."""

import json
import shutil
from pathlib import Path

import polars as pl

import medcycle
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


def test_what_the_release_stored_opens_after_a_move(cli, tmp_path):
    old = release.released(tmp_path / "release", tmp_path)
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
    assert (done.returncode, "a reader has been mended" in done.stderr) == (0, True), done.stderr
    again = "moved/tables/train-evaluation.csv"
    assert release.language_scores(again) == release.language_scores(stored)
    assert cli("evaluate", "train", "--out", "moved", "--test", table).returncode == 0
    assert pl.read_csv("moved/tables/train-evaluation-2.csv")["n"][0] == 1
    assert not Path("runs").exists()

    unchanged = table.read_text()
    table.write_text(unchanged.replace("pneumothorax", "effusion"))
    assert "is not the data" in cli("evaluate", "train", "--out", "moved").stderr
    table.write_text(unchanged)
    with Path("moved/sweeps/train/source/medcycle/errors.py").open("a") as planted:
        planted.write(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert (cli("evaluate", "train", "--out", "moved").returncode, Path("ran").exists()) == (
        2,
        False,
    )
