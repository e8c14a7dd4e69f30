"""Converts a workbook's sheets to CSV text, so that one reader serves both kinds of file."""

from functools import lru_cache
from pathlib import Path

import polars as pl

from medcycle.errors import InputError

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
NAME_LENGTH = 40  # of a column, at most


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def sheet_texts(path: Path) -> dict[str, str]:
    """Returns each visible, non-empty sheet of a workbook as CSV text, by the sheet's name."""
    try:
        return dict(_sheets(path, path.read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


@lru_cache(maxsize=1)  # a table's header is looked at several times before it is read
def _sheets(path: Path, content: bytes) -> list[tuple[str, str]]:
    """Parses a workbook's bytes into (name, CSV text) for each visible, non-empty sheet."""
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        sheets = (
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in book.sheet_names
        )
        shown = (sheet for sheet in sheets if sheet.visible == "visible" and sheet.height)
        return [(sheet.name, _as_csv(sheet.to_polars())) for sheet in shown]
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{path} cannot be opened as a workbook: it is cut short, has a password, or is "
            "another kind of file. Save it again as .xlsx, or as CSV."
        ) from error


def _as_csv(cells: pl.DataFrame) -> str:
    """Returns a sheet's cells as CSV, with the line breaks inside column names removed."""
    text = pl.all().cast(pl.String).fill_null("")
    cells = cells.select(text.str.replace_all("(_x000D_|\r)+\n?", "\n"))
    if cells.width > 1:  # a header's cells may be wrapped, and a header is looked for by line
        header = cells.select(pl.sum_horizontal(pl.all() != "").arg_max()).item()
        wrapped = (pl.row_index() <= header) & (pl.all().str.len_chars() <= NAME_LENGTH)
        joined = pl.all().str.replace_all("\n", " ")
        cells = cells.select(pl.when(wrapped).then(joined).otherwise(pl.all()))
    return cells.write_csv(include_header=False, quote_style="always")
