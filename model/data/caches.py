"""Arrays that are computed once and shared by all trials, as files mapped into memory."""

import json
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from filelock import FileLock
from numpy.typing import DTypeLike, NDArray

from medcycle.errors import InputError
from medcycle.model.data.images import Decoded, decode, doubt_line
from medcycle.model.data.parts import code_digest
from medcycle.model.files import digest, write_json, written_atomically
from medcycle.model.progress import tracked

CACHE_FORMAT = 2
BLOCK = 256  # images; an interruption loses at most so many
CORRUPT_SHARE = 0.01  # of training images; more is an error


@dataclass(frozen=True)
class PixelCache:
    """Images resized once. The file's name is a key of the images and of what is done to them.

    A full file never changes, since other sweeps may be reading it.
    """

    paths: Sequence[str]
    keys: Sequence[str]  # each changes when its file does
    size: int
    cache: Path
    contrast: float = 1.0
    tolerated: int | None = None  # how many unreadable images may be skipped; None in evaluation
    without: Collection[int] | None = None  # the rows to skip, if that is settled already
    whole: bool = False  # see `decode`

    @cached_property
    def file(self) -> Path:
        changes = [] if self.contrast == 1 else [self.contrast]
        key = digest([self.size, list(self.keys), *changes, self.whole, decoding_code()])
        return self.cache / f"images-v{CACHE_FORMAT}" / f"{key}.npy"

    def skipped(self) -> dict[int, str]:
        """The rows that cannot be read now, and why. It fills the cache to find out."""
        faults = {row: image for row, image in self._retried.items() if isinstance(image, str)}
        self._refuse_too_many(faults)
        return faults

    def doubts(self) -> list[str]:
        """A line on each image that was read, but perhaps not as it was meant."""
        late = {row: i.doubt for row, i in self._retried.items() if not isinstance(i, str)}
        found = sorted((self._state().doubts | late).items())
        kept = ((row, why) for row, why in found if why and row not in (self.without or ()))
        return [doubt_line(self.paths[row], why) for row, why in kept]

    def array(self) -> np.memmap:
        """uint8 [images, size, size], without the skipped ones."""
        pixels, lacking = _filled_once(self.file, self._fill), set(self._state().skipped)
        without = set(self.skipped() if self.without is None else self.without)
        if without == lacking:
            return pixels

        def rows() -> Iterator[NDArray[np.uint8]]:
            held = iter(pixels)
            for row in range(len(self.paths)):
                image = None if row in lacking else next(held)
                if row not in without:
                    yield (self._mended(row) if image is None else image)[None]

        file = self.file.with_stem(f"{self.file.stem}-{digest(sorted(without))}")
        return cached_array(file, len(self.paths) - len(without), rows)

    @cached_property
    def _retried(self) -> dict[int, Decoded | str]:
        """No key shows that a permission was granted, or that a disk is back."""
        _filled_once(self.file, self._fill)
        rows = list(self._state().skipped)
        with ThreadPoolExecutor() as pool:
            return dict(zip(rows, pool.map(self._read, rows), strict=True))

    def _mended(self, row: int) -> NDArray[np.uint8]:
        if isinstance(image := self._retried[row], str):
            raise InputError(f"An image that this sweep trains on was readable before. {image}")
        return image.pixels

    def _state(self) -> "_Progress":
        record = self.file.with_suffix(".json")
        done, skipped, doubts = json.loads(record.read_text()) if record.exists() else (0, [], [])
        return _Progress(done, dict(skipped), dict(doubts))

    def _fill(self) -> None:
        partial, record = self.file.with_suffix(".partial"), self.file.with_suffix(".json")
        if not partial.exists():
            record.unlink(missing_ok=True)
            partial.touch()
        (done, skipped, doubts), side, count = self._state(), self.size, len(self.paths)
        require_space(self.file.parent, (count - done) * side**2)
        with partial.open("r+b") as out, ThreadPoolExecutor() as pool:
            _write_header(out, np.uint8, (count, side, side))
            out.truncate(out.seek((done - len(skipped)) * side**2, os.SEEK_CUR))
            starts = range(done, count, BLOCK)
            for start in tracked(starts, len(starts), "Decoding images"):
                end = min(start + BLOCK, count)
                for row, image in enumerate(pool.map(self._read, range(start, end)), start):
                    if isinstance(image, str):
                        skipped[row] = image
                    else:
                        out.write(image.pixels.tobytes())
                        doubts |= {row: image.doubt} if image.doubt else {}
                try:
                    self._refuse_too_many(skipped)
                except InputError:
                    partial.unlink()
                    raise
                out.flush()
                os.fsync(out.fileno())
                write_json(record, [end, list(skipped.items()), list(doubts.items())])
            out.seek(0)  # numpy pads a header so that any number of rows gives the same length
            _write_header(out, np.uint8, (count - len(skipped), side, side))
        partial.replace(self.file)

    def _read(self, row: int) -> Decoded | str:
        return _image_or_fault(self.paths[row], self.size, self.contrast, self.whole)

    def _refuse_too_many(self, skipped: dict[int, str]) -> None:
        if len(skipped) > (self.tolerated or 0):
            rule = (
                "A validation or test image is never skipped, since the scores would change."
                if self.tolerated is None
                else f"Over {CORRUPT_SHARE:.0%} of the training images cannot be read."
            )
            faults = "\n".join(list(skipped.values())[:5])
            raise InputError(f"{rule} `medcycle data check` lists all such files.\n{faults}")


class _Progress(NamedTuple):
    done: int
    skipped: dict[int, str]
    doubts: dict[int, str]


def decoding_code() -> list[str]:
    modules = (f"{__package__}.{name}" for name in ("caches", "dicom", "greys", "images"))
    return [code_digest(*modules), *map(version, ("imagecodecs", "pillow", "pydicom"))]


def examined(paths: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Decodes each image. By path, a line on each that fails, and on each that is in doubt."""
    faults, doubts = {}, {}
    with ThreadPoolExecutor() as pool:
        starts = range(0, len(paths), BLOCK)
        for start in tracked(starts, len(starts), "Decoding images"):
            block = paths[start : start + BLOCK]
            images = pool.map(lambda path: _image_or_fault(path, 8), block)
            for path, image in zip(block, images, strict=True):
                if isinstance(image, str):
                    faults[path] = image
                elif image.doubt:
                    doubts[path] = doubt_line(path, image.doubt)
    return faults, doubts


def _image_or_fault(
    path: str, size: int, contrast: float = 1.0, whole: bool = False
) -> Decoded | str:
    try:
        return decode(Path(path), size, contrast, whole)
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


def require_space(folder: Path, needed: int, flag: str = "--cache for caches") -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{folder} needs {needed / 1e9:,.2f} GB more, and its disk has {free / 1e9:,.2f} GB "
            f"free. Make room, or choose another folder ({flag})."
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
