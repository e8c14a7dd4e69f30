"""Real sweeps, through run_sweep.py, Ray, Optuna and MLflow."""

import re
import shutil
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import psutil
import pytest

from medcycle.model.checkpoints import Checkpoint
from medcycle.model.training.tensor_files import read_header
from medcycle.results import store
from tests.isolation import assert_only_loopback

ARMS = ["full", "no_cm", "no_cyc", "no_adv", "no_ae"]
QUICK = ["--preset", "smoke", "--set", "train.batch_size=8", "--set", "train.log_every=1"]


def finish(process):
    stdout, stderr = process.communicate(timeout=600)
    return SimpleNamespace(code=process.returncode, stdout=stdout, stderr=stderr)


@pytest.fixture(scope="module")
def ablation(tmp_path_factory, invented_iu, run_sweep_py, runs_in):
    """Table 3 from a folder that holds a user's own model.py and results/, by relative paths."""
    folder = tmp_path_factory.mktemp("user")
    (folder / "results").mkdir()
    for name in ("model.py", "harness.py", "results/__init__.py"):
        (folder / name).write_text("raise SystemExit('the user\\'s own module was imported')")
    (folder / "data").symlink_to(invented_iu)
    trace = tmp_path_factory.mktemp("trace") / "sockets"
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,bind", "-o", trace]
    arguments = ["--space", "ablation_losses", "--seeds", "2", "--data", "./data", "--out", "./out"]
    wrapper = strace if shutil.which("strace") else ()
    done = finish(run_sweep_py(*arguments, *QUICK, cwd=folder, wrapper=wrapper, cores=2))
    assert done.code == 0, done.stdout + done.stderr
    client, sweeps = runs_in(folder / "out")
    runs = sweeps["ablation_losses"]
    return SimpleNamespace(folder=folder, trace=trace, done=done, client=client, runs=runs)


def test_the_user_sees_the_plan_the_table_and_no_library_noise(ablation):
    assert ablation.done.stderr == ""
    expected = [
        "IU X-ray",
        "smoke",
        "10: full",
        "Device",
        "2 at a time",
        "The full model's",
        "Table 3",
        "Controls",
        "Open ML",
    ]
    places = [ablation.done.stdout.index(text) for text in expected]
    assert places == sorted(places)
    assert not re.search(r"INFO|WARNING|pid=|Traceback|Scheduler|token", ablation.done.stdout)
    written = {path.name for path in ablation.folder.iterdir()}
    assert written == {"data", "harness.py", "model.py", "out", "results"}


def test_every_socket_is_loopback_or_unix(ablation):
    if not ablation.trace.exists():
        pytest.skip("needs strace")
    assert_only_loopback(ablation.trace.read_text())


def test_mlflow_has_a_parent_and_a_finished_child_for_each_trial(ablation):
    runs = dict(ablation.runs)
    parent = runs.pop("ablation_losses")
    assert set(runs) == {f"{arm}-seed{seed}" for arm in ARMS for seed in (0, 1)}
    assert {run.info.status for run in ablation.runs.values()} == {"FINISHED"}
    assert {run.data.tags[store.PARENT] for run in runs.values()} == {parent.info.run_id}
    assert len({run.data.tags[store.FINGERPRINT] for run in runs.values()}) == 1
    if (Path(__file__).parents[3] / ".git").exists():
        assert re.fullmatch("[0-9a-f]{40}", parent.data.tags["mlflow.source.git.commit"])


def test_a_child_holds_its_settings_losses_scores_checkpoint_and_reports(ablation):
    client, run = ablation.client, ablation.runs["no_cyc-seed1"]
    assert (run.data.params["loss.cyc"], run.data.params["seed"]) == ("0.0", "1")
    losses = {name for name in run.data.metrics if name.startswith("loss/")}
    assert losses == {"loss/cm", "loss/adv", "loss/ae", "loss/disc"}
    assert [m.step for m in client.get_metric_history(run.info.run_id, "loss/ae")] == [1, 2]
    names = ["bleu_1", "bleu_4", "rouge_l", "cider", "sacrebleu", "ce_f1", "findings_lift"]
    assert {"val/findings_lift", *(f"test/iu_xray/{n}" for n in names)} <= run.data.metrics.keys()
    assert ("test/iu_xray/meteor" in run.data.metrics) == bool(shutil.which("java"))
    folder = Path(client.download_artifacts(run.info.run_id, "checkpoint"))
    assert Checkpoint.load(folder).config.flat()["loss.cyc"] == 0
    file = Path(client.download_artifacts(run.info.run_id, "test/iu_xray/reports.csv"))
    reports = pl.read_csv(file)
    assert (reports.columns, len(reports)) == (["id", "report", "reference", "image"], 12)


