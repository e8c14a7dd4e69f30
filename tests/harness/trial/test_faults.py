"""Trials that fail, a store that is away, a full disk, and locks across machines."""

import errno
import os
import subprocess
import sys
from pathlib import Path
from threading import current_thread, main_thread
from types import SimpleNamespace
from uuid import UUID

import pytest
import requests
import torch
from mlflow import MlflowClient, MlflowException
from pyarrow import fs

from medcycle.errors import InputError
from medcycle.harness.disk import locks, storage
from medcycle.harness.tracking import background
from medcycle.harness.trial.faults import can_pass, store_is_away
from medcycle.harness.trial.messages import MARK
from medcycle.model.training.tensor_files import read_header
from medcycle.results import store
from tests.isolation import only_loopback

pytestmark = pytest.mark.usefixtures("no_tables")
ARMS = """
set: {train.batch_size: 8, train.epochs: 2, train.log_every: 1}
arms: {a: {}, b: {loss.cm: 1}}
"""


def raising(error):
    def action(*_, **__):
        raise error

    return action


@pytest.mark.parametrize(
    ("error", "retried"),
    [
        (torch.OutOfMemoryError("CUDA out of memory"), False),
        (FloatingPointError("L_ae is nan"), False),
        (KeyError("a bug"), False),
        (OSError(errno.ESTALE, "Stale file handle"), True),
        (RuntimeError("CUDA error: uncorrectable ECC error encountered"), True),
    ],
)
def test_a_fault_touches_one_trial_and_is_retried_only_if_it_can_pass(sweep, steps, error, retried):
    steps.before(3, raising(error))
    done, sweeps = sweep(ARMS)
    run = sweeps["mine"]["a-seed0"]
    assert sweeps["mine"]["b-seed0"].info.status == "FINISHED"
    assert [step for _, step in steps] == [1, 2, *[3, 4] * retried, 1, 2, 3, 4]
    assert (done.returncode, run.info.status) == ((0, "FINISHED") if retried else (1, "FAILED"))
    assert str(error) in run.data.tags["medcycle.retried_after" if retried else store.CAUSE]
    if not retried:
        assert str(error) in done.stdout.partition("Trials: ")[2]
        steps.clear()
        assert (sweep(ARMS, "--resume")[0].returncode, steps) == (1, [])


