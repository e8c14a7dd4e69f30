"""The paper's model keeps within its arithmetic budgets, and compiling changes no loss.

Targets for time are in `python -m benchmarks`.
"""

import pytest
from torch._dynamo.utils import counters

from benchmarks import arithmetic
from benchmarks.__main__ import ROWS
from benchmarks.paper_size import IU_XRAY, invented_streams, paper_model
from medcycle.model.training.acceleration import compile_network
from medcycle.model.training.loop import train
from tests.conftest import NO_RANDOMNESS, TINY


def test_every_counted_target_holds():
    figures = arithmetic.training() | arithmetic.generation()
    figures["waits_per_step"] = arithmetic.waits_without_a_gpu(arithmetic.paper_step())
    for name in ("train_gflop_per_sample", "generate_gflop_per_image", "waits_per_step"):
        assert figures[name] <= ROWS[name].target, name


def test_inductor_trains_as_eager_does_with_a_few_graphs():
    changes = {"decoder.local_dropout": 0.9, "network.bucket_rows": 8, "train.batch_size": 16}
    curves = []
    for compiled in (False, True):
        config, network = paper_model(TINY | NO_RANDOMNESS | changes | {"train.epochs": 1})
        if compiled:
            compile_network(network)
        *_, last = train(network, invented_streams(config, 320, IU_XRAY), config, dict)
        curves.append(last.losses)
        assert not network.eager_because
    assert curves[1] == pytest.approx(curves[0], rel=1e-4)
    assert 3 <= counters["stats"]["unique_graphs"] <= 5
