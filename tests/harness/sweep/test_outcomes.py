"""What a sweep does with its trials' outcomes. These run in this process, without Ray."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from medcycle.model.checkpoints import Checkpoint
from medcycle.model.scoring.scorer import Scorer
from medcycle.results import store


def test_one_failed_seed_of_three_shows_as_n_2(sweep, poison, cli):
    poison(lambda config: config.seed == 1)
    done, sweeps = sweep("arms: {a: {}}\nseeds: 3")
    assert done.returncode == 1
    failed = sweeps["mine"]["a-seed1"]
    assert failed.info.status == "FAILED"
    assert "is nan" in failed.data.tags[store.CAUSE]
    assert cli("evaluate", "mine").returncode == 0
    for name in ("mine", "mine-evaluation"):
        assert pl.read_csv(f"runs/tables/{name}.csv")["n"][0] == 2
        assert "a-seed1 is left out" in Path(f"runs/tables/{name}.tex").read_text()


def test_an_arm_that_never_finishes_is_a_dash_and_so_is_meteor_without_java(sweep, poison):
    poison(lambda config: config.loss["cm"] == 3)
    done, _ = sweep("arms: {a: {}, b: {loss.cm: 1}}\ntable: {metrics: [bleu_1, meteor]}")
    table = pl.read_csv("runs/tables/mine.csv")
    assert table["bleu_1"].is_null().to_list()[:2] == [True, False]
    assert table["meteor"].is_null().all()
    assert done.stdout.count("METEOR is left out because it needs Java") == 1


def test_a_first_trial_of_nan_is_never_best_and_the_search_goes_on(sweep, poison):
    poison(lambda config: config.loss["cm"] == 3)
    done, _ = sweep("search: {loss.cm: {low: 1, high: 5, first: 3}}\ntrials: 3\nfinalists: 0")
    assert done.returncode == 1
    assert set(pl.read_csv("runs/tables/mine.csv")["row"]) == {"trial-1", "trial-2"}


def test_the_same_command_twice_gives_the_same_numbers_and_overwrites_nothing(sweep):
    space = "arms: {a: {network.dropout: 0.1, train.batch_size: 8, train.epochs: 2}}"
    sweep(space)
    shutil.rmtree("runs/finished-v1")  # else the second would copy the first's numbers
    _, sweeps = sweep(space)
    first, second = (sweeps[name]["a-seed0"] for name in ("mine", "mine-2"))
    assert store.REUSED not in second.data.tags
    numbers = {k: v for k, v in first.data.metrics.items() if not k.startswith("system/")}
    assert "loss/ae" in numbers and numbers.items() <= second.data.metrics.items()
    first, second = (pl.read_csv(f"runs/tables/{name}.csv") for name in ("mine", "mine-2"))
    assert first.select("row", "n", "bleu_1").equals(second.select("row", "n", "bleu_1"))
    done, _ = sweep(space, "--name", "mine")
    assert (done.returncode, "already holds a sweep" in done.stderr) == (2, True)


@pytest.mark.usefixtures("no_tables")
def test_of_two_curves_the_one_with_the_higher_peak_wins_with_that_epoch(sweep, monkeypatch):
    lifts = (0.1, 0.5, 0.2, 0.1, 0.3, 0.3, *[0.2, 0.4, 0.1] * 2)  # two trials, and two reruns
    curve = ({"findings_lift": lift, "bleu_4": 0.0} for lift in lifts)
    monkeypatch.setattr(Scorer, "quick", lambda *_: next(curve))
    space = "set: {train.epochs: 3}\nsearch: {loss.cm: {low: 1, high: 5}}\ntrials: 2\nfinalists: 1"
    runs = sweep(space)[1]["mine"]
    assert set(runs) == {"mine", "trial-0", "trial-1", "baseline-seed1", "trial-0-seed1"}
    assert Checkpoint.load(Path("runs/sweeps/mine/trials/0002/checkpoint")).epoch == 2
