"""Counts a model's arithmetic and its waits for the device, which are the same on every machine.

The meta device cannot show a wait inside a CUDA kernel's launcher. `step_time.py` counts on a GPU.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.paper_size import (
    IU_XRAY,
    PADDED,
    VOCABULARY,
    invented_streams,
    paper_model,
    streams_of_any_method,
)
from medcycle.model.data.streams import epoch_batches
from medcycle.model.decoding.search import beam_search
from medcycle.model.methods import build_config, build_network
from medcycle.model.networks.tokens import END
from medcycle.model.training.acceleration import on_device
from medcycle.model.training.loop import adam, train_step

META = torch.device("meta")  # tensors with a shape and no values: a batch of 128 costs nothing
TOKENS = 100


def gflop(work: Callable[[], object]) -> float:
    """Runs `work`, and returns its floating-point operations in billions.

    Attention runs as plain matrix products, since the counter misses fused CPU kernels.
    """
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops() / 1e9


def paper_step(
    lengths: tuple[Sequence[int], Sequence[int]] = PADDED,
    changes: Mapping[str, object] | None = None,
) -> Callable[[], object]:
    """Returns a function that runs one whole training step of 128 samples on the meta device."""
    config, network = paper_model(changes)
    (stage,) = network.to(META).stages()
    optimisers = [adam(objective, config.train) for objective in stage.objectives]
    batch = next(epoch_batches(invented_streams(config, 1280, lengths), config, epoch=1))
    return lambda: train_step(stage, optimisers, on_device(batch, META))


def training() -> dict[str, float]:
    """Returns the GFLOP per sample of MedCycle's training step, and of its backbone alone."""
    config, network = paper_model()
    size = config.train.batch_size
    layers = network.backbone.layers.to(META)
    pixels = torch.empty(size, 3, config.image.crop, config.image.crop, device=META)
    works = {
        "train_gflop_per_sample": paper_step(),
        "train_backbone_gflop": lambda: layers(pixels).sum().backward(),
        "train_gflop_real_lengths": paper_step(IU_XRAY),
        "train_gflop_real_lengths_one_bucket": paper_step(IU_XRAY, {"network.bucket_rows": size}),
    }
    return {name: gflop(work) / size for name, work in works.items()}


def other_methods() -> dict[str, float]:
    """Returns the GFLOP per sample of a training step of MedRAT and of R2Gen-CMN."""
    return {f"{name}_gflop_per_sample": _step_gflop(name) for name in ("medrat", "r2gen_cmn")}


def _step_gflop(method: str) -> float:
    config = build_config({"method": method})
    network = build_network(config, VOCABULARY)
    size = config.train.batch_size
    streams = streams_of_any_method(config, 2 * size)
    (stage,) = network.to(META).train().stages()
    optimisers = [adam(objective, config.train) for objective in stage.objectives]
    batch = next(epoch_batches({name: streams[name] for name in stage.streams}, config, epoch=1))
    return gflop(lambda: train_step(stage, optimisers, on_device(batch, META))) / size


@torch.no_grad()
def generation() -> dict[str, float]:
    """Returns the GFLOP of writing one report of 100 tokens by beam search, and of its backbone."""
    config, network = paper_model({"text.max_tokens": TOKENS + 1})
    network.eval().decoder.output.bias[END] = -1e4  # no report may end early
    image = torch.zeros(1, config.image.resize, config.image.resize, dtype=torch.uint8)

    def write() -> None:
        (report,) = beam_search(network.decoder, network.memory(image), 3)
        if len(report) != TOKENS:
            raise RuntimeError(f"The search wrote {len(report)} tokens, not {TOKENS}.")

    return {
        "generate_gflop_per_image": gflop(write),
        "generate_backbone_gflop": gflop(lambda: network.backbone(image)),
    }


class _Waits(TorchDispatchMode):
    """Counts what would make a host wait for its GPU, with the meta device in the GPU's place."""

    count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.ops.aten._to_copy.default and args[0].is_cpu:
            self.count += kwargs.get("device") == META and not kwargs.get("non_blocking")
        return func(*args, **kwargs)


def waits_without_a_gpu(step: Callable[[], object]) -> int:
    """Runs a step on the meta device, and counts the calls that would wait for a GPU.

    They are blocking uploads and reads of a value. The first read ends the step, since the meta
    device has no values.
    """
    with _Waits() as waits:
        try:
            step()
        except (RuntimeError, NotImplementedError) as error:
            if "meta" not in str(error).lower() and "data-independent" not in str(error):
                raise
            waits.count += 1
    return waits.count