def test_table_3_holds_the_means_of_the_recorded_runs(ablation):
    tables = ablation.folder / "out" / "tables"
    table = pl.read_csv(tables / "ablation_losses.csv")
    assert table["row"].to_list()[:6] == [*ARMS, "best constant, per metric"]
    for number, row in enumerate(table.head(5).iter_rows(named=True)):
        ticks = [row[f"loss.{name}"] for name in ("cm", "cyc", "adv", "ae")]
        assert ticks == [number != column for column in (1, 2, 3, 4)]
        runs = [ablation.runs[f"{row['row']}-seed{seed}"] for seed in (0, 1)]
        a, b = (run.data.metrics["test/iu_xray/bleu_1"] for run in runs)
        assert (row["n"], row["bleu_1"]) == (2, pytest.approx((a + b) / 2))
        assert row["bleu_1_sd"] == pytest.approx(abs(a - b) / 2**0.5)
    for layout in (tables / "ablation_losses.tex").read_text().split(r"\else"):
        assert layout.count(r"\checkmark") == 16
    assert pl.read_csv(tables / "ablation_losses.differences.csv")["includes_seed_variance"].all()


def test_one_seed_gives_the_same_numbers_in_a_reused_worker_and_alone(
    ablation, cli, runs_in, no_tables
):
    """The last trial of the sweep ran in a worker that had already run others."""
    changes = ["--set", "seed=1", "--set", "loss.ae=0"]
    assert cli("train", "--data", ablation.folder / "data", *QUICK, *changes).returncode == 0
    alone = runs_in(Path.cwd() / "runs")[1]["train"]["model-seed1"].data.metrics
    assert len(alone) > 100
    alone = {name: value for name, value in alone.items() if not name.startswith("system/")}
    assert alone.items() <= ablation.runs["no_ae-seed1"].data.metrics.items()
    assert alone["loss/cm"] != ablation.runs["no_ae-seed0"].data.metrics["loss/cm"]


STICKY = """
import os, pathlib
import medcycle
from medcycle.model.training import loop

@medcycle.metric
def nothing(reports, references):
    return [0.0] * len(reports)

broken, step = [], loop.train_step

def train_step(*arguments):
    log = pathlib.Path({log!r})
    broken.extend([] if log.exists() else [True])
    with log.open("a") as file:
        print(os.getpid(), file=file)
    if broken:
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
    return step(*arguments)

loop.train_step = train_step
"""


def test_a_cuda_error_or_a_kill_costs_one_worker_and_a_stopped_sweep_leaves_nothing_running(
    tmp_path, invented_iu, run_sweep_py, runs_in, empty_database
):
    """One worker runs the trials in turn. The last is far too long to end by itself."""
    (tmp_path / "sticky.py").write_text(STICKY.format(log=str(tmp_path / "steps")))
    arms = "{a: {}, b: {loss.cm: 1}, endless: {train.epochs: 1000000}}"
    (tmp_path / "three.yaml").write_text(f"arms: {arms}\ntest: false")
    (tmp_path / "runs").mkdir()
    shutil.copy(empty_database, tmp_path / "runs")
    arguments = ["--space", "three.yaml", "--plugin", "sticky.py", "--data", invented_iu, *QUICK]
    process = run_sweep_py(*arguments, cwd=tmp_path, cores=1)
    last = tmp_path / "runs/sweeps/three/trials/0002/last.safetensors"

    def wait_until_past(step):
        deadline = time.monotonic() + 300
        while not (last.exists() and read_header(last)["step"] > step):
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)
        return psutil.Process(process.pid).children(recursive=True)

    try:
        (worker,) = [p for p in wait_until_past(0) if "ImplicitFunc" in "".join(p.cmdline())]
        first, *later = (tmp_path / "steps").read_text().splitlines()[:-1]
        worker.kill()
        psutil.wait_procs([worker], timeout=10)
        children = wait_until_past(read_header(last)["step"] + 4)
    finally:
        process.send_signal(signal.SIGTERM)
    done = finish(process)
    assert (done.code, done.stderr) == (1, "Interrupted.\n")
    assert done.stdout.count("is tried again. RuntimeError: CUDA error") == 1
    assert set(later) == {str(worker.pid)} != {first}
    assert "endless-seed0 is tried again. The worker died" in done.stdout
    assert "raylet" not in done.stdout, "Ray's own account of that is not shown"
    alive = psutil.wait_procs(children, timeout=30)[1]
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
    runs = runs_in(tmp_path / "runs")[1]["three"]
    assert {name: run.info.status for name, run in runs.items()} == {
        "three": "KILLED",
        "a-seed0": "FINISHED",
        "b-seed0": "FINISHED",
        "endless-seed0": "KILLED",
    }
