"""What a training step costs the host, for each stage of each method that has steps.

    python -m benchmarks.host_time

A GPU can go no faster than its host launches work. On the meta device a step does no arithmetic, so
all its time is the host's. Many meta kernels are slow Python, which a GPU does not run, so the
count of operations is the figure that carries over.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.arithmetic import META, gflop
from benchmarks.paper_size import IU_XRAY, PADDED, VOCABULARY, streams_of_any_method
from medcycle.model.data.streams import epoch_batches
from medcycle.model.methods import build_config, build_network, method_class, method_names
from medcycle.model.training.feeding import on_device
from medcycle.model.training.loop import train_step
from medcycle.model.training.stages import Batch, Network, Stage

ROUNDS = 5


class _FusedAdam(torch.optim.Optimizer):
    """On a GPU, Adam is a few launches. On the meta device it would be thousands."""

    def step(self, closure: Any = None) -> Any:
        pass


class Launches(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        first = result[0] if isinstance(result, tuple | list) and result else result
        self.count += getattr(first, "is_meta", False) and not func.is_view
        return result


def steps(
    method: str, changes: dict[str, object], lengths: tuple = IU_XRAY
) -> Iterator[tuple[str, Callable[[], object]]]:
    """By stage, a step from the host's batch to the gradients."""
    config = build_config({"method": method, **changes})
    network = build_network(config, VOCABULARY)
    assert isinstance(network, Network)
    streams = streams_of_any_method(config, 2 * config.train.batch_size, lengths)
    for stage in network.to(META).train().stages():
        batch = next(epoch_batches({name: streams[name] for name in stage.streams}, config, 1))
        optimisers: list = [_FusedAdam(each.parameters, {}) for each in stage.objectives]
        yield stage.name, partial(_step, stage, optimisers, batch)


def _step(stage: Stage, optimisers: list, batch: Batch) -> None:
    train_step(stage, optimisers, on_device(batch, META))


def measure(changes: dict[str, object] | None = None) -> dict[str, float]:
    found: dict[str, float] = {}
    for method in (name for name in method_names() if issubclass(method_class(name), Network)):
        for stage, step in steps(method, changes or {}):
            step()
            with Launches() as launches:
                step()
            found[f"{method}_{stage}_launches"] = launches.count
            found[f"{method}_{stage}_ms"] = 1000 * median(_seconds(step) for _ in range(ROUNDS))
    return found


def rivals_arithmetic() -> dict[str, float]:
    found = {}
    for method in ("medrat", "r2gen_cmn"):
        ((_, step),) = steps(method, {}, PADDED)
        size = build_config({"method": method}).train.batch_size
        found[f"{method}_gflop_per_sample"] = gflop(step) / size
    return found


def _seconds(step: Callable[[], object]) -> float:
    began = time.perf_counter()
    step()
    return time.perf_counter() - began


if __name__ == "__main__":
    for name, value in measure().items():
        print(f"{name:32}{value:8.0f}")
