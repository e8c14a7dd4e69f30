"""A healthy machine, and faults planted one at a time."""

import json
import re
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

from medcycle.harness.doctor import node
from medcycle.harness.plan import estimate
from medcycle.harness.trial.messages import MARK
from tests.servers import answering
from tests.simulated_cuda import simulated_cuda


@pytest.fixture
def doctor(cli, invented_iu):
    """The exit status, and {check: all that it says} of those that are not ok."""
    Path("mine.yaml").write_text("arms: {a: {}, b: {loss.cm: 1}}\ntable: {metrics: [bleu_4]}")
    flags = ["--space", "mine.yaml", "--data", invented_iu, "--preset", "smoke", "--cache", "cache"]

    def run(*more, verdict="FAULT"):
        done = cli("doctor", *flags, "--json", *more)
        run.found = found = json.loads(done.stdout)
        checks = [*found["driver"], *(c for one in found["nodes"].values() for c in one["checks"])]
        said = {c["name"]: f"{c['found']} {c['cure']}" for c in checks if c["verdict"] == verdict}
        assert done.returncode == bool(found["faults"])
        return said

    run.flags = flags
    return run


@pytest.fixture
def card(monkeypatch):
    monkeypatch.setattr(node, "compile_fault", lambda _: "")
    with simulated_cuda():
        yield


def test_a_healthy_machine_passes_with_a_sweeps_own_flags_and_keeps_nothing(cli, doctor):
    assert "prepare" in doctor(verdict="warning")["Image cache"]
    assert cli("prepare", *doctor.flags).returncode == 0
    done = cli("doctor", *doctor.flags, "--name", "x", "--resume", "--checkpoint-seconds", "9")
    assert done.returncode == 0
    for line in (r"Steps +a: [\d.]+ s a batch", "images a second", "Projected", "No fault found"):
        assert re.search(line, done.stdout)
    assert list(Path("runs").iterdir()) == list(Path("cache").glob(".doctor*")) == []


def test_the_gpu_hours_are_the_timed_steps_times_the_sweeps(doctor, card, monkeypatch):
    speed = estimate.Speed({"unpaired": 3600.0}, 0, 10, 10)
    monkeypatch.setattr(node, "measure", lambda *_: speed)
    assert doctor("--seeds", "3", "--set", "train.epochs=5") == {}
    (report,) = doctor.found["nodes"].values()
    assert report["peak_bytes"] == {"a": 2 * 10**9} and "Simulated A100" in str(report["checks"])
    rows = 23  # of the invented set's larger half
    assert doctor.found["gpu_hours"] == pytest.approx(2 * 3 * 5 * rows)


def test_steps_run_on_the_card(doctor, card):
    assert "GPU memory" in doctor(verdict="ok")["Steps"]


def test_a_driver_that_torch_cannot_use(doctor, monkeypatch, tmp_path):
    (program := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 470.57.02")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "driver 470.57.02" in doctor().pop("GPU")


def test_no_compiler(doctor, card, monkeypatch):
    monkeypatch.setattr(node, "compile_fault", lambda _: "Python.h: No such file")
    assert "python3-dev" in doctor("--set", "train.compile=true")["Compiling"]
    assert doctor("--set", "train.compile=false") == {}


def test_a_batch_that_does_not_fit(doctor, card, monkeypatch):
    monkeypatch.setattr(estimate, "train_step", Mock(side_effect=torch.OutOfMemoryError("full")))
    assert "train.recompute=always" in doctor()["Steps"]


def test_damaged_weights(doctor):
    Path("cut.safetensors").write_bytes(b"half a download")
    faults = doctor("--set", "image.backbone=resnet18", "--set", "image.weights=cut.safetensors")
    assert "not a readable file of weights" in faults["Weights"]


def test_a_damaged_cache(cli, doctor):
    cli("prepare", *doctor.flags)
    for file in Path("cache").glob("images-*/*.npy"):
        file.write_bytes(file.read_bytes()[:500])
    assert "damaged: delete it" in doctor()["Image cache"]


def test_a_slow_cache_is_a_warning(cli, doctor, monkeypatch):
    cli("prepare", *doctor.flags)
    monkeypatch.setattr(node, "_cold_images_per_second", lambda _: 0.01)
    assert "--stage-cache" in doctor(verdict="warning")["Image cache"]


def test_storage_that_a_node_does_not_see(doctor, monkeypatch):
    monkeypatch.setattr(MARK, "write", lambda *_: None)
    assert doctor().keys() == {"--cache", "--storage"}


def test_a_staging_variable_that_is_not_set(doctor):
    assert "variables that are set" in doctor("--stage-cache", "$NO_SUCH_DISK/x")["Image cache"]


def test_a_tracker_behind_a_login_page(doctor):
    with answering(200, "<html><h1>Sign in</h1></html>") as uri:
        faults = doctor("--tracking-uri", uri.replace("//", "//me:secret@"))
    assert "Sign in" in faults["Tracker"] and "secret" not in str(doctor.found)


def test_a_tracker_that_refuses_a_checkpoint(doctor, remote_store, monkeypatch):
    assert "the sweep will make" in doctor(verdict="ok")["Tracker"]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('runs/mlflow.db').absolute()}")
    assert "took a file of" in doctor(verdict="ok")["Tracker"]
    assert [file.stat().st_size for file in Path("runs").rglob("zeros")] == [0]
    monkeypatch.setattr("mlflow.MlflowClient.log_artifact", Mock(side_effect=OSError("413")))
    assert "413" in doctor()["Tracker"]


def test_no_java_for_a_table_with_meteor(doctor):
    assert "METEOR column" in doctor("--space", "ablation_losses")["Java"]


def test_a_full_disk(doctor, monkeypatch):
    monkeypatch.setattr("medcycle.harness.doctor.run.free_bytes", lambda _: 1000)
    assert "Make room" in doctor()["Disk"]


def test_absent_data(doctor):
    assert "nowhere" in doctor("--data", "nowhere")["Plan"]


def test_a_file_system_without_locks(doctor, monkeypatch):
    refusal = Mock(side_effect=OSError("No locks available"))
    monkeypatch.setattr("medcycle.harness.doctor.run.FileLock", refusal)
    assert "flock" in doctor()["Locks"]


def test_the_largest_end_of_a_search_is_tried_too(doctor):
    Path("mine.yaml").write_text("search: {train.batch_size: {choices: [2, 96]}}")
    assert re.search("the largest searched: .* a batch of 96", doctor(verdict="ok")["Steps"])


@pytest.mark.gpu
def test_a_real_card_passes(doctor):
    assert doctor("--set", "train.compile=true") == {}
    assert doctor.found["gpu_hours"] > 0
