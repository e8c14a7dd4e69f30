import gc
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from sqlalchemy import Engine, event

from medcycle.harness.cli import main
from medcycle.model.methods import build_config
from tests.invented import write_iu, write_rows
from tests.isolation import as_a_user, only_loopback

torch.set_num_threads(1)  # on tiny tensors, threads only spin against the other test process
gc.set_threshold(50_000)  # the default of 700 spends a twentieth of the tests' time
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

TINY = {
    **{"image.backbone": "small", "image.weights": "none", "image.resize": 36, "image.crop": 32},
    **{"network.width": 16, "network.heads": 2, "network.feed_forward": 16},
    **{f"network.{part}_layers": 2 for part in ("image", "report", "decoder")},
    **{"text.min_count": 1, "text.max_tokens": 12, "train.batch_size": 4, "train.epochs": 2},
}
NO_RANDOMNESS = dict.fromkeys(
    ["network.dropout", "image.dropout", "decoder.local_dropout", "image.jitter"], 0
) | {"image.rotation": 0, "image.shear": 0, "image.resize": 32}


def pytest_collection_finish():
    gc.freeze()  # the libraries' millions of objects need never be searched for garbage


@event.listens_for(Engine, "connect")
def do_not_wait_for_the_disk(connection, _):
    """No test cuts the power, so a database need not be flushed after each write."""
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = OFF")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    """No test touches the user's cache, tracking server, cluster or model hub."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.delenv("RAY_ADDRESS", raising=False)
        patch.setattr(os, "fsync", lambda _: None)  # as for the databases above
        yield


@pytest.fixture(scope="session")
def tiny_config():
    def build(changes=(), *, random=False):
        return build_config(TINY | ({} if random else NO_RANDOMNESS) | dict(changes))

    return build


@pytest.fixture(name="write_rows", scope="session")
def write_rows_fixture():
    return write_rows


@pytest.fixture(scope="session")
def invented_iu(tmp_path_factory):
    return write_iu(tmp_path_factory.mktemp("iu"))


@pytest.fixture
def iu_copy(invented_iu, tmp_path):
    return shutil.copytree(invented_iu, tmp_path / "iu")


@pytest.fixture
def no_java(monkeypatch):
    """Saves Java's start, which takes longer than most tests."""
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda n, **k: None if n == "java" else which(n, **k))


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """An empty MLflow store. Every later one in this process is a copy, which saves seconds."""
    from medcycle.harness.tracking import client

    file = tmp_path_factory.mktemp("schema") / "mlflow.db"
    client.create_database(file)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(client, "create_database", lambda new: shutil.copy(file, new))
        yield file


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path, no_java, empty_database):
    """Runs the command line in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return subprocess.CompletedProcess(arguments, stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def run_sweep_py():
    """Runs run_sweep.py as a user does, with only `lo` for a network where the system allows."""

    def start(*arguments, cwd, wrapper=(), cores=None):
        script = Path(__file__).parents[1] / "run_sweep.py"
        pretend = (
            f"import os, runpy, sys; os.sched_getaffinity = lambda _: set(range({cores})); "
            "del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
        )
        python = [sys.executable, *(["-c", pretend] if cores else [])]
        return subprocess.Popen(
            [*only_loopback(), *wrapper, *python, script, *arguments],
            cwd=cwd,
            env=as_a_user(),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start
