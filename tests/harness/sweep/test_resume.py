"""Stopping, resuming, extending and reusing. These run in this process, without Ray."""

import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import optuna
import pytest
from safetensors.torch import load_file

import medcycle
from medcycle.errors import InputError
from medcycle.harness.disk import locks, record
from medcycle.harness.disk.source import Source
from medcycle.harness.hardware import Hardware, Machine
from medcycle.harness.sweep import optuna_study
from medcycle.harness.sweep.driver import Driver
from medcycle.harness.tracking import training_runs
from medcycle.model.data.images import pixel_cache
from medcycle.model.data.prepare import prepare
from medcycle.results import store

pytestmark = pytest.mark.usefixtures("no_tables")
# Four steps a trial, with dropout and augmentation, and a point and a checkpoint at each step.
SET = "set: {train.batch_size: 8, train.epochs: 2, train.log_every: 1}\n"
ARMS = SET + "arms: {a: {}, b: {loss.cm: 1}}"
SEARCH = "finalists: 0\nsearch: {loss.cm: {low: 1, high: 5}, loss.ae: {choices: [1, 2, 3]}}\n"
EACH_STEP = ("--checkpoint-seconds", "0")


class Killed(BaseException):
    """As kill -9: the driver closes nothing."""


def interrupt():
    raise KeyboardInterrupt


@pytest.fixture
def kill(monkeypatch):
    def wind_up(scheduler, runs, writer):
        assert writer.abandon(60)

    def die(*_, **__):
        raise Killed

    monkeypatch.setattr("medcycle.harness.sweep.run._wind_up", wind_up)
    return die


def everything(runs_in, out, name="mine"):
    """Each run's status and every point of every metric, but the machine's and the controls'."""
    sweeps = runs_in(Path.cwd() / out)[1]
    with sqlite3.connect(f"{out}/mlflow.db") as database:
        query = "select key, step, value from metrics where run_uuid = ? order by key, step"
        found = {}
        for trial, run in sweeps[name].items():
            points = database.execute(query, [run.info.run_id]) if trial != name else []
            found[trial] = run.info.status, [p for p in points if not p[0].startswith("system/")]
        return found


@pytest.fixture(scope="module")
def whole(tmp_path_factory, run_for_a_module, invented_iu, quick_preset):
    """The --out folder of the sweep ARMS, which nothing interrupted."""
    out = tmp_path_factory.mktemp("whole")
    (out / "mine.yaml").write_text(ARMS)
    flags = ["--data", invented_iu, "--preset", quick_preset, "--out", out]
    run_for_a_module("sweep", "--space", out / "mine.yaml", *flags)
    return out


def test_a_sweep_stopped_in_mid_epoch_ends_as_if_it_had_not(
    sweep, steps, runs_in, kill, cli, whole
):
    steps.before(4, kill)
    with pytest.raises(Killed):
        sweep(ARMS, *EACH_STEP)
    status = json.loads(cli("status", "--json").stdout)[0]
    assert (status["state"], status["trials"][0]["state"]) == ("interrupted", "interrupted")
    steps.before(6, kill)
    with pytest.raises(Killed):
        sweep(ARMS, "--resume", *EACH_STEP)
    assert sweep(ARMS, "--resume", *EACH_STEP)[0].returncode == 0
    assert [step for _, step in steps] == [1, 2, 3, 4] * 2, "no step is trained twice"
    assert everything(runs_in, "runs") == everything(runs_in, whole)
    for trial in (Path("runs/sweeps/mine/trials", number) for number in ("0000", "0001")):
        assert [f.name for f in trial.rglob("*.safetensors")] == ["model.safetensors"]
        file = trial / "checkpoint/model.safetensors"
        weights, expected = load_file(file), load_file(Path(whole, *file.parts[1:]))
        assert all(weights[name].equal(expected[name]) for name in expected)
        reports = trial / "reports.json"
        assert reports.read_text() == Path(whole, *reports.parts[1:]).read_text()
    assert "mine: finished" in cli("status").stdout


def test_ctrl_c_leaves_nothing_running_and_steps_past_the_checkpoint_are_not_logged_twice(
    sweep, steps, runs_in
):
    steps.before(4, interrupt)  # the checkpoint is at step 2, and step 3 has been logged
    done, sweeps = sweep(ARMS)
    assert (done.returncode, "--resume goes on" in done.stdout) == (1, True)
    assert {run.info.status for run in sweeps["mine"].values()} == {"KILLED"}
    _, sweeps = sweep(ARMS, "--resume")
    assert [step for _, step in steps] == [1, 2, 3, 3, 4, 1, 2, 3, 4]
    status, points = everything(runs_in, "runs")["a-seed0"]
    assert (status, [p[1] for p in points if p[0] == "loss/ae"]) == ("FINISHED", [1, 2, 3, 4])
    assert store.CAUSE not in sweeps["mine"]["a-seed0"].data.tags


