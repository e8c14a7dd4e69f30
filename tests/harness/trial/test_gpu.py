"""What a worker and a driver do with a card, between trials and when it fails."""

import gc
import os
import weakref
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

from medcycle.errors import InputError
from medcycle.harness import cluster
from medcycle.harness.disk.record import Record
from medcycle.harness.sweep.driver import Driver
from medcycle.harness.trial import gpu, run
from medcycle.model import gpu_use
from medcycle.model.data.caching import staging_folder
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.methods import build_network
from medcycle.model.networks.devices import default_device
from medcycle.model.training import acceleration
from tests.simulated_cuda import simulated_cuda


@pytest.mark.usefixtures("fake_trials")
def test_a_sweep_whose_gpu_is_unusable_ends_at_once_and_can_resume(sweep, steps, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: False)
        patch.setattr(gpu, "claim", lambda _, claim=gpu.claim: claim(1))
        done, _ = sweep("arms: {a: {}}\nseeds: 2")
    assert (done.returncode, steps, "a-seed0 was given a GPU" in done.stderr) == (1, [], True)
    assert "Trials: 2 finished" in sweep("arms: {a: {}}\nseeds: 2", "--resume")[0].stdout


def test_the_last_trials_weights_leave_before_the_next_begins(tiny_config, monkeypatch):
    network = build_network(tiny_config(), Vocabulary("abcde"))
    acceleration.compile_network(network, backend="eager")
    weights = weakref.ref(network.words.weight)
    gc.disable()
    try:
        del network
        assert weights() is not None, "it is held by a cycle"
        with simulated_cuda():
            monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
            gpu.claim(1)
    finally:
        gc.enable()
    assert weights() is None


def test_the_probe_names_a_missing_compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    with torch._inductor.config.patch({"cpp.cxx": (str(tmp_path / "absent"),)}):
        assert "compiler" in acceleration.compile_fault.__wrapped__(torch.device("cpu"))


@pytest.mark.usefixtures("fake_trials")
def test_the_driver_of_a_sweep_keeps_off_the_gpu(sweep, monkeypatch):
    devices = []

    def schedule(driver):
        with simulated_cuda():
            devices.append(default_device().type)
        driver.run_here()

    monkeypatch.setattr(Driver, "run_on_ray", schedule)
    assert sweep("arms: {a: {}}")[0].returncode == 0
    with simulated_cuda():
        assert [*devices, default_device().type] == ["cpu", "cuda"]


def test_borrowed_work_is_done_in_another_process_and_its_error_comes_back(tmp_path):
    gpu_use.borrow(partial(os.system, f"echo $PPID > {tmp_path}/pid"))
    assert int(Path(tmp_path, "pid").read_text()) != os.getpid()
    with pytest.raises(InputError, match="absolute"):
        gpu_use.borrow(partial(staging_folder, "relative"))


@pytest.mark.usefixtures("fake_trials")
def test_a_card_that_fails_twice_stops_the_sweep_and_costs_no_trial(sweep, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "3")
        patch.setattr(gpu, "gpu_fault", Mock(side_effect=RuntimeError("CUDA error: ECC error")))
        patch.setattr(gpu, "claim", lambda _, claim=gpu.claim: claim(1))
        done, _ = sweep("arms: {a: {}}\nseeds: 2")
    said = " ".join(done.stderr.split())
    assert (done.returncode, "GPU 3 of" in said, "ECC error" in said) == (1, True, True)
    assert "Trials: 2 finished" in sweep("arms: {a: {}}\nseeds: 2", "--resume")[0].stdout


@pytest.mark.usefixtures("fake_trials")
def test_a_second_cuda_error_fails_a_trial_that_no_retry_adds_to_a_decided_search(
    sweep, monkeypatch
):
    space = "search: {loss.cm: {choices: [1, 2]}}\nsampler: grid\nfinalists: 1"

    def train(trial, *arguments, train=run._train):
        if trial.number == 0:
            raise RuntimeError("CUDA error: device-side assert triggered")
        return train(trial, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(run, "_train", train)
        sweep(space)
    assert "stays failed" in sweep(space, "--retry-failed")[0].stderr
    entries = Record(Path("runs/sweeps/mine")).entries()
    assert [(entry.role, entry.state, len(entry.faults)) for entry in entries] == [
        ("search", "failed", 1),
        ("search", "finished", 0),
        *[("finalist", "finished", 0)] * 2,  # one is the baseline
    ]


def test_a_cluster_without_gpus_is_a_warning_where_there_is_a_driver(monkeypatch):
    ray = Mock(nodes=lambda: [{"Alive": True, "Resources": {"CPU": 4}}])
    monkeypatch.setattr(cluster, "_joined", lambda _: nullcontext(ray))
    monkeypatch.setattr("shutil.which", lambda program: program)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert "offers no GPU" in cluster.cluster_hardware("here", None).warning
    assert cluster.cluster_hardware("here", 0).warning is None
