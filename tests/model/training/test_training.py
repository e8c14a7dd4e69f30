import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from medcycle.model.data.streams import Stream
from medcycle.model.training.loop import train
from medcycle.model.training.loop_state import LoopState
from medcycle.model.training.stages import Objective, Stage


def numbers(name, count):
    return Stream({name: np.arange(count, dtype=np.float32)})


class TwoStages(torch.nn.Module):
    def __init__(self, scale=1.0):
        super().__init__()
        self.a, self.b = torch.nn.Parameter(torch.ones(())), torch.nn.Parameter(torch.ones(()))
        self.scale, self.seen = scale, []

    def stages(self):
        def losses(batch):
            self.seen.append((sorted(batch), self.training))
            return {"size": (self.a**2 + self.b**2) * self.scale}

        return [
            Stage(
                name=name,
                warms_up=name == "one",
                epochs=epochs,
                streams=streams,
                losses=losses,
                objectives=[Objective(parameters=[moved], learning_rate=0.1, weights={"size": 1})],
            )
            for name, epochs, streams, moved in [("one", 3, "x", self.a), ("two", 1, "xy", self.b)]
        ]


STREAMS = {"x": numbers("x", 8), "y": numbers("y", 13)}


def test_stages_run_in_turn_each_on_its_own_streams_and_parameters(tiny_config):
    net = TwoStages()

    def validate():
        net.eval()
        return {"a": net.a.item(), "b": net.b.item()}

    progress, ends = [], []
    for point in train(net, STREAMS, tiny_config({"train.validate_every": 2}), validate):
        progress.append(point)
        ends.append({"a": net.a.item(), "b": net.b.item()})
    assert [(p.stage, p.epoch, p.step, p.total_steps) for p in progress] == [
        ("one", 2, 4, 9),
        ("one", 3, 6, 9),
        ("two", 4, 9, 9),
    ]
    assert net.seen == [(["x"], True)] * 6 + [(["x", "y"], True)] * 3
    _, first, second = ends
    assert [p.validation for p in progress] == [None, None, second]
    assert first["a"] == second["a"] < 1
    assert second["b"] < first["b"] == 1


def test_a_trained_model_skips_the_stages_that_warm_up(tiny_config):
    net = TwoStages()
    progress = list(train(net, STREAMS, tiny_config(), dict, LoopState(goes_on=True)))
    assert [(p.stage, p.epoch, p.step, p.total_steps) for p in progress] == [("two", 1, 3, 3)]
    assert net.b < net.a == 1


class Noisy(TwoStages):
    """Its losses depend on the batch's order and on the random state."""

    def stages(self):
        def losses(batch):
            target = (batch["x"] * torch.rand(4)).sum()
            return {"size": (self.a - target) ** 2 + (self.b - target) ** 2}

        return [replace(stage, losses=losses) for stage in super().stages()]


@pytest.mark.parametrize("stop", range(1, 9))
def test_a_loop_saved_at_any_step_goes_on_as_if_it_had_not_stopped(tiny_config, tmp_path, stop):
    config = tiny_config({"train.log_every": 1, "train.schedule": "cosine"})
    torch.manual_seed(0)
    whole, state, expected = Noisy(), LoopState(), []
    for point in train(whole, STREAMS, config, dict, state):
        expected.append(point)
        if point.step == stop:
            state.save(whole, tmp_path / "last")
    resumed = Noisy()
    state = LoopState.load(resumed, tmp_path / "last")
    assert list(train(resumed, STREAMS, config, dict, state)) == expected[stop:]
    assert (resumed.a, resumed.b) == (whole.a, whole.b)


def test_a_loss_that_is_not_finite_stops_training_before_validation(tiny_config):
    with pytest.raises(FloatingPointError, match="L_size is nan"):
        next(train(TwoStages(float("nan")), STREAMS, tiny_config(), pytest.fail))


def test_networks_loop_and_search_import_on_a_bare_torch_image():
    absent = ["yaml", "pydantic", "polars", "huggingface_hub", "rich", "ray", "mlflow", "optuna"]
    modules = ["training.loop", "decoding.transformer", "checkpoints"]
    modules += ["medcycle.network"]
    script = f"import sys; sys.modules.update(dict.fromkeys({absent}))"
    script += "".join(f"; import medcycle.model.{name}" for name in modules)
    script += "; import medcycle.model.reporter, benchmarks.__main__"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
