"""Results that are computed once and then shared by all trials, as files in the cache folder.

A file's name is a hash of all that decides its content, so a finished file never changes. Where
the cache lies across the network, `staged` copies an array's file to a node's own disk.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from filelock import FileLock
from numpy.typing import DTypeLike, NDArray

from medcycle.errors import InputError
from medcycle.model.files import write_json, written_atomically

JSON_FORMAT = 1


def table_digest(table: pl.DataFrame) -> str:
    """Returns a short hash of a table's cells and their order.

    Polars' own hashes would not do, since they change with its version.
    """
    hashed = hashlib.sha256()
    for rows in table.iter_slices(20_000):
        hashed.update(rows.write_csv().encode())
    return hashed.hexdigest()[:16]


def cached_json(cache: Path, kind: str, key: str, compute: Callable[[], Any]) -> Any:
    """Returns the JSON value that is stored under this key, computing it first if it is absent."""
    file = cache / f"{kind}-v{JSON_FORMAT}" / f"{key}.json"
    if not file.exists():
        write_json(file, compute())
    return json.loads(file.read_text())


def cached_array(file: Path, rows: int, compute: Callable[[], Iterable[NDArray]]) -> np.memmap:
    """Maps an array file into memory, first writing the blocks of `compute` if it is absent."""

    def write() -> None:
        with written_atomically(file) as partial, partial.open("wb") as out:
            for block in compute():
                if out.tell() == 0:
                    require_space(file.parent, rows * block[0].nbytes)
                    write_array_header(out, block.dtype, (rows, *block.shape[1:]))
                out.write(block.tobytes())

    write_once(file, write)
    return np.load(file, mmap_mode="r")


def write_once(file: Path, write: Callable[[], None]) -> None:
    """Calls `write` unless the file exists. Of several processes, one writes and the rest wait."""
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            if not file.exists():
                write()


def write_array_header(out: BinaryIO, dtype: DTypeLike, shape: tuple[int, ...]) -> None:
    """Writes the header of a .npy file, after which the rows can be appended as raw bytes."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(out, header)


def require_space(folder: Path, needed: int, flag: str = "--cache for caches") -> None:
    """Raises InputError if the folder's disk has fewer than `needed` bytes free."""
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"{folder} needs {needed / 1e9:,.2f} GB more, and its disk has {free / 1e9:,.2f} GB "
            f"free. Make room, or choose another folder ({flag})."
        )


def staging_folder(given: str) -> Path:
    """Makes the folder that --stage-cache names, and returns it.

    Its variables are expanded here on the node, where a scheduler sets them.
    """
    folder = Path(os.path.expandvars(given)).expanduser()
    if "$" in str(folder) or not folder.is_absolute():
        raise InputError(
            f"--stage-cache must be an absolute path, with variables that are set. It is {folder}."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make --stage-cache {folder}: {error.strerror}.") from error
    return folder


def staged(array: Any, folder: Path) -> NDArray:
    """Copies a mapped array's cache file into the folder once, and maps the same rows from there.

    A cache file's name is a hash of its content, so a copy never goes stale.
    """
    source = Path(array.filename)
    copy = folder.joinpath(*source.parts[-2:])
    with FileLock(copy.with_suffix(".copying")):  # one trial copies, and its neighbours wait
        if not copy.exists():
            for left_behind in copy.parent.glob(f".{copy.stem}/*"):  # by a trial that was killed
                left_behind.unlink()
            require_space(folder, source.stat().st_size, "--stage-cache")
            whole = copy.parent / f".{copy.stem}" / copy.name
            with written_atomically(whole) as partial:
                shutil.copyfile(source, partial)
            whole.replace(copy)
            whole.parent.rmdir()
    return np.load(copy, mmap_mode="r")[: len(array)]
