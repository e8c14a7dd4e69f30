from pathlib import Path

import pytest

from medcycle.harness.tracking.client import Tracker
from medcycle.results import store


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