def test_what_mlflow_missed_is_caught_up_from_the_record(sweep, runs_in, monkeypatch, steps, whole):
    with monkeypatch.context() as patch:
        for method in ("write", "end"):
            patch.setattr(training_runs.TrainingRuns, method, lambda *_: None)
        sweep(ARMS)
    steps.clear()
    sweep(ARMS, "--resume")
    assert (everything(runs_in, "runs"), steps) == (everything(runs_in, whole), [])


def test_a_reused_trial_has_its_twins_curves_scores_and_reports(sweep, steps, runs_in, whole):
    shutil.copytree(whole, "runs")
    assert (sweep(ARMS, "--name", "again")[0].returncode, steps) == (0, [])
    first, again = (everything(runs_in, "runs", name) for name in ("mine", "again"))
    assert first["a-seed0"] == again["a-seed0"]
    files = Path("runs/sweeps").glob("*/trials/0000/reports.json")
    assert [file.read_text() for file in files].count(
        next(whole.rglob("0000/reports.json")).read_text()
    ) == 2


@pytest.mark.usefixtures("fake_trials")
def test_stopped_after_3_of_6_then_resumed_then_raised_to_8(sweep, steps, runs_in):
    space = SEARCH + "sampler: random\ntrials: 6"
    steps.before(4, interrupt)
    sweep(space)
    assert len(sweep(space, "--resume")[1]["mine"]) == 1 + 6
    _, sweeps = sweep(space, "--resume", "--trials", "8")
    assert (len(sweeps["mine"]), len(steps)) == (1 + 8, 8)
    assert len(sweep(space, "--resume")[1]["mine"]) == 1 + 8, "and it does not shrink"
    sweep(space, "--trials", "8", out="whole")
    assert everything(runs_in, "runs") == everything(runs_in, "whole")


@pytest.mark.parametrize("sampler", ["random", "tpe"])
@pytest.mark.usefixtures("fake_trials")
def test_a_driver_killed_while_drawing_or_telling_leaves_the_study_whole(
    sweep, kill, monkeypatch, sampler
):
    space = SEARCH + f"sampler: {sampler}\ntrials: 3"
    for owner, method in [(optuna.Trial, "suggest_categorical"), (optuna_study.Study, "tell")]:
        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(owner, method, kill)
            sweep(space, "--resume")
    runs = sweep(space, "--resume")[1]["mine"]
    trials = optuna.load_study(
        study_name=None, storage="sqlite:///runs/sweeps/mine/study.db"
    ).trials
    assert [trial.state.name for trial in trials] == ["COMPLETE"] * 3
    assert len({trial.params["loss.cm"] for trial in trials}) == 3, "no point is drawn again"
    for trial in trials:
        assert (
            float(runs[f"trial-{trial.number}"].data.params["loss.cm"]) == trial.params["loss.cm"]
        )


@pytest.mark.usefixtures("fake_trials")
def test_more_seeds_extend_a_finished_sweep(sweep, steps):
    sweep("arms: {a: {}}")
    _, sweeps = sweep("arms: {a: {}}", "--resume", "--seeds", "2")
    assert (set(sweeps["mine"]), steps) == ({"mine", "a-seed0", "a-seed1"}, [(0, 1), (1, 1)])


@pytest.mark.usefixtures("fake_trials")
def test_a_changed_space_or_data_set_is_refused_with_the_difference(sweep, iu_copy):
    space = "arms: {a: {}, b: {loss.cm: 1}}"
    sweep(space)
    table = iu_copy / "indiana_reports.csv"
    assert sweep("title: New\n" + space, "--resume", "--data", iu_copy)[0].returncode == 0
    table.write_text(table.read_text().replace("pneumothorax", "effusion"))
    changes = [
        ("arms: {a: {}, b: {loss.cm: 2}}", [], "loss.cm of b was 1.0 and is now 2.0"),
        ("arms: {a: {}}", [], "the list of arms was ['a', 'b'] and is now ['a']"),
        (space, ["--set", "train.epochs=2"], "train.epochs was 1 and is now 2"),
        (space, ["--storage", "elsewhere"], "--storage was None"),
        (space, ["--data", iu_copy], "the data's"),
    ]
    for changed, flags, difference in changes:
        done, sweeps = sweep(changed, "--resume", *flags)
        assert (done.returncode, list(sweeps)) == (2, ["mine"])
        assert difference in done.stderr


