"""Decodes a set of images once, into one array file that all trials map into memory."""

import json
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from medcycle.errors import InputError
from medcycle.model.config.trial import ImageSettings
from medcycle.model.data.caching import cached_array, require_space, write_array_header, write_once
from medcycle.model.data.corpus.parts import EvaluationSet, ImageSource
from medcycle.model.data.images.decode import Decoded, decode, decoding_code, doubt_line
from medcycle.model.data.readers.disk import read_files
from medcycle.model.files import digest, write_json
from medcycle.model.progress import tracked

CACHE_FORMAT = 2
BLOCK = 256  # images; an interruption loses at most so many
CORRUPT_SHARE = 0.01  # of training images; more is an error


def find_unreadable(source: ImageSource, settings: ImageSettings, cache: Path) -> ImageSource:
    """Decodes training images into the cache, and returns the source with its unreadable rows.

    A source whose unreadable rows are known already is returned as it is.
    """
    if source.unreadable is not None:
        return source
    return replace(source, unreadable=training_pixels(source, settings, cache).unreadable())


def training_pixels(source: ImageSource, settings: ImageSettings, cache: Path) -> "PixelCache":
    """Names the pixel cache of these training images, of which a few may be unreadable."""
    return PixelCache(
        paths=source.table["path"].to_list(),
        keys=source.table["key"].to_list(),
        size=settings.resize,
        cache=cache,
        tolerated=int(CORRUPT_SHARE * len(source.table)),
        without=source.unreadable,
        whole=settings.frozen and settings.test_view == "whole",  # else training takes crops
    )


def evaluation_pixels(part: EvaluationSet, settings: ImageSettings, cache: Path) -> "PixelCache":
    """Names the pixel cache of a validation or test set, whose images must all be readable."""
    return PixelCache(
        paths=[str(case.path) for case in part.cases],
        keys=[case.digest for case in part.cases],
        size=settings.resize,
        cache=cache,
        contrast=part.contrast,
        whole=settings.test_view == "whole",
    )


