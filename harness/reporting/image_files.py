"""The images that a user names as files or folders, and a model's reports on them."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from medcycle.errors import InputError, examples
from medcycle.model.data.disk import IMAGE_SUFFIX, Disk
from medcycle.model.data.images import is_dicom
from medcycle.model.interface.method import Written
from medcycle.model.reporter import Pixels, Reporter


@dataclass(frozen=True)
class Reported:
    image: Path
    pixels: Pixels | None = None
    written: Written | None = None
    error: str | None = None
    doubt: str = ""


def find_images(given: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Each image once, and the other files in the folders. A folder gives the images at any depth
    below it, in order of name."""
    found, others = list[Path](), list[Path]()
    for path in (path.expanduser() for path in given):
        if path.is_dir():
            files = Disk([path]).files["path"].sort()
            named = files.to_frame().with_columns(known=pl.col("path").str.contains(IMAGE_SUFFIX))
            inside = [Path(file) for file, known in named.rows() if known or _is_bare_dicom(file)]
            if not inside:
                held = f", only {examples(files, 3)}" if len(files) else ""
                raise InputError(f"{path} holds no picture or DICOM file{held}.")
            found += inside
            others += map(Path, files)
        elif path.is_file():
            found.append(path)
        else:
            raise InputError(f"{path} is not a file or a folder.")
    return list(dict.fromkeys(found)), sorted({*others} - {*found})


def _is_bare_dicom(file: str) -> bool:
    """Scanners export files such as IM000001, beside an index that holds no image."""
    path = Path(file)
    readable = path.is_file() and os.access(path, os.R_OK)
    return readable and path.name.upper() != "DICOMDIR" and is_dicom(path)


def report_on(reporter: Reporter, images: Sequence[Path], any_image: bool) -> Iterator[Reported]:
    """Gives each image either a report or an error, so that a bad one costs no other its report."""

    def read(path: Path) -> Reported:
        try:
            pixels, doubt = reporter.decode(path)
            return Reported(path, pixels, doubt=doubt)
        except InputError as error:
            return Reported(path, error=str(error))

    with ThreadPoolExecutor() as pool:
        for start in range(0, len(images), reporter.batch_size):
            batch = list(pool.map(read, images[start : start + reporter.batch_size]))
            pixels = [one.pixels for one in batch if one.pixels is not None]
            answers = iter(reporter.answers(pixels, any_image=any_image))
            for one in batch:
                if one.error:
                    yield one
                else:
                    answer = next(answers)
                    error = answer.error(one.image, "--any-image")
                    yield replace(one, written=None if error else answer.written, error=error)