@pytest.mark.usefixtures("fake_trials")
def test_a_finished_trial_is_reused_only_with_the_same_settings_seed_data_and_code(
    sweep, steps, runs_in, monkeypatch, iu_copy
):
    def trains(space, *flags):
        steps.clear()
        assert sweep(space, *flags)[0].returncode == 0
        return len(steps)

    assert trains("arms: {full: {}}") == 1
    assert trains("arms: {same: {}, other: {loss.cm: 1}}\nseeds: 2") == 3
    first, second = (everything(runs_in, "runs", name) for name in ("mine", "mine-2"))
    assert first["full-seed0"] == second["same-seed0"]
    tags = runs_in(Path.cwd() / "runs")[1]["mine-2"]["same-seed0"].data.tags
    assert tags[store.REUSED] == "mine/full-seed0"
    shutil.rmtree("runs/sweeps/mine")
    assert trains("arms: {a: {}}") == 1, "its twin was deleted"
    table = iu_copy / "indiana_reports.csv"
    table.write_text(table.read_text().replace("pneumothorax", "effusion"))
    assert trains("arms: {a: {}}", "--data", iu_copy) == 1
    edited = Source({**Source.running().files, "model/networks/layers.py": b"edited"})
    monkeypatch.setattr(Source, "running", lambda *_: edited)
    assert trains("arms: {a: {}}") == 1


@pytest.mark.usefixtures("fake_trials")
def test_a_trial_on_one_device_never_stands_in_for_one_on_another(sweep, steps, monkeypatch):
    for device, trained in [("cpu", 1), ("cuda A100", 2), ("cuda V100", 3), ("cuda A100", 3)]:
        monkeypatch.setattr(Hardware, "device", device)
        sweep("arms: {a: {}}")
        assert len(steps) == trained


def test_the_device_follows_the_share_of_a_gpu():
    devices = (
        Hardware([Machine(2, 1)], "", share, cards="A100").device for share in (0, 0.5, None)
    )
    assert list(devices) == ["cpu", "cuda A100", "cuda A100"]


@pytest.mark.usefixtures("fake_trials")
def test_a_deleted_sweeps_name_does_not_pass_its_successors_model_off_as_its_own(sweep, steps):
    sweep("arms: {a: {}}", "--name", "x")
    shutil.rmtree("runs/sweeps/x")
    sweep("arms: {a: {loss.cm: 1}}", "--name", "x", "--tracking-uri", "sqlite:///other.db")
    run = sweep("arms: {a: {}}")[1]["mine"]["a-seed0"]
    assert (len(steps), store.REUSED in run.data.tags) == (3, False)


@pytest.mark.usefixtures("fake_trials")
def test_a_resumed_sweep_runs_its_snapshot_and_refuses_an_edited_one(sweep, monkeypatch):
    def execve(program, command, environment):
        raise Killed(command, environment["PYTHONPATH"])

    sweep("arms: {a: {}}")
    folder = Path.cwd() / "runs/sweeps/mine"
    assert Source.saved(folder) == Source.running()
    edited = Source({**Source.running().files, "model/networks/layers.py": b"edited"})
    monkeypatch.setattr(Source, "running", lambda *_: edited)
    monkeypatch.setattr("os.execve", execve)
    with pytest.raises(Killed) as restart:
        sweep("arms: {a: {}}", "--resume")
    command, path = restart.value.args
    assert (command[1:5], path.split(":")[0]) == (
        ["-P", "-m", "medcycle", "sweep"],
        f"{folder}/source",
    )
    (folder / "source/medcycle/errors.py").write_text("")
    assert "source has been changed" in sweep("arms: {a: {}}", "--resume")[0].stderr


@pytest.mark.usefixtures("fake_trials")
@pytest.mark.parametrize(
    ("old", "new", "is_snapshots"), [(b", image_f1", b"", True), (b"cyc: 0", b"cyc: 2", False)]
)
def test_a_snapshot_keeps_a_built_in_spaces_old_columns_but_sees_other_edits(
    cli, invented_iu, monkeypatch, old, new, is_snapshots
):
    def execve(program, command, environment):
        raise Killed(*command)

    name = "search_spaces/ablation_losses.yaml"
    files = Source.running().files
    flags = ["--space", "ablation_losses", "--data", invented_iu, "--preset", "smoke", "--seeds=1"]
    with monkeypatch.context() as patch:
        earlier = Source({**files, name: files[name].replace(old, new)})
        patch.setattr(Source, "running", lambda *_: earlier)
        patch.setattr(Driver, "run_on_ray", Driver.run_here)
        cli("sweep", *flags)
    monkeypatch.setattr("os.execve", execve)
    with pytest.raises(Killed) as restart:
        cli("sweep", *flags, "--resume")
    own = f"--space={Path.cwd()}/runs/sweeps/ablation_losses/source/medcycle/{name}"
    assert (own in restart.value.args) == is_snapshots


