"""Locks across machines and containers."""

import os
import subprocess
import sys

import pytest

from medcycle.errors import InputError
from medcycle.harness.disk import locks
from tests.isolation import only_loopback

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
        "import sys, pathlib; from medcycle.harness.disk import locks; locks.SECONDS = 1.5; "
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
