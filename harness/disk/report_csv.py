"""Writes a command's table or text to the file that the user names."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from medcycle.errors import InputError
from medcycle.model.files import write_whole
from medcycle.tabular import csv_text


def write_csv(table: pl.DataFrame, out: Path | None, inputs: Iterable[Path] = ()) -> None:
    if out:
        check_out(out, inputs)
    write_text(csv_text(table), out)


def check_out(out: Path, inputs: Iterable[Path]) -> None:
    out = out.expanduser()
    if out.exists() and any(out.samefile(path.expanduser()) for path in inputs):
        raise InputError(f"--out {out} would overwrite the input. Choose another file.")
    if out.is_dir():
        raise InputError(f"Cannot write {out}: it is a folder.")
    if not (out.exists() or os.access(out.parent, os.W_OK | os.X_OK)):
        raise InputError(f"Cannot write {out}: its folder is missing or read-only.")


def write_text(text: str, out: Path | None) -> None:
    """To a file, or else to standard output."""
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
