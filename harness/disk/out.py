"""Checks and writes the folders and files that a user names for a command's output."""

import os
import re
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

import polars as pl

from medcycle.errors import InputError
from medcycle.model.files import write_whole
from medcycle.tabular import csv_text

NAME = re.compile(r"\w[\w.-]{0,99}")


def out_folder(out: Path, data: Sequence[Path] = ()) -> Path:
    """Creates and checks the --out folder, and returns its absolute path."""
    if set("?#%") & set(str(out.expanduser().resolve())):
        raise InputError(f"The path of --out ({out}) goes into a database URL: avoid ?, # and %.")
    return writable_folder(out, "--out", data)


def writable_folder(folder: Path, flag: str, data: Sequence[Path] = ()) -> Path:
    """Creates a folder outside the data, checks that it is writable, and returns its path.

    The path is absolute, because Ray's trials change directory.
    """
    folder = folder.expanduser().resolve()
    for source in data:
        if folder.is_relative_to(source.expanduser().resolve()):
            raise InputError(f"{flag} must lie outside the data folder {source}.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write to {flag} {folder}: {error.strerror}.") from error
    return folder


def check_name(out: Path, name: str, *, may_exist: bool = False) -> None:
    """Refuses a --name that is no safe folder name, or that a sweep has already."""
    if not NAME.fullmatch(name):
        raise InputError(f"--name takes up to 100 letters, digits, _, - and . but not '{name}'.")
    if (out / "sweeps" / name).exists() and not may_exist:
        raise InputError(
            f"{out} already holds a sweep named {name}. Choose another --name, or --resume it."
        )


def folder_name(name: str) -> str:
    """Turns any text into a safe name for a folder."""
    return re.sub(r"[^\w.-]", "_", name).lstrip(".-")[:100] or "sweep"


def new_sweep_folder(out: Path, name: str, taken: Collection[str] = ()) -> Path:
    """Creates sweeps/NAME, or else NAME-2, NAME-3 and so on, so as to overwrite no sweep."""
    name = name if NAME.fullmatch(name) else folder_name(name)
    for number in count(1):
        folder = out / "sweeps" / (f"{name}-{number}" if number > 1 else name)
        if folder.name not in taken:
            with suppress(FileExistsError):
                folder.mkdir(parents=True)
                break
    return folder


def write_files(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    """Writes files under a folder, by their relative names, and returns their paths."""
    try:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename or folder}: {error.strerror}.") from error
    return [folder / name for name in files]


def write_csv(table: pl.DataFrame, out: Path | None, inputs: Iterable[Path] = ()) -> None:
    """Writes a table to `out`, or to standard output. It never overwrites one of the `inputs`."""
    if out:
        check_out(out, inputs)
    write_text(csv_text(table), out)


def check_out(out: Path, inputs: Iterable[Path]) -> None:
    """Refuses an output file that is one of the inputs, or that cannot be written."""
    out = out.expanduser()
    if out.exists() and any(out.samefile(path.expanduser()) for path in inputs):
        raise InputError(f"--out {out} would overwrite the input. Choose another file.")
    if out.is_dir():
        raise InputError(f"Cannot write {out}: it is a folder.")
    if not (out.exists() or os.access(out.parent, os.W_OK | os.X_OK)):
        raise InputError(f"Cannot write {out}: its folder is missing or read-only.")


def write_text(text: str, out: Path | None) -> None:
    """Writes text to a file atomically, or to standard output if `out` is None."""
    if out is None:
        sys.stdout.write(text)
        return
    out = out.expanduser()
    try:
        if out.exists() and not out.is_file():  # such as /dev/stdout, which cannot be replaced
            out.write_text(text, encoding="utf-8")
        else:
            write_whole(out.resolve(), text)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from error
