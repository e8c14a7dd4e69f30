"""Finds the images that a user names as files or folders."""

import os
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from medcycle.errors import InputError, examples
from medcycle.model.data.images.decode import is_dicom
from medcycle.model.data.readers.disk import IMAGE_SUFFIX, Disk


def find_images(given: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Returns the images that the paths name, each once, and the folders' other files.

    A folder gives the images at any depth below it, in order of name.
    """
    found = list[Path]()
    others = list[Path]()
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
    """Returns True for a DICOM image whose name has no extension.

    Scanners export files such as IM000001, beside an index, DICOMDIR, that holds no image.
    """
    path = Path(file)
    readable = path.is_file() and os.access(path, os.R_OK)
    return readable and path.name.upper() != "DICOMDIR" and is_dicom(path)
