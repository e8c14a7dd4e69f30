"""An exception's message may quote a report. Only its type and place leave the machine."""

from pathlib import Path

import pytest

import medcycle
from medcycle.results import store

SECRET = "lungs of Quillfeather"
METHOD = """
import medcycle

@medcycle.method
class Lookup:
    def learn(self, data):
        raise {error}("lungs of " + "Quill" + "feather")

    def write(self, images):
        return [""] * len(images)
"""
SPACE = "arms: {good: {}, bad: {method: lookup}}\nset: {score.linear_control: false}"
PLACE = "in learn (lookup.py:7)"


def holders(*places):
    """The files in these places that hold the exception's message."""
    files = (file for place in map(Path, places) for file in (place, *place.rglob("*")))
    return [file for file in files if file.is_file() and b"Quillfeather" in file.read_bytes()]


def run_failing_sweep(sweep, error):
    Path("lookup.py").write_text(METHOD.format(error=error))
    done, sweeps = sweep(SPACE, "--plugin", "lookup.py")
    assert (done.returncode, SECRET in done.stdout) == (1, True)
    return sweeps["mine"]["bad-seed0"]


@pytest.mark.parametrize("error", ["KeyError", "ConnectionError"])  # the second is retried
def test_a_server_gets_the_type_and_place_alone(sweep, remote_store, error):
    run = run_failing_sweep(sweep, error)
    assert holders("runs/mlflow.db", "runs/artifacts", "runs/tables") == []
    assert run.data.tags[store.FAILURE] == f"It raised {error} {PLACE}."
    assert [file.name for file in holders("runs/withheld")] == ["failure.txt"]


def test_a_local_store_keeps_the_message_and_passes_it_to_nothing(sweep, cli):
    run_failing_sweep(sweep, "ConnectionError")
    assert SECRET in medcycle.runs().filter(arm="bad")["cause"][0]
    assert cli("export", "--to", "laptop").returncode == 0
    assert cli("report", "--no-patient-data").returncode == 0
    assert holders("laptop", "runs/report.html", "runs/tables") == []
    assert PLACE in Path("runs/report.html").read_text()
    assert PLACE in medcycle.runs("laptop").filter(arm="bad")["cause"][0]
