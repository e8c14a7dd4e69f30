"""The loader alone, on an image cache of CheXpert's size that is not in memory.

    python -m benchmarks.loader [FOLDER]

It writes 14.7 GB to FOLDER, by default the temporary one, and removes them again.
"""

import os
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from medcycle.model.data.caching import cached_array
from medcycle.model.data.streams import Stream, epoch_batches
from medcycle.model.methods import build_config
from medcycle.model.training.acceleration import read_ahead

IMAGES, SIDE = 224_316, 256
BATCHES = 200  # of 128: few enough that hardly a page is read twice
BLOCK = 1024  # images


def measure(folder: str | None = None, images: int = IMAGES) -> dict[str, float]:
    """Returns the images a second that the loader reads, and that a sequential read manages."""
    with TemporaryDirectory(dir=folder) as scratch:
        file = Path(scratch, "images.npy")
        cached_array(file, images, lambda: _noise(images))
        _forget(file)
        block = bytearray(BLOCK * SIDE**2)
        began = time.perf_counter()
        with file.open("rb", buffering=0) as opened:
            while opened.readinto(block):
                pass
        sequential = images / (time.perf_counter() - began)
        _forget(file)
        streams = {"images": Stream({"images": np.load(file, mmap_mode="r")})}
        batches = islice(epoch_batches(streams, build_config({}), 1), BATCHES)
        began = time.perf_counter()
        loaded = sum(len(batch["images"]) for batch in read_ahead(batches))
        loader = loaded / (time.perf_counter() - began)
    return {
        "loader_images_per_second": loader,
        "sequential_images_per_second": sequential,
        "loader_over_sequential": loader / sequential,
    }


def _noise(images: int) -> Iterator[np.ndarray]:
    """Yields blocks of random images that differ, so that no disk can compress or share them."""
    block = np.random.default_rng(0).integers(256, size=(BLOCK, SIDE, SIDE), dtype=np.uint8)
    for number, start in enumerate(range(0, images, BLOCK)):
        yield block[: images - start] ^ np.uint8(number % 256)


def _forget(file: Path) -> None:
    """Drops a file from the kernel's page cache, so that the next read comes from the disk."""
    with file.open("rb") as opened:
        os.fsync(opened.fileno())
        os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


if __name__ == "__main__":
    for name, value in measure(*sys.argv[1:2]).items():
        print(f"{name:32}{value:12,.2f}")
