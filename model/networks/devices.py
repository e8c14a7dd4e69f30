"""Where a model runs, and in what precision."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch import Tensor

from medcycle.model import gpu_use


def default_device() -> torch.device:
    return torch.device("cuda" if gpu_use.allowed and torch.cuda.is_available() else "cpu")


def upload(x: Tensor, device: torch.device) -> Tensor:
    """x on the device. An ordinary copy would first wait for all that the GPU has still to do."""
    if device.type == "cuda" and x.is_cpu:
        x = x.contiguous().pin_memory()
    return x.to(device, non_blocking=True)


def uses_bf16(device: torch.device) -> bool:
    """True on CUDA cards from the A100 on. Older ones, and the CPU, stay in fp32."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def precision(device: torch.device) -> AbstractContextManager:
    if not uses_bf16(device):
        return nullcontext()
    # No cache: a weight first cast without gradients, for the pseudo-reports, would stay detached.
    return torch.autocast("cuda", torch.bfloat16, cache_enabled=False)


def full_precision(device: torch.device) -> AbstractContextManager:
    """For the parts of a step that bf16 would spoil."""
    return torch.autocast("cuda", enabled=False) if device.type == "cuda" else nullcontext()


@contextmanager
def without_subnormals() -> Iterator[None]:
    """A saturated softmax gives gradients under 1e-38, on which a CPU is several times slower."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
