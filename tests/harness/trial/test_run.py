"""What a sweep does with its trials' outcomes. These run in this process, without Ray."""

from pathlib import Path

import polars as pl
import pytest

from medcycle.harness.tracking.client import Tracker
from medcycle.harness.trial.messages import Failure, Point, bundled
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


def test_a_search_is_tested_one_named_trial_at_a_time(sweep, cli):
    sweep("search: {loss.cm: {low: 1, high: 5, first: 2.5}}\ntrials: 2\nfinalists: 0")
    assert "let the test split choose" in cli("evaluate", "mine").stderr
    assert cli("evaluate", "mine/trial-0").returncode == 0
    row = pl.read_csv("runs/tables/mine-evaluation.csv").row(0, named=True)
    assert (row["row"], "with loss.cm=2.5" in row["caption"]) == ("trial-0", True)


def test_evaluate_cannot_erase_what_separates_the_arms(sweep, cli):
    sweep("arms: {a: {generate.beam_size: 1}, b: {}}")
    assert "tells the arms" in cli("evaluate", "mine", "--set", "generate.beam_size=2").stderr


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


@pytest.mark.parametrize(
    ("protocol", "lifts", "bleus", "epoch"),
    [
        ("strict", [0.1, 0.5, 0.2], [0.9, 0.1, 0.1], 2),
        ("strict", [0.1, 0.3, 0.3], [0.9, 0.1, 0.2], 3),
        ("paper", [0.1, 0.5, 0.2], [0.9, 0.1, 0.1], 1),
    ],
)
def test_the_checkpoint_is_the_one_that_validates_best(
    sweep, monkeypatch, protocol, lifts, bleus, epoch
):
    curve = ({"findings_lift": a, "bleu_4": b} for a, b in zip(lifts, bleus, strict=True))
    monkeypatch.setattr(Scorer, "quick", lambda *_: next(curve))
    _, sweeps = sweep("arms: {a: {train.epochs: 3}}", "--protocol", protocol)
    run = sweeps["mine"]["a-seed0"].data
    assert run.metrics["chosen/val/findings_lift"] == lifts[epoch - 1]
    assert Checkpoint.load(Path("runs/sweeps/mine/trials/0000/checkpoint")).epoch == epoch
    assert ("references:cut59" in run.tags["medcycle.signature.iu_xray"]) == (protocol == "paper")


def test_the_same_command_twice_gives_the_same_numbers_and_overwrites_nothing(sweep):
    space = "arms: {a: {network.dropout: 0.1, train.batch_size: 8, train.epochs: 2}}"
    sweep(space)
    _, sweeps = sweep(space)
    first, second = (sweeps[name]["a-seed0"] for name in ("mine", "mine-2"))
    assert first.data.metrics == second.data.metrics
    first, second = (pl.read_csv(f"runs/tables/{name}.csv") for name in ("mine", "mine-2"))
    assert first.select("row", "n", "bleu_1").equals(second.select("row", "n", "bleu_1"))
    done, _ = sweep(space, "--name", "mine")
    assert (done.returncode, "already holds a sweep" in done.stderr) == (2, True)


@pytest.mark.usefixtures("no_tables")
def test_after_prepare_a_sweep_adds_nothing_to_the_cache(cli, sweep, invented_iu):
    space = "arms: {a: {}, b: {image.resize: 40}}"
    Path("mine.yaml").write_text(space)
    flags = ["--space", "mine.yaml", "--data", invented_iu, "--preset", "smoke", "--cache", "c"]
    assert cli("prepare", *flags).returncode == 0
    prepared = set(Path("c").rglob("*"))
    assert sweep(space, "--cache", "c")[0].returncode == 0
    assert set(Path("c").rglob("*")) == prepared != set()


@pytest.mark.parametrize("fault", ["image", "weights"])
def test_a_bad_file_stops_the_sweep_before_any_run(cli, iu_copy, runs_in, fault):
    flags = ["--preset", "cpu", "--set", "image.weights=./absent"]
    if fault == "image":
        flags = ["--preset", "smoke"]
        (iu_copy / "images" / "50_IM-0050-1001.dcm.jpg").write_bytes(b"not a picture")
    done = cli("sweep", "--space", "ablation_losses", "--data", iu_copy, *flags)
    assert done.returncode == 2
    assert {"image": "50_IM-0050-1001", "weights": "Cannot load the weights"}[fault] in done.stderr
    assert runs_in(Path.cwd() / "runs")[1] == {}


@pytest.mark.usefixtures("no_tables")
def test_of_two_curves_the_one_with_the_higher_peak_wins_with_that_epoch(sweep, monkeypatch):
    curve = ({"findings_lift": lift, "bleu_4": 0.0} for lift in (0.1, 0.5, 0.2, 0.1, 0.3, 0.3))
    monkeypatch.setattr(Scorer, "quick", lambda *_: next(curve))
    space = "set: {train.epochs: 3}\nsearch: {loss.cm: {low: 1, high: 5}}\ntrials: 2\nfinalists: 1"
    runs = sweep(space)[1]["mine"]
    assert set(runs) == {"mine", "trial-0", "trial-1", "trial-0-seed0"}
    assert Checkpoint.load(Path("runs/sweeps/mine/trials/0002/checkpoint")).epoch == 2


@pytest.mark.parametrize("shared", [False, True])
def test_report_text_reaches_a_server_only_when_asked(sweep, monkeypatch, cli, shared):
    begin = Tracker.__init__

    def as_a_server(tracker, *arguments, **options):
        begin(tracker, *arguments, **options)
        tracker._remote = True

    monkeypatch.setattr(Tracker, "__init__", as_a_server)
    done, sweeps = sweep("arms: {a: {}}", *["--share-reports"] * shared)
    assert (done.returncode, store.WITHHELD in sweeps["mine"]["a-seed0"].data.tags) == (
        0,
        not shared,
    )
    stored = [f for f in Path("runs/artifacts").rglob("*.*") if f.suffix != ".safetensors"]
    stored = [f for f in stored if "model/code/medcycle/" not in str(f)]  # our own phrases
    with_text = [
        f for f in (*stored, Path("runs/mlflow.db")) if b"no pneumoth" in f.read_bytes().lower()
    ]
    assert bool(with_text) == shared
    done = cli("evaluate", "mine", "--uncertain", "positive")
    assert (done.returncode, "Generating" in done.stdout) == (0, False)


def test_losses_are_bundled_but_a_validation_or_an_end_goes_at_once():
    def point(step, validation=None):
        return Point(
            stage="", epoch=1, step=step, total_steps=9, time=0, losses={}, validation=validation
        )

    sent = [point(1), point(2), point(3, {"bleu_4": 0}), point(4), Failure("NaN")]
    assert list(bundled(sent)) == [sent[:1], sent[1:3], sent[3:]]
