"""Trials that fail, and a full disk."""

import errno
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

from medcycle.errors import InputError
from medcycle.harness.trial.faults import is_transient
from medcycle.harness.trial.messages import MARK
from medcycle.model.training.tensor_files import read_header
from medcycle.results import store
from tests.isolation import only_loopback

pytestmark = pytest.mark.usefixtures("no_tables")
ARMS = """
set: {train.batch_size: 8, train.epochs: 2, train.log_every: 1}
arms: {a: {}, b: {loss.cm: 1}}
test: false
"""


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
@pytest.mark.usefixtures("fake_trials")
def test_a_fault_touches_one_trial_and_is_retried_only_if_it_can_pass(sweep, steps, error, retried):
    space = "set: {train.epochs: 4}\narms: {a: {}, b: {loss.cm: 1}}"
    steps.before(3, Mock(side_effect=error))
    done, sweeps = sweep(space)
    run = sweeps["mine"]["a-seed0"]
    assert sweeps["mine"]["b-seed0"].info.status == "FINISHED"
    assert [step for _, step in steps] == [1, 2, *[3, 4] * retried, 1, 2, 3, 4]
    assert (done.returncode, run.info.status) == ((0, "FINISHED") if retried else (1, "FAILED"))
    assert str(error) in run.data.tags["medcycle.retried_after" if retried else store.CAUSE]
    if not retried:
        assert str(error) in done.stdout.partition("Trials: ")[2]
        steps.clear()
        assert (sweep(space, "--resume")[0].returncode, steps) == (1, [])
        assert "(--retry-failed tries it again)" in done.stdout
        done, sweeps = sweep(space, "--retry-failed")
        assert (done.returncode, sweeps["mine"]["a-seed0"].info.status) == (0, "FINISHED")
        assert [step for _, step in steps] == [1, 2, 3, 4]


def test_a_cuda_error_is_retried_once(sweep, monkeypatch):
    step = Mock(side_effect=RuntimeError("CUDA error: device-side assert triggered"))
    monkeypatch.setattr("medcycle.model.training.loop.train_step", step)
    done, _ = sweep("arms: {a: {}}")
    assert (done.returncode, step.call_count) == (1, 2)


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
    monkeypatch.setattr(Path, "open", Mock(side_effect=OSError(errno.EIO, "Input/output error")))
    with pytest.raises(InputError) as refusal:
        read_header(Path("last.safetensors"))
    assert is_transient(refusal.value)


@pytest.mark.usefixtures("fake_trials")
def test_a_worker_that_cannot_see_the_storage_trains_nothing(sweep, steps, monkeypatch):
    monkeypatch.setattr(MARK, "write", lambda *_: None)
    done, _ = sweep("arms: {a: {}}")
    assert (done.returncode, steps, "shared --storage" in done.stdout) == (1, [], True)
