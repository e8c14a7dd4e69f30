"""Arrays that are computed once and shared by all trials, as files mapped into memory."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np
from filelock import FileLock
from numpy.typing import DTypeLike, NDArray

from medcycle.errors import InputError
from medcycle.model.data.images import read_image
from medcycle.model.data.progress import tracked
from medcycle.model.files import digest, written_atomically

CACHE_FORMAT = 1
BLOCK = 256  # images; an interruption loses at most so many
CORRUPT_SHARE = 0.01  # of training images; more is an error


@dataclass(frozen=True)
class PixelCache:
    """Images resized once. The file's name is a key of the images and of what is done to them."""

    paths: Sequence[str]
    keys: Sequence[str]  # each changes when its file does
    size: int
    cache: Path
    contrast: float = 1.0
    tolerated: int | None = None  # how many unreadable images may be skipped; None in evaluation

    @cached_property
    def file(self) -> Path:
        changes = [] if self.contrast == 1 else [self.contrast]
        key = digest([self.size, list(self.keys), *changes])
        return self.cache / f"images-v{CACHE_FORMAT}" / f"{key}.npy"

    def skipped(self) -> dict[int, str]:
        """The rows that could not be read, and why. None are known until the cache is full."""
        return self._state()[1] if self.file.exists() else {}

    def array(self) -> np.memmap:
        """uint8 [images, size, size], without the skipped ones."""
        pixels = _filled_once(self.file, self._fill)
        self._refuse_too_many(self.skipped())
        return pixels

    def _state(self) -> tuple[int, dict[int, str]]:
        record = self.file.with_suffix(".json")
        done, skipped = json.loads(record.read_text()) if record.exists() else (0, [])
        return done, dict(skipped)

    def _fill(self) -> None:
        partial, record = self.file.with_suffix(".partial"), self.file.with_suffix(".json")
        if not partial.exists():
            record.unlink(missing_ok=True)
            partial.touch()
        (done, skipped), side, count = self._state(), self.size, len(self.paths)
        require_space(self.file.parent, (count - done) * side**2)
        with partial.open("r+b") as out, ThreadPoolExecutor() as pool:
            _write_header(out, np.uint8, (count, side, side))
            out.truncate(out.seek((done - len(skipped)) * side**2, os.SEEK_CUR))
            starts = range(done, count, BLOCK)
            for start in tracked(starts, len(starts), "Decoding images"):
                end = min(start + BLOCK, count)
                for row, image in enumerate(pool.map(self._read, self.paths[start:end]), start):
                    if isinstance(image, str):
                        skipped[row] = image
                    else:
                        out.write(image.tobytes())
                try:
                    self._refuse_too_many(skipped)
                except InputError:
                    partial.unlink()
                    raise
                out.flush()
                os.fsync(out.fileno())
                with written_atomically(record) as next_record:
                    next_record.write_text(json.dumps([end, list(skipped.items())]))
            out.seek(0)  # numpy pads a header so that any number of rows gives the same length
            _write_header(out, np.uint8, (count - len(skipped), side, side))
        partial.replace(self.file)

    def _read(self, path: str) -> NDArray[np.uint8] | str:
        return _image_or_fault(path, self.size, self.contrast)

    def _refuse_too_many(self, skipped: dict[int, str]) -> None:
        if len(skipped) > (self.tolerated or 0):
            rule = (
                "A validation or test image is never skipped, since the scores would change."
                if self.tolerated is None
                else f"Over {CORRUPT_SHARE:.0%} of the training images cannot be read."
            )
            faults = "\n".join(list(skipped.values())[:5])
            raise InputError(f"{rule} `medcycle data check` lists all such files.\n{faults}")


def unreadable(paths: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Decodes each image, and yields the path and the fault of those that fail."""
    with ThreadPoolExecutor() as pool:
        starts = range(0, len(paths), BLOCK)
        for start in tracked(starts, len(starts), "Decoding images"):
            block = paths[start : start + BLOCK]
            images = pool.map(lambda path: _image_or_fault(path, 8), block)
            yield from ((p, i) for p, i in zip(block, images, strict=True) if isinstance(i, str))


def _image_or_fault(path: str, size: int, contrast: float = 1.0) -> NDArray[np.uint8] | str:
    try:
        return read_image(Path(path), size, contrast)
    except InputError as fault:
        return str(fault)


def cached_array(file: Path, rows: int, compute: Callable[[], Iterable[NDArray]]) -> np.memmap:
    """Maps the file into memory. If it is not there, one process fills it, some rows at a time."""

    def fill() -> None:
        with written_atomically(file) as partial, partial.open("wb") as out:
            for block in compute():
                if out.tell() == 0:
                    require_space(file.parent, rows * block[0].nbytes)
                    _write_header(out, block.dtype, (rows, *block.shape[1:]))
                out.write(block.tobytes())

    return _filled_once(file, fill)


def require_space(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{folder} needs {needed / 1e9:,.2f} GB more, and its disk has {free / 1e9:,.2f} GB "
            "free. Make room, or choose another folder (--cache for caches)."
        )


def _filled_once(file: Path, fill: Callable[[], None]) -> np.memmap:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            if not file.exists():
                fill()
    return np.load(file, mmap_mode="r")


def _write_header(out: BinaryIO, dtype: DTypeLike, shape: tuple[int, ...]) -> None:
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(out, header)
