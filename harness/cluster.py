"""Starts a Ray of our own that contacts nothing and listens on loopback alone, or joins a cluster.

This leans on private parts of Ray, which is why pyproject.toml pins its version. The sweep test
traces every socket call to show that it still holds.
"""

import gc
import logging
import os
import secrets
import signal
import socket
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from medcycle.errors import InputError
from medcycle.harness.hardware import Hardware, Machine, gpu_is_expected

T = TypeVar("T")
TUNE = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints a banner even when told to be silent
    "RAY_DEDUP_LOGS_SKIP_REGEX": ".",  # it prints each worker's death, which the sweep reports too
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # the sweep closes its own records when interrupted
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # Tune's own state is never restored
}
NODE = {
    "RAY_worker_niceness": "0",  # else any other job on the machine starves the trials
    "RAY_enable_worker_prestart": "0",  # such workers lack the sweep's source, and are never used
    "RAY_prestart_worker_first_driver": "0",
}
# Otherwise Ray finds its address by a socket towards public DNS, and binds every interface.
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
OBJECT_STORE_BYTES = 2**30  # it holds only the corpus's records; images are memory-mapped files


@contextmanager
def ray_session(hardware: Hardware, source: Path) -> Iterator[Path]:
    """Starts a local Ray or joins the cluster, with workers that run the code under `source`.

    It yields a scratch folder, which is deleted when the session ends.
    """
    variables = {} if hardware.gpus_per_trial else {"CUDA_VISIBLE_DEVICES": ""}
    variables["POLARS_MAX_THREADS"] = "1"  # else each worker starts one for every core
    variables |= {k: v for k, v in os.environ.items() if k.startswith(("HF_HUB_", "HF_HOME"))}
    runtime = {"working_dir": str(source), "excludes": ["__pycache__"], "env_vars": variables}
    # Ray's sockets lie in this folder, and a socket's path is limited to 107 bytes: not $TMPDIR.
    with TemporaryDirectory(prefix="medcycle-", dir="/tmp", ignore_cleanup_errors=True) as scratch:
        if hardware.address:
            session = _joined(hardware.address, runtime_env=runtime)
        else:
            session = _local(hardware.nodes[0], runtime_env=runtime, _temp_dir=scratch)
        with session:
            yield Path(scratch)


def cluster_hardware(address: str, asked: float | None) -> Hardware:
    """Connects to a Ray cluster, and describes its nodes' cores and GPUs."""
    with _joined(address) as ray:
        resources = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    nodes = [Machine(int(each.get("CPU", 0)), int(each.get("GPU", 0))) for each in resources]
    cores, gpus = map(sum, zip(*nodes, strict=True))
    description = f"Ray cluster at {address}: {len(nodes)} nodes, {gpus} GPUs, {cores} cores"
    warning = None
    if not gpus and gpu_is_expected(asked):
        warning = "Training runs on the CPU: this machine has an NVIDIA driver, but the cluster "
        warning += "offers no GPU. Ask for GPUs in the job, or start its nodes with --num-gpus."
    cards = {name for each in resources for name in each if name.startswith("accelerator_type:")}
    return Hardware(nodes, description, asked, address, warning, " ".join(sorted(cards)))


def start_node(arguments: Sequence[str]) -> None:
    """Runs `ray start`, without the process that queries cloud metadata and reports usage."""
    os.environ.update(NODE)
    from ray.scripts.scripts import start

    with _without_api_server():
        start.main([*arguments, "--disable-usage-stats"], prog_name="medcycle node")


@contextmanager
def _local(machine: Machine, **options: Any) -> Iterator[None]:
    """Starts a private Ray on this machine, which listens on loopback alone."""
    # The token keeps other users of this machine out. One of our own leaves ~/.ray alone.
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with _environment(NODE | LOOPBACK | TUNE | token):
        from ray._private import ray_constants

        with (
            _replaced(ray_constants, "ENABLE_RAY_CLUSTER", False),  # LOOPBACK, if imported earlier
            _without_api_server(),
            _connected(
                address="local",
                num_cpus=machine.cores,
                num_gpus=machine.gpus,
                object_store_memory=OBJECT_STORE_BYTES,
                include_dashboard=False,
                **options,
            ),
        ):
            yield


@contextmanager
def _joined(address: str, **options: Any) -> Iterator[Any]:
    """Connects to a running cluster. A wrong or dead address is refused within seconds."""
    if address != "auto":
        host, _, port = address.rpartition(":")
        if "://" in address or not port.isdigit():
            raise InputError(f"--address takes HOST:PORT or auto, not '{address}'.")
        try:  # Ray itself would keep trying for minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        except (OSError, OverflowError) as error:
            raise InputError(f"No Ray cluster answers at {address}: {error}.") from error
    with _connected(address=address, **options) as ray:
        yield ray


@contextmanager
def _connected(**options: Any) -> Iterator[Any]:
    """Calls `ray.init` quietly, yields the module `ray`, and shuts it down afterwards."""
    with _environment(TUNE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="ray")
        import ray

        # Ray would keep the token of an earlier session in this process, such as a notebook's.
        ray._raylet.AuthenticationTokenLoader.instance().reset_cache()
        on_terminate = signal.getsignal(signal.SIGTERM)
        try:
            try:
                ray.init(log_to_driver=False, logging_level=logging.CRITICAL, **options)
            except Exception as error:  # Ray raises errors of many kinds
                if options["address"] == "local":
                    raise
                reason = " ".join(str(error).split())[:300]
                raise InputError(
                    f"Cannot join the Ray cluster at {options['address']}. Run this on one of its "
                    f"nodes, with its RAY_AUTH_TOKEN. Ray says: {reason}"
                ) from error
            signal.signal(signal.SIGTERM, on_terminate)  # Ray's own handler aborts the driver
            yield ray
        finally:
            _shut_down(ray)


def _shut_down(ray: Any) -> None:
    """Stops Ray while the garbage collector is paused.

    Ray ends the process if one of its objects is freed while it stops. Tune leaves some in cycles,
    and any thread, such as the one that writes to MLflow, may set off their collection.
    """
    gc.collect()
    collecting = gc.isenabled()
    gc.disable()
    try:
        ray.shutdown()
    finally:
        if collecting:
            gc.enable()


def _without_api_server() -> AbstractContextManager[None]:
    """Keeps Ray from starting its API server, which queries cloud metadata addresses.

    It does so even with usage statistics and the dashboard off, and Ray has no switch for that.
    """
    from ray._private.node import Node

    return _replaced(Node, "start_api_server", lambda *_, **__: None)


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Sets environment variables. After the block it undoes that, and whatever Ray has set."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def on_each_node(
    hardware: Hardware, source: Path, task: Callable[[], T], seconds: float
) -> dict[str, T | Exception]:
    """Runs a task on each node that could run a trial. Returns its result or error by node.

    The task gets all of its node's GPUs.
    """
    with ray_session(hardware, source):
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        remote = ray.remote(max_calls=1, max_retries=0, num_cpus=0)(_call)
        asked = {}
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
