"""On which device a sweep's frozen features are computed, and by which process."""

import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
import torchvision

from medcycle.harness.hardware import Hardware, Machine
from medcycle.harness.sweep.driver import Driver
from medcycle.model import gpu_use
from medcycle.model.data.images import features
from tests.simulated_cuda import simulated_cuda

SPACE = """
set: {image: {backbone: resnet18, weights: resnet18.pth, frozen: true}, score.linear_control: false}
arms: {a: {}}
"""
pytestmark = pytest.mark.usefixtures("no_tables")


@pytest.fixture
def computed(sweep, monkeypatch):
    """The device of each array of features that is computed, in order."""
    torch.save(torchvision.models.resnet18().state_dict(), "resnet18.pth")
    devices, tracked = [], features.tracked

    def noting(*arguments):
        devices.append(features.default_device().type)
        return tracked(*arguments)

    monkeypatch.setattr(features, "tracked", noting)
    return devices


def as_another_process(work):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gpu_use, "allowed", True)
        patch.setattr(gpu_use, "left_to_trials", False, raising=False)
        work()


@pytest.mark.parametrize("driver_has_gpu", [True, False])
def test_trials_on_a_gpu_read_features_that_a_gpu_computed_once(
    sweep, computed, monkeypatch, driver_has_gpu
):
    prepared = []

    def schedule(driver):
        prepared.extend(computed)
        with nullcontext() if driver_has_gpu else simulated_cuda():
            as_another_process(driver.run_here)

    cluster = Hardware([Machine(2, 1)], "a cluster")
    monkeypatch.setattr("medcycle.harness.plan.plan.detect", lambda _: cluster)
    monkeypatch.setattr(Driver, "run_on_ray", schedule)
    monkeypatch.setattr(gpu_use, "borrow", as_another_process)
    with simulated_cuda() if driver_has_gpu else nullcontext():
        done, _ = sweep(SPACE, "--cache", "cache")
    assert done.returncode == 0, done.stderr
    assert computed == ["cuda"] * 3  # training, validation and test
    assert prepared == (computed if driver_has_gpu else [])


@pytest.mark.parametrize("command", [["sweep"], ["sweep", "--dry-run"], ["doctor"]])
def test_with_no_gpu_for_a_trial_nothing_touches_one(
    cli, invented_iu, computed, monkeypatch, command
):
    Path("mine.yaml").write_text(SPACE)
    flags = ["--space", "mine.yaml", "--data", invented_iu, "--preset", "smoke", "--cache", "cache"]
    monkeypatch.setattr(gpu_use, "borrow", borrow := Mock())
    monkeypatch.setattr(torch.accelerator, "current_stream", stream := Mock())

    def accelerator(*_, **__):
        is_adam = "optim" in sys._getframe(1).f_code.co_filename
        return torch.device("cuda") if is_adam else None

    with simulated_cuda() as card, monkeypatch.context() as patch:
        patch.setattr(torch.accelerator, "current_accelerator", accelerator)
        done = cli(*command, *flags, "--gpus-per-trial", 0)
    assert (card.operations, borrow.called, stream.called) == (0, False, False)
    assert set(computed) == {"cpu"}, done.stdout + done.stderr
