import gc
import os
from pathlib import Path

import pytest

import medcycle
from medcycle.harness.tracking.location import RETRIES
from medcycle.results import store


@pytest.mark.parametrize("shared", [False, True])
def test_report_text_reaches_a_server_only_when_asked(sweep, remote_store, cli, shared):
    done, sweeps = sweep("arms: {a: {}}", *["--share-reports"] * shared)
    assert (done.returncode, store.WITHHELD in sweeps["mine"]["a-seed0"].data.tags) == (
        0,
        not shared,
    )
    stored = [f for f in Path("runs/artifacts").rglob("*.*") if f.suffix != ".safetensors"]
    stored = [f for f in stored if "/code/medcycle/" not in str(f)]  # our own phrases
    with_text = [
        f for f in (*stored, Path("runs/mlflow.db")) if b"no pneumoth" in f.read_bytes().lower()
    ]
    assert bool(with_text) == shared
    done = cli("evaluate", "mine", "--uncertain", "positive")
    assert (done.returncode, "Generating" in done.stdout) == (0, False)


@pytest.mark.parametrize("shared", [False, True])
def test_a_checkpoint_that_quotes_reports_counts_as_report_text(sweep, remote_store, cli, shared):
    plugin = ["--plugin", Path(__file__).parents[3] / "examples/method.py"]
    space = "arms: {a: {method: compose}, b: {method: nearest}}"
    done, _ = sweep(space, *plugin, *["--share-reports"] * shared)
    assert (done.returncode, "may quote" in " ".join(done.stdout.split())) == (0, not shared)
    assert bool(list(Path("runs/artifacts").rglob("*.safetensors"))) == shared
    assert cli("evaluate", "mine", "--set", "generate.batch_size=5", *plugin).returncode == 0
    assert bool(list(Path("runs/artifacts").rglob("*.safetensors"))) == shared


def test_no_call_from_python_keeps_other_machines_from_the_store(cli, invented_iu, no_tables):
    def leases():
        return list(Path("runs").glob(".mlflow.db.writers/*.lease"))

    gc.disable()  # a lease also ends when it is collected
    try:
        medcycle.train(data=invented_iu, preset="smoke")
        assert leases() == []
        medcycle.load("train")
        medcycle.score(["No edema."], ["Edema."], record="other", test_set="iu_xray")
        with pytest.raises(medcycle.InputError) as refusal:  # its traceback holds the tracker
            medcycle.load("absent")
        assert (leases(), "absent" in str(refusal.value)) == ([], True)
    finally:
        gc.enable()


@pytest.mark.parametrize(("users", "expected"), [(None, "0"), ("7", "7")])
def test_reading_runs_first_does_not_make_a_later_writer_repeat_requests(
    cli, monkeypatch, users, expected
):
    monkeypatch.delenv(RETRIES, raising=False)
    if users:
        monkeypatch.setenv(RETRIES, users)
    with pytest.raises(medcycle.InputError, match="no runs"):
        medcycle.runs()
    medcycle.score(["No edema."], ["Edema."], record="other", test_set="iu_xray")
    assert os.environ[RETRIES] == expected