@pytest.mark.usefixtures("fake_trials")
def test_a_second_driver_on_a_live_sweep_is_refused(sweep, steps, cli):
    steps.before(1, interrupt)
    sweep("arms: {a: {}}")
    with locks.driving(Path.cwd() / "runs/sweeps/mine"):
        assert "mine: running (process" in cli("status").stdout
        for flags in (["--resume"], []):
            done, sweeps = sweep("arms: {a: {}}", *flags)
            assert (done.returncode, list(sweeps)) == (2, ["mine"])
            assert "running already" in done.stderr


@pytest.mark.usefixtures("fake_trials")
def test_a_newer_record_is_refused(sweep, cli, monkeypatch):
    sweep("arms: {a: {}}")
    monkeypatch.setattr(record, "FORMAT", 0)
    assert "newer medcycle" in cli("status").stderr


def test_an_image_that_comes_back_joins_new_sweeps_only(sweep, steps, monkeypatch):
    decode, training_pixels, lost, seen = pixel_cache.decode, pixel_cache.training_pixels, [], []

    def failing(path, *rest):
        if path in lost:
            raise InputError(f"Cannot read the image {path}: Permission denied")
        return decode(path, *rest)

    def watched(*arguments):
        data = prepare(*arguments)
        seen.append(len(data.images.inputs))
        return data

    def losing(source, *rest):
        lost[:] = lost or [Path(source.table["path"][0])]
        return training_pixels(source, *rest)

    monkeypatch.setattr(pixel_cache, "decode", failing)
    monkeypatch.setattr("medcycle.harness.trial.run.prepare", watched)
    monkeypatch.setattr(pixel_cache, "training_pixels", losing)
    monkeypatch.setattr(pixel_cache, "CORRUPT_SHARE", 0.1)
    steps.before(5, interrupt)
    space = ARMS + "\ntest: false"
    sweep(space, "--cache", "cache")
    lost[:] = [None]
    assert sweep(space, "--cache", "cache", "--name", "mine", "--resume")[0].returncode == 0
    sweep(space, "--cache", "cache")  # and it reuses no trial that went without the image
    assert [count - seen[0] for count in seen] == [0, 0, 0, 1, 1]


HALF_MADE = """
import pathlib, sys

class HalfMade:
    def find_spec(self, name, *_):
        whole = ("files", "gpu_use", "progress")
        if name.startswith("medcycle.model.") and name.split(".")[2] not in whole:
            raise SyntaxError(f"{name} is being edited")

sys.meta_path.insert(0, HalfMade())
from medcycle.harness import api, cli
from medcycle.harness.disk.source import RunSnapshot
try:
    api.start(api.Request.of({"space": "mine.yaml", "resume": True}))
except RunSnapshot as snapshot:
    print(snapshot.sweep.name, "torch" in sys.modules)
"""


@pytest.mark.usefixtures("fake_trials")
def test_the_way_to_a_snapshot_imports_no_model(sweep, monkeypatch):
    earlier = Source({**Source.running().files, "__main__.py": b""})
    monkeypatch.setattr(Source, "running", lambda *_: earlier)
    sweep("arms: {a: {}}")
    printed = subprocess.check_output([sys.executable, "-c", HALF_MADE], text=True)
    assert printed.endswith("mine False\n")


@pytest.mark.usefixtures("fake_trials")
def test_python_gives_a_snapshot_its_keywords_as_flags_and_returns_its_trials(
    sweep, monkeypatch, capsys
):
    echo = b"import json, sys; print(json.dumps(sys.argv[1:]))"
    earlier = Source({**Source.running().files, "__main__.py": echo})
    with monkeypatch.context() as patch:
        patch.setattr(Source, "running", lambda *_: earlier)
        sweep("arms: {a: {}}")
    flags = {"test": ["-a", "b"], "set": {"loss": {"cm": 2}}, "seeds": 2, "share_reports": False}
    found = medcycle.sweep("mine.yaml", retry_failed=True, **flags)
    assert found["trial"].to_list() == ["a-seed0"]
    assert json.loads(capsys.readouterr().out.splitlines()[-1]) == [
        *("sweep", "--space=mine.yaml", "--test=-a", "--test=b", "--set=loss.cm=2", "--seeds=2"),
        *("--name=mine", "--resume", "--retry-failed"),
    ]