def test_a_full_disk_leaves_the_last_checkpoint_whole_and_resume_goes_on(sweep, steps, monkeypatch):
    write = Path.write_bytes

    def half(path, data):
        if path.suffix != ".safetensors" or path.parent.name != "0000" or len(steps) < 2:
            return write(path, data)
        write(path, data[: len(data) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", half)
        done, _ = sweep(ARMS, "--checkpoint-seconds", "0")
    assert "No space left on device (--resume tries it again)" in done.stdout
    folder = Path("runs/sweeps/mine/trials/0000")
    assert (read_header(folder / "last.safetensors")["step"], list(folder.glob(".*"))) == (1, [])
    steps.clear()
    done, sweeps = sweep(ARMS, "--resume")
    assert (done.returncode, [step for _, step in steps]) == (0, [2, 3, 4])
    assert {run.info.status for run in sweeps["mine"].values()} == {"FINISHED"}


def test_a_disk_that_fills_under_the_databases_gives_one_message(
    invented_iu, tmp_path, empty_database
):
    if not only_loopback():
        pytest.skip("needs namespaces")
    script = """
import contextlib, pathlib, shutil, sys
from medcycle.harness import cli
from medcycle.model.interface import method
def fill(*_):
    with contextlib.suppress(OSError):
        pathlib.Path("disk/filler").write_bytes(bytes(2**25))
    raise OSError(28, "No space left on device")
method.train = fill
shutil.copy(sys.argv[1], "disk")
cli.main(["train", "--data", sys.argv[2], "--preset", "smoke", "--out", "disk"])
"""
    small = [
        "unshare",
        "-m",
        "sh",
        "-c",
        'mkdir disk; mount -t tmpfs -o size=16m x disk; "$@"',
        "sh",
    ]
    command = [*only_loopback(), *small, sys.executable, "-c", script, empty_database, invented_iu]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    assert done.stderr.splitlines()[-1].startswith("Error: No space left on the disk.")


def test_a_checkpoint_that_cannot_be_opened_just_now_is_a_fault_that_can_pass(monkeypatch):
    monkeypatch.setattr(Path, "open", raising(OSError(errno.EIO, "Input/output error")))
    with pytest.raises(InputError) as refusal:
        read_header(Path("last.safetensors"))
    assert can_pass(refusal.value)


def test_a_worker_that_cannot_see_the_storage_trains_nothing(sweep, steps, monkeypatch):
    monkeypatch.setattr(MARK, "write", lambda *_: None)
    done, _ = sweep("arms: {a: {}}")
    assert (done.returncode, steps, "shared --storage" in done.stdout) == (1, [], True)


def test_finalists_wait_for_a_search_trial_that_resume_may_yet_finish(sweep, steps, monkeypatch):
    monkeypatch.setattr("medcycle.harness.sweep.scheduler.PAUSES", ())
    space = "trials: 2\nfinalists: 1\nsearch: {loss.cm: {low: 1, high: 5}}"
    steps.before(1, raising(OSError(errno.EIO, "Input/output error")))
    assert len(sweep(space)[1]["mine"]) == 1 + 2
    done, sweeps = sweep(space, "--resume")
    assert (done.returncode, len(sweeps["mine"])) == (0, 1 + 3)


def test_an_arm_goes_on_from_anothers_checkpoint_or_fails_with_it(sweep, steps, poison):
    poison(lambda config: config.seed == 1)
    space = "seeds: 2\narms: {a: {}, b: {start_from: a, pairs.share: 0.5, pairs.epochs: 1}}"
    _, sweeps = sweep(space)
    assert steps == [(0, 1), (0, 1)]
    assert "loss/cm" not in sweeps["mine"]["b-seed0"].data.metrics
    assert "starts from a-seed1, which failed" in sweeps["mine"]["b-seed1"].data.tags[store.CAUSE]


def test_a_store_that_drops_calls_and_loses_answers_costs_no_metric(sweep, runs_in, monkeypatch):
    expected = sweep(ARMS, out="calm")[1]["mine"]
    monkeypatch.setattr(background, "LONGEST_PAUSE", 0.001)
    seen = set()

    def flaky(name):
        call = getattr(MlflowClient, name)

        def sometimes(client, *arguments, **options):
            request = (
                name,
                options.get("run_name"),
                len(options.get("metrics", ())),
                *arguments[:1],
            )
            result = call(client, *arguments, **options)
            if request not in seen and current_thread() is not main_thread():
                seen.add(request)
                raise requests.ConnectionError("the answer was lost")
            return result

        monkeypatch.setattr(MlflowClient, name, sometimes)

    for name in ("create_run", "log_batch", "log_artifact", "set_terminated"):
        flaky(name)
    done, sweeps = sweep(ARMS)
    assert (done.returncode, len(seen) > 10, "will be caught up" in done.stderr) == (0, True, True)
    client = runs_in(Path.cwd() / "runs")[0]
    for name in ("a-seed0", "b-seed0"):
        run = sweeps["mine"][name]
        scores = {k: v for k, v in run.data.metrics.items() if not k.startswith("system/")}
        assert (run.info.status, len(scores) > 100) == ("FINISHED", True)
        assert scores.items() <= expected[name].data.metrics.items()
        for metric, count in {"loss/ae": 4, "val/bleu_1": 2, "test/iu_xray/bleu_1": 1}.items():
            assert len(client.get_metric_history(run.info.run_id, metric)) == count


def test_a_store_that_stays_away_ends_the_wait_and_a_refusal_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(background, "PATIENCE_SECONDS", 0)
    away = background.Writer()
    away.add(raising(requests.ConnectionError("refused")))
    with pytest.raises(ConnectionError, match="still away"):
        away.finish()
    assert not store_is_away(MlflowException.invalid_parameter_value("no"))


def test_an_object_store_holds_the_checkpoints_and_a_sweep_resumes_from_it(
    sweep, steps, monkeypatch
):
    bucket = fs._MockFileSystem()
    for trial in ("0000", "0001"):
        bucket.create_dir(f"bucket/mine-00000000/{trial}/checkpoint")
    monkeypatch.setattr(storage, "_connect", lambda uri: (bucket, "bucket"))
    monkeypatch.setattr(
        "medcycle.harness.sweep.resume.uuid", SimpleNamespace(uuid4=lambda: UUID(int=0))
    )
    steps.before(3, raising(KeyboardInterrupt()))
    sweep(ARMS, "--storage", "s3://bucket")
    done, _ = sweep(ARMS, "--resume")
    assert (done.returncode, [step for _, step in steps]) == (0, [1, 2, 3, 4] * 2)
    stored = bucket.get_file_info(fs.FileSelector("bucket", recursive=True))
    assert [f.base_name for f in stored if f.extension == "safetensors"] == [
        "model.safetensors"
    ] * 2
    assert not Path("runs/sweeps/mine/trials").exists()


HOLDER = """
import socket, sys, time, pathlib
socket.gethostname = lambda: "another-node"
from medcycle.harness.disk import locks
locks.SECONDS, folder = 1.5, pathlib.Path(sys.argv[1])
with locks.driving(folder):
    writer = locks.join_writers(folder / "mlflow.db")
    print(flush=True)
    time.sleep(600)
"""


def test_another_nodes_locks_hold_while_it_lives_and_lapse_when_it_dies(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "SECONDS", 1.5)
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER, tmp_path], stdout=subprocess.PIPE
    ) as other:
        try:
            other.stdout.readline()
            with pytest.raises(InputError, match="on another-node"), locks.driving(tmp_path):
                pass
            with pytest.raises(InputError, match="Another machine is writing"):
                locks.join_writers(tmp_path / "mlflow.db")
        finally:
            other.kill()
    with locks.driving(tmp_path):
        first, second = (locks.join_writers(tmp_path / "mlflow.db") for _ in range(2))
        assert first.is_locked and second.is_locked, "one machine's writers share SQLite's locks"


def test_two_writers_in_one_container_know_each_other(tmp_path):
    if not only_loopback():
        pytest.skip("needs namespaces")
    script = (
        "import sys, pathlib; from medcycle.harness import leases; locks.SECONDS = 1.5; "
        "held = [locks.join_writers(pathlib.Path(sys.argv[1])) for _ in range(2)]"
    )
    container = [*only_loopback(), "unshare", "--pid", "--fork"]
    done = subprocess.run([*container, sys.executable, "-c", script, tmp_path / "mlflow.db"])
    assert done.returncode == 0


def test_a_killed_driver_that_nobody_has_reaped_holds_no_lock(tmp_path):
    here = HOLDER.replace('socket.gethostname = lambda: "another-node"', "")
    with subprocess.Popen([sys.executable, "-c", here, tmp_path], stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        other.kill()
        os.waitid(os.P_PID, other.pid, os.WEXITED | os.WNOWAIT)
        assert locks.driver_of(tmp_path) is None
        with locks.driving(tmp_path):
            assert str(os.getpid()) in locks.driver_of(tmp_path)
