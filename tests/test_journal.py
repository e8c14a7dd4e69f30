"""`make acceptance RESUME=1` repeats only what has not passed, and only on the same code."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKS = """
import pathlib, pytest

@pytest.fixture(autouse=True)
def counted(request):
    with open("started", "a") as file:
        print(request.node.name, file=file)

@pytest.fixture
def untidy():
    yield
    assert pathlib.Path("mended").exists()

def test_sound(): pass
def test_faulty(): assert pathlib.Path("mended").exists()
def test_untidy(untidy): pass
def test_lacking(): pytest.skip()
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "test_checks.py").write_text(CHECKS)
    author = ["-c", "user.name=invented", "-c", "user.email=invented@example.org"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Checks"]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True, capture_output=True)
    return tmp_path


def accept(project, *flags):
    (project / "started").write_text("")
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-p",
            "acceptance.journal",
            "-p",
            "xdist",
            "--journal=log",
            *flags,
        ],
        cwd=project,
        env={
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(Path(__file__).parents[1]),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        },
        capture_output=True,
        text=True,
    )
    return done, sorted((project / "started").read_text().split())


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_resumed_run_repeats_all_but_what_passed(project, workers):
    done, started = accept(project, "-n", workers)
    assert done.returncode == 1 and len(started) == 4
    (project / "mended").touch()
    done, started = accept(project, "-n", workers)
    assert done.returncode == 0 and started == ["test_faulty", "test_lacking", "test_untidy"]
    assert accept(project, "-n", workers)[1] == ["test_lacking"]
    assert (project / "log").read_text().count("test_sound") == 1


def test_results_of_other_code_are_refused_and_kept(project):
    accept(project)
    before = (project / "log").read_text()
    (project / "test_checks.py").write_text(CHECKS + "# edited\n")
    done, started = accept(project)
    assert done.returncode != 0 and "other code" in done.stderr and started == []
    assert (project / "log").read_text() == before
