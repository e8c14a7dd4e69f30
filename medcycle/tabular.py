"""Reads the CSV files that users bring, however their spreadsheet saved them."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from medcycle.errors import InputError

SEPARATORS = (",", ";", "\t", "|")
HEADER_SEARCH_ROWS = 20
# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
FORMULA = r"('*[=+\-@\t\r])"


def read_text(path: Path) -> str:
    """A UTF-8 file's text, with or without a byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 and try again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> pl.DataFrame:
    """The named columns as stripped text, "" where a cell is empty. Empty rows are dropped.

    Names match in any letter case, order and spacing, and come back spelled as asked for. The
    header is the first row that holds every required name, so a title above it does no harm.
    """
    text = read_text(path)
    separator, lines_above, header = _find_header(path, text, required)
    names = [name for name in (*required, *optional) if _key(name) in header]
    for name in names:
        if header.count(_key(name)) > 1:
            raise InputError(f"{path} has two columns named '{name}'.")
    # A table pasted from Markdown ends in a fence, which would read as a row.
    body = text.split("\n", lines_above)[-1].rstrip("\n").removesuffix("\n```")
    try:
        table = pl.read_csv(body.encode(), separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{path} is not a well-formed table: a row has more cells than the header, or a "
            f"quote is unbalanced. Text that holds {separator!r} or a quote must be in quotes."
        ) from error
    cells = [
        pl.nth(header.index(_key(name))).fill_null("").str.strip_chars().alias(name)
        for name in names
    ]
    table = table.select(cells).filter(pl.any_horizontal(pl.all() != ""))
    return table.select(pl.all().str.replace(f"^'{FORMULA}", "$1"))


def csv_text(table: pl.DataFrame) -> str:
    """The table as CSV whose text stays text in a spreadsheet. `read_table` undoes the guard."""
    guarded = table.with_columns(pl.col(pl.String).str.replace(f"^{FORMULA}", "'$1"))
    return guarded.rename(lambda name: re.sub(f"^{FORMULA}", r"'\1", name)).write_csv()


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, the number of lines above the header, and the header's names."""
    missing = list(required)
    for number, line in enumerate(islice(io.StringIO(text), HEADER_SEARCH_ROWS)):
        for separator in SEPARATORS:
            row = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator), [])
            header = [_key(cell) for cell in row]
            absent = [name for name in required if _key(name) not in header]
            if not absent:
                return separator, number, header
            missing = min(missing, absent, key=len)
    raise InputError(
        f"{path} has no column {', '.join(map(repr, missing))}. "
        f"Its header must name: {', '.join(required)}."
    )
