"""The oldest versions that pyproject.toml allows pass the tests, and open what newer ones stored.

It downloads an older torch. MEDCYCLE_FLOORS may name a folder in which to keep the environment.
"""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from tests.invented import write_iu
from tests.requirements import ROOT, declared

SEARCH = "search: {loss.cm: {low: 1, high: 5}}\nfinalists: 1\nseeds: 1"


@pytest.fixture(scope="module")
def oldest(tmp_path_factory):
    """The Python of an environment that has every direct dependency at its floor."""
    folder = Path(os.environ.get("MEDCYCLE_FLOORS") or tmp_path_factory.mktemp("floors")).absolute()
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    pins = {
        f"{requirement.name}=={bound.version}"
        for requirement in declared()
        for bound in requirement.specifier
        if bound.operator == ">="
    }
    python = folder / "bin/python"
    install = [python, "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}[dev]"]
    subprocess.run([*install, *sorted(pins)], check=True)
    return python


def test_the_tests_pass(oldest):
    command = [oldest, "-m", "pytest", "--quiet", "--numprocesses=2", "--dist=loadfile", "tests"]
    assert subprocess.run(command, cwd=ROOT).returncode == 0


def test_a_search_goes_on_from_the_databases_of_the_locked_versions(oldest, run, tmp_path):
    write_iu(tmp_path / "iu")
    (tmp_path / "mine.yaml").write_text(SEARCH)
    sweep = ["-m", "medcycle", "sweep", "--space", "mine.yaml", "--data", "iu", "--preset", "smoke"]
    run(sys.executable, *sweep, "--trials", "2", cwd=tmp_path)
    run(oldest, *sweep, "--trials", "3", "--resume", cwd=tmp_path)
    assert pl.read_csv(tmp_path / "runs/tables/mine.csv").height == 3
