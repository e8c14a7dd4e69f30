"""Where a model runs, and in what precision."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch import Tensor

from medcycle.model import gpu_use


def default_device() -> torch.device:
    """Returns the GPU if there is one and this process may use it, and otherwise the CPU."""
    return torch.device("cuda" if gpu_use.allowed and torch.cuda.is_available() else "cpu")


def upload(x: Tensor, device: torch.device) -> Tensor:
    """Copies x to the device without waiting for the work that is queued on the GPU."""
    if device.type == "cuda" and x.is_cpu:
        x = x.contiguous().pin_memory()
    return x.to(device, non_blocking=True)


def uses_bf16(device: torch.device) -> bool:
    """Tells whether the device computes in bf16. CUDA cards do from the A100 on; a CPU does not."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def precision(device: torch.device) -> AbstractContextManager:
    """Returns a context that autocasts to bf16 on a device that supports it."""
    if not uses_bf16(device):
        return nullcontext()
    # No cache: a weight first cast without gradients, for the pseudo-reports, would stay detached.
    return torch.autocast("cuda", torch.bfloat16, cache_enabled=False)


def full_precision(device: torch.device) -> AbstractContextManager:
    """Returns a context that turns autocasting off, for maths that bf16 would spoil."""
    return torch.autocast("cuda", enabled=False) if device.type == "cuda" else nullcontext()


@contextmanager
def without_subnormals() -> Iterator[None]:
    """Makes the CPU round numbers below 1e-38 to zero while the context lasts.

    A saturated softmax gives such gradients, and a CPU is several times slower on them.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
