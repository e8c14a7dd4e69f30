"""Whole trials of every method on CUDA: the simulated device, and with `make gpu` a real one."""

from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch
import torchvision

from medcycle.harness.disk.storage import Place
from medcycle.harness.plan.plan import make_plan
from medcycle.harness.plan.request import Request
from medcycle.harness.trial.messages import REPORTS, ControlReports, Failure, Outcome, Trial
from medcycle.harness.trial.run import run_trial
from medcycle.model.methods import method_names
from medcycle.model.networks import layers
from medcycle.model.training import acceleration
from tests.simulated_cuda import simulated_cuda

DEVICES = ["simulated", pytest.param("real", marks=pytest.mark.gpu)]
QUICK = ["train.batch_size=8", "train.epochs=2", "train.log_every=1", "train.compile=false"]
RESNET = {"image.backbone": "resnet18", "image.weights": "resnet18.pth"}
VARIANTS = {
    **{name: {"method": name} for name in method_names()},
    "compose": {"method": "compose", **RESNET},  # with backbone `small` it uses no device
    "frozen": {"image.frozen": "true", **RESNET},
    "grounded": {"recipe": "grounded"},
    "tuned": {"recipe": "tuned", "network.bucket_rows": 4},
    "pairs": {"pairs.share": 1, "pairs.epochs": 1},
    "kgae_pairs": {"method": "kgae", "pairs.share": 1, "pairs.epochs": 1},
}


@pytest.fixture
def trial_of(invented_iu, tmp_path, monkeypatch):
    """Gives a trial that was granted a GPU, and the function that runs it."""

    monkeypatch.chdir(tmp_path)

    def build(recipe=None, **changes):
        if file := changes.get("image.weights"):
            torch.save(torchvision.models.resnet18().state_dict(), file)
        settings = [*QUICK, *(f"{name}={value}" for name, value in changes.items())]
        plan = make_plan(Request(data=invented_iu, preset="smoke", recipe=recipe, set=settings))
        place = Place(str(tmp_path))
        trial = Trial(number=0, name="", config=plan.base, place=place, tested=True, gpu_share=1)
        return trial, lambda trial: run_trial(trial, plan.corpus, plan.unreadable)

    return build


def on(device):
    return simulated_cuda() if device == "simulated" else nullcontext()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_trial_trains_validates_and_writes_its_reports(trial_of, variant, device):
    trial, run = trial_of(**VARIANTS[variant])
    with on(device) as simulated:
        *points, outcome = run(trial)
        assert isinstance(outcome, Outcome), outcome.traceback
        assert points[-1].device.startswith(torch.cuda.get_device_name())
    assert len(REPORTS.require(trial.place).tests["iu_xray"]) == 12
    assert device == "real" or simulated.operations > 20


@pytest.mark.parametrize("device", DEVICES)
def test_a_trial_goes_on_from_its_checkpoint_and_the_controls_run(trial_of, device):
    trial, run = trial_of()
    trial = replace(trial, checkpoint_seconds=0)
    with on(device):
        next(first := run(trial))
        first.close()
        *points, outcome = run(trial)
        (controls,) = run(replace(trial, is_controls=True))
    assert isinstance(outcome, Outcome), outcome.traceback
    assert [point.step for point in points] == [2, 3, 4]
    assert isinstance(controls, ControlReports), controls.traceback


@pytest.mark.gpu
def test_a_compiled_trial_in_the_cards_own_precision(trial_of):
    trial, run = trial_of()
    *points, outcome = run(replace(trial, config=trial.config.updated({"train.compile": True})))
    assert isinstance(outcome, Outcome), outcome.traceback
    assert [point.warning for point in points if point.warning] == []


@pytest.mark.parametrize("when", ["training", "generating"])
def test_a_tensor_planted_on_the_wrong_device_fails_the_trial(trial_of, monkeypatch, when):
    sinusoids = layers._sinusoids

    def planted(count, width, device):
        wrong = torch.is_grad_enabled() == (when == "training")
        return sinusoids(count, width, torch.device("cpu") if wrong else device)

    trial, run = trial_of()
    with simulated_cuda(), monkeypatch.context() as patch:
        patch.setattr(layers, "_sinusoids", planted)
        *_, failure = run(trial)
    assert "on the same device" in failure.cause


def test_a_gpu_that_torch_cannot_use_is_fatal_before_any_step(trial_of, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("medcycle.harness.trial.gpu.driver_version", lambda: "535.104.05")
    monkeypatch.setattr("socket.gethostname", lambda: "node7")
    trial, run = trial_of()
    (failure,) = run(trial)
    assert isinstance(failure, Failure) and failure.fatal
    assert all(word in failure.cause for word in ("node7", "driver 535.104.05", "Install a build"))


def test_a_mig_slice_without_a_compiler_trains_eager_and_says_so(trial_of, monkeypatch):
    trial, run = trial_of()
    monkeypatch.setattr(acceleration, "compile_fault", probe := Mock(return_value="No Python.h."))
    with simulated_cuda(), monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "utilization", Mock(side_effect=RuntimeError("Not Supported")))
        first, *_, end = run(replace(trial, config=trial.config.updated({"train.compile": True})))
    assert isinstance(end, Outcome) and probe.call_count == 1
    assert "No Python.h. Compiling needs a C compiler" in first.warning
    assert [name for name in first.system if "gpu" in name] == ["gpu_0_memory_usage_megabytes"]
