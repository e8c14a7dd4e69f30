"""Brings batches to the device, so that it never waits for the disk or for a copy."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from medcycle.model.networks.devices import upload
from medcycle.model.training.stages import Batch

AHEAD = 3  # batches


def prefetch(batches: Iterator[Batch], device: torch.device) -> Iterator[Batch]:
    """Yields the batches on the device.

    For a GPU, a thread reads and pins the next batches meanwhile. On a CPU, that thread would only
    take a core from training.
    """
    if device.type == "cuda":
        batches = read_ahead(_pinned(batches, device))
    return (on_device(batch, device) for batch in batches)


def on_device(batch: Batch, device: torch.device) -> Batch:
    """Copies a batch to the device, except for its texts.

    Texts stay on the host, where their lengths can be read without waiting for the GPU. A network
    uploads the texts that it reads.
    """
    return {name: x if _is_text(x) else upload(x, device) for name, x in batch.items()}


def read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Yields the batches in order, while a thread reads the next few. Errors are passed on."""
    with ThreadPoolExecutor(1) as reader:
        coming = deque(reader.submit(next, batches, None) for _ in range(AHEAD))
        while (batch := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, batches, None))
            yield batch


def _pinned(batches: Iterator[Batch], device: torch.device) -> Iterator[Batch]:
    """Yields the batches in pinned memory, from which a GPU can copy in the background."""
    torch.cuda.set_device(device)  # a new thread starts on the first card
    for batch in batches:
        yield {name: x.pin_memory() for name, x in batch.items()}


def _is_text(column: Tensor) -> bool:
    """Tells whether a batch's column holds tokens."""
    return column.dtype == torch.int64 and column.ndim == 2