@dataclass(frozen=True)
class PixelCache:
    """A file of resized images. The first call of any method decodes them into it.

    A full file never changes, since other sweeps may be reading it. A JSON log beside it says how
    far decoding has come, which rows were left out, and which are in doubt.
    """

    paths: Sequence[str]
    keys: Sequence[str]  # each changes when its file does
    size: int
    cache: Path
    contrast: float = 1.0
    tolerated: int | None = None  # how many unreadable images may be skipped; None in evaluation
    without: Collection[int] | None = None  # the rows to skip, if that is settled already
    whole: bool = False  # squeeze the whole image into the square, in place of cropping it

    @cached_property
    def file(self) -> Path:
        """The file's path, which is a hash of the images and of all that is done to them."""
        key = digest([self.size, list(self.keys), self.contrast, self.whole, decoding_code()])
        return self.cache / f"images-v{CACHE_FORMAT}" / f"{key}.npy"

    def array(self) -> np.memmap:
        """Returns the pixels as uint8 [images, size, size], without the skipped rows."""
        skipped = set(self.unreadable() if self.without is None else self.without)
        write_once(self.file, self._fill)
        stored = np.load(self.file, mmap_mode="r")
        left_out = set(self._read_log()[1])
        if skipped == left_out:
            return stored

        # A file was mended or damaged after the cache was filled, so these rows get a second file.
        def rows() -> Iterator[NDArray[np.uint8]]:
            stored_rows = iter(stored)
            for row in range(len(self.paths)):
                pixels = None if row in left_out else next(stored_rows)
                if row not in skipped:
                    yield (self._decode_mended(row) if pixels is None else pixels)[None]

        file = self.file.with_stem(f"{self.file.stem}-{digest(sorted(skipped))}")
        return cached_array(file, len(self.paths) - len(skipped), rows)

    def unreadable(self) -> dict[int, str]:
        """Returns why each unreadable row cannot be read. Raises InputError if too many cannot."""
        faults = {row: image for row, image in self._retry().items() if isinstance(image, str)}
        self._refuse_too_many(faults)
        return faults

    def doubts(self) -> list[str]:
        """Returns a warning for each image that was read, but perhaps not as it was meant."""
        retried = self._retry()
        doubts = self._read_log()[2]
        doubts |= {row: image.doubt for row, image in retried.items() if isinstance(image, Decoded)}
        return [
            doubt_line(self.paths[row], doubt)
            for row, doubt in sorted(doubts.items())
            if doubt and row not in (self.without or ())
        ]

    def _fill(self) -> None:
        """Decodes the images into the file, going on from where an interrupted call stopped."""
        partial = self.file.with_suffix(".partial")
        log = self.file.with_suffix(".json")
        if not partial.exists():
            log.unlink(missing_ok=True)
            partial.touch()
        done, faults, doubts = self._read_log()
        count = len(self.paths)
        require_space(self.file.parent, (count - done) * self.size**2)
        with partial.open("r+b") as out, ThreadPoolExecutor() as pool:
            write_array_header(out, np.uint8, (count, self.size, self.size))
            out.truncate(out.seek((done - len(faults)) * self.size**2, os.SEEK_CUR))
            starts = range(done, count, BLOCK)
            for start in tracked(starts, len(starts), "Decoding images"):
                end = min(start + BLOCK, count)
                for row, image in enumerate(pool.map(self._decode, range(start, end)), start):
                    if isinstance(image, str):
                        faults[row] = image
                        continue
                    out.write(image.pixels.tobytes())
                    if image.doubt:
                        doubts[row] = image.doubt
                try:
                    self._refuse_too_many(faults)
                except InputError:
                    partial.unlink()
                    raise
                out.flush()
                os.fsync(out.fileno())
                write_json(log, [end, list(faults.items()), list(doubts.items())])
            out.seek(0)  # numpy pads a header so that any number of rows gives the same length
            write_array_header(out, np.uint8, (count - len(faults), self.size, self.size))
        partial.replace(self.file)

    def _read_log(self) -> tuple[int, dict[int, str], dict[int, str]]:
        """Returns how many rows are done, the faults of those left out, and the others' doubts."""
        log = self.file.with_suffix(".json")
        done, faults, doubts = json.loads(log.read_text()) if log.exists() else (0, [], [])
        return done, dict(faults), dict(doubts)

    def _retry(self) -> dict[int, Decoded | str]:
        """Decodes again each row that was left out of the file.

        No key changes when a permission is granted or a disk comes back, so only trying can tell.
        """
        write_once(self.file, self._fill)
        rows = list(self._read_log()[1])
        with ThreadPoolExecutor() as pool:
            return dict(zip(rows, pool.map(self._decode, rows), strict=True))

    def _decode(self, row: int) -> Decoded | str:
        return _image_or_fault(self.paths[row], self.size, self.contrast, self.whole)

    def _decode_mended(self, row: int) -> NDArray[np.uint8]:
        """Returns the pixels of a row that is not in the file, but that a sweep trains on."""
        image = self._decode(row)
        if isinstance(image, str):
            raise InputError(f"An image that this sweep trains on was readable before. {image}")
        return image.pixels

    def _refuse_too_many(self, faults: Mapping[int, str]) -> None:
        if len(faults) <= (self.tolerated or 0):
            return
        if self.tolerated is None:
            rule = "A validation or test image is never skipped, since the scores would change."
        else:
            rule = f"Over {CORRUPT_SHARE:.0%} of the training images cannot be read."
        first = "\n".join(list(faults.values())[:5])
        raise InputError(f"{rule} `medcycle data check` lists all such files.\n{first}")


def check_images(paths: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Decodes images without caching them, and returns their faults and their doubts by path."""
    faults = {}
    doubts = {}
    images = read_files(lambda path: _image_or_fault(path, 8), paths, "Decoding images")
    for path, image in zip(paths, images, strict=True):
        if isinstance(image, str):
            faults[path] = image
        elif image.doubt:
            doubts[path] = doubt_line(path, image.doubt)
    return faults, doubts


def _image_or_fault(
    path: str, size: int, contrast: float = 1.0, whole: bool = False
) -> Decoded | str:
    """Returns the decoded image, or else a message that says why it cannot be read."""
    try:
        return decode(Path(path), size, contrast, whole)
    except InputError as fault:
        return str(fault)
