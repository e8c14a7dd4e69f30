"""Runs one function on each node of a cluster that could be given a trial."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from medcycle.harness.cluster.session import ray_session
from medcycle.harness.plan.hardware import Hardware

T = TypeVar("T")


def on_each_node(
    hardware: Hardware, source: Path, task: Callable[[], T], seconds: float
) -> dict[str, T | Exception]:
    """By node, what it gave or why it gave nothing. The task gets all of its node's GPUs."""
    with ray_session(hardware, source):
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        remote, asked = ray.remote(max_calls=1, max_retries=0, num_cpus=0)(_call), {}
        for node in (node for node in ray.nodes() if node["Alive"]):
            gpus = node["Resources"].get("GPU", 0) if hardware.gpus_per_trial else 0
            if gpus or (not hardware.gpus_per_trial and node["Resources"].get("CPU")):
                there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
                name = f"{node['NodeManagerHostname']} ({node['NodeManagerAddress']})"
                asked[name] = remote.options(num_gpus=gpus, scheduling_strategy=there).remote(task)
        ray.wait(list(asked.values()), num_returns=len(asked), timeout=seconds)
        answers: dict[str, T | Exception] = {}
        for name, answer in sorted(asked.items()):
            try:
                answers[name] = ray.get(answer, timeout=1)
            except ray.exceptions.GetTimeoutError:
                answers[name] = TimeoutError(f"No answer in {seconds:.0f} s.")
            except ray.exceptions.RayError as error:
                answers[name] = RuntimeError(str(error).strip().splitlines()[-1])
        return answers


def _call(task: Callable[[], T]) -> T:
    return task()
