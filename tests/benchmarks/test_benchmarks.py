from importlib import import_module
from pathlib import Path

import pytest
import torch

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
