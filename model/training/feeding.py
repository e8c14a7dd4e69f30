"""Brings batches to the device, so that it never waits for the disk or for a copy."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from medcycle.model.networks.devices import upload
from medcycle.model.networks.stages import Batch

AHEAD = 3  # batches


def fed(batches: Iterator[Batch], device: torch.device) -> Iterator[Batch]:
    """On a GPU, a thread reads and pins the next batches. On the CPU it would only take a core."""
    if device.type == "cuda":
        batches = read_ahead(_pinned(batches, device))
    return (on_device(batch, device) for batch in batches)


def on_device(batch: Batch, device: torch.device) -> Batch:
    """Texts stay on the host, where their lengths cost no wait. A network uploads what it reads."""
    return {name: x if _is_text(x) else upload(x, device) for name, x in batch.items()}


def read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """The same batches in the same order, with the same error if reading one fails."""
    with ThreadPoolExecutor(1) as reader:
        coming = deque(reader.submit(next, batches, None) for _ in range(AHEAD))
        while (batch := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, batches, None))
            yield batch


def _pinned(batches: Iterator[Batch], device: torch.device) -> Iterator[Batch]:
    torch.cuda.set_device(device)  # a new thread starts on the first card
    for batch in batches:
        yield {name: x.pin_memory() for name, x in batch.items()}


def _is_text(column: Tensor) -> bool:
    return column.dtype == torch.int64 and column.ndim == 2
