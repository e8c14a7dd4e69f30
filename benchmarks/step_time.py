"""Times a training step beside its bare backbone. On a GPU, also measures memory and waits."""

import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch.profiler import ProfilerActivity, profile

from benchmarks.paper_size import IU_XRAY, invented_streams, paper_model
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.streams import Stream, epoch_batches
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.devices import precision
from medcycle.model.training.acceleration import on_device
from medcycle.model.training.loop import adam, train, train_step

CPU_BATCH, CPU_ROUNDS, GPU_ROUNDS = 4, 9, 7
PAPERS_SAMPLES = 15 * 224_316


def on_cpu() -> dict[str, float]:
    """Times the training step and the bare backbone in fp32 on one thread, as a trial runs."""
    torch.set_num_threads(1)
    config, network = paper_model({"train.batch_size": CPU_BATCH, "train.log_every": 1})
    config = config.updated({"train.epochs": CPU_ROUNDS + 1})
    steps = train(network, invented_streams(config, CPU_BATCH), config, dict)
    return _in_turn(steps, _bare(network.backbone, config, 1), CPU_ROUNDS, 1)


def on_gpu() -> dict[str, float]:
    """Measures the training loop on a GPU: its time, memory, busy share and waits.

    The loop runs as in a trial, from images in a cache file. A round is `log_every` steps.
    """
    device = torch.device("cuda")
    config, network = paper_model({"train.epochs": 1000})
    size = config.train.batch_size
    count = config.train.log_every
    network.to(device)
    with TemporaryDirectory() as folder:
        padded = _cached(invented_streams(config, size * count * 2), Path(folder, "padded.npy"))
        steps = train(network, padded, config, dict)
        began = time.perf_counter()
        deque(islice(steps, 2), maxlen=0)
        found = {"compile_seconds": time.perf_counter() - began}
        torch.cuda.empty_cache()  # of what cuDNN and the compiler tried out
        torch.cuda.reset_peak_memory_stats()
        next(steps)
        found["peak_gigabytes"] = torch.cuda.max_memory_reserved() / 1e9
        found["gpu_busy"] = _busy_share(lambda: deque(islice(steps, 2), maxlen=0))
        found |= _in_turn(steps, _bare(network.backbone, config, count), GPU_ROUNDS, count)
    found["projected_hours"] = found["step_seconds"] * PAPERS_SAMPLES / size / 3600
    (stage,) = network.stages()
    optimisers = [adam(objective, config.train) for objective in stage.objectives]
    *first, last = epoch_batches(invented_streams(config, size * count, IU_XRAY), config, 1)
    for batch in first:
        train_step(stage, optimisers, on_device(batch, device))
    found["waits_per_step"] = _waits(lambda: train_step(stage, optimisers, on_device(last, device)))
    return found


def _cached(streams: dict[str, Stream], file: Path) -> dict[str, Stream]:
    """Returns the streams with their images moved to a memory-mapped file."""
    columns = streams["images"].columns
    np.save(file, np.asarray(columns["images"]))
    mapped = {**columns, "images": np.load(file, mmap_mode="r")}
    return streams | {"images": replace(streams["images"], columns=mapped)}


def _bare(backbone: Backbone, config: TrialConfig, count: int) -> Iterator[float]:
    """Runs only the model's ResNet forward and backward, yielding after every `count` passes.

    It has the model's precision, layout and compilation, but no augmentation and no optimiser.
    """
    layers = backbone.layers
    side = config.image.crop
    device = backbone.mean.device
    pixels = torch.randn(config.train.batch_size, 3, side, side, device=device)
    pixels = pixels.contiguous(memory_format=torch.channels_last)
    while True:
        for _ in range(count):
            with precision(device):
                loss = layers(pixels).float().mean()
            loss.backward()
            layers.zero_grad()
        yield loss.item()


def _in_turn(steps: Iterator, bare: Iterator, rounds: int, count: int) -> dict[str, float]:
    """Times rounds of training steps and of the bare backbone, and returns their medians and ratio.

    They take turns, so that changes in the machine's load affect both. Each waits for the device
    before it yields.
    """

    def seconds(work: Iterator) -> float:
        began = time.perf_counter()
        next(work)
        return (time.perf_counter() - began) / count

    _, *times = [(seconds(steps), seconds(bare)) for _ in range(1 + rounds)]
    ratios = [step / backbone for step, backbone in times]
    return {
        "step_over_backbone": median(ratios),
        "step_over_backbone_least": min(ratios),
        "step_over_backbone_most": max(ratios),
        "step_seconds": median(step for step, _ in times),
        "backbone_seconds": median(backbone for _, backbone in times),
    }


def _busy_share(work: Callable[[], object]) -> float:
    """Runs `work`, and returns the share of its time in which a GPU kernel or copy was running."""
    with profile(activities=[ProfilerActivity.CUDA]) as trace:
        work()
    kernels = (e for e in trace.events() if e.device_type == torch.autograd.DeviceType.CUDA)
    return covered([(event.time_range.start, event.time_range.end) for event in kernels])


def covered(spans: list[tuple[float, float]]) -> float:
    """Returns the share of the time from the first start to the last end that some span covers."""
    spans = sorted(spans)
    busy = 0.0
    reached = first = spans[0][0]
    for start, end in spans:
        busy += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return busy / (reached - first)


def _waits(step: Callable[[], object]) -> int:
    """Counts torch's own warnings of a call that makes the host wait for the GPU."""
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return sum("synchronizing" in str(warning.message) for warning in caught)
