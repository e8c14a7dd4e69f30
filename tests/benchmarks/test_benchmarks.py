from importlib import import_module
from pathlib import Path

import pytest
import torch

from benchmarks import host_time
from benchmarks.arithmetic import gflop
from benchmarks.step_time import covered


def test_the_benchmarks_count_attention_and_overlapping_kernels_rightly():
    x = torch.zeros(1, 2, 10, 8)
    attention = gflop(lambda: torch.nn.functional.scaled_dot_product_attention(x, x, x))
    assert attention * 1e9 == pytest.approx(2 * (2 * 2 * 10 * 10 * 8))
    assert covered([(6, 10), (0, 4), (1, 2), (3, 5)]) == 0.9


def test_every_benchmark_still_imports():
    for file in Path(__file__).parents[2].glob("benchmarks/*.py"):
        assert import_module(f"benchmarks.{file.stem}").__doc__


def test_a_launch_is_work_on_the_device_that_is_no_view():
    on_device, on_host = torch.ones(4, device="meta"), torch.ones(4)
    with host_time.Launches() as launches:
        (on_device.view(2, 2).t() + 1).sum(), on_host + 1
    assert launches.count == 2
