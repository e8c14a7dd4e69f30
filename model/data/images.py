"""Image files to grey bytes, resized once into a cache that trials share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from PIL import Image, ImageOps

from medcycle.errors import InputError
from medcycle.model.files import digest, written_atomically

CACHE_FORMAT = 1


def read_image(path: Path, size: int) -> NDArray[np.uint8]:
    """[size, size]: the shorter edge resized to `size`, and the middle of the longer one."""
    try:
        with Image.open(path) as image:
            if image.mode.startswith("I"):  # 16 bits, which Pillow would clip and not scale
                grey = Image.fromarray((np.asarray(image) / 257).round().astype(np.uint8))
            else:
                grey = image.convert("L")
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the image {path}: {error}") from error
    return np.asarray(ImageOps.fit(grey, (size, size), Image.Resampling.BILINEAR))


def cached_pixels(
    paths: Sequence[Path], digests: Mapping[Path, str], size: int, cache: Path
) -> np.memmap:
    """uint8 [images, size, size]. The file's name is a key of the images' bytes and the size."""

    def decode() -> Iterable[NDArray]:
        with ThreadPoolExecutor() as pool:
            yield from pool.map(lambda path: read_image(path, size)[None], paths)

    key = digest([size, [digests[path] for path in paths]])
    return cached_array(cache / f"images-v{CACHE_FORMAT}" / f"{key}.npy", len(paths), decode)


def cached_array(file: Path, rows: int, compute: Callable[[], Iterable[NDArray]]) -> np.memmap:
    """Maps the file into memory. If it is not there, one process fills it, some rows at a time."""
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            if not file.exists():
                _write_rows(file, rows, compute())
    return np.load(file, mmap_mode="r")


def _write_rows(file: Path, rows: int, blocks: Iterable[NDArray]) -> None:
    with written_atomically(file) as partial, partial.open("wb") as out:
        for block in blocks:
            if out.tell() == 0:
                header = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(block))
                np.lib.format.write_array_header_1_0(
                    out, header | {"shape": (rows, *block.shape[1:])}
                )
            out.write(block.tobytes())
