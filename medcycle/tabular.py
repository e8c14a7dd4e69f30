"""Reads the tables that users bring, however their spreadsheet saved them.

A workbook's sheets are converted to CSV text, so that one reader serves both kinds of file.
"""

import csv
import gzip
import io
import math
import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import charset_normalizer
import polars as pl

from medcycle.columns import FREE_TEXT
from medcycle.errors import InputError, examples

# In order of preference. The last two are Excel's "Unicode text" and its plain CSV.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = (",", ";", "\t", "|")
HEADER_SEARCH_ROWS = 20
HEADER_SEARCH_CHARACTERS = 100_000
# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
FORMULA = r"('*[=+\-@\t\r])"
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
NAME_LENGTH = 40  # of a column, at most


def read_text(path: Path, characters: int = -1) -> str:
    """Returns a file's text, or its first `characters`, in any of the ENCODINGS.

    A file whose name ends in .gz is decompressed. A workbook gives its one sheet as CSV.
    """
    if is_workbook(path):
        sheets = sheet_texts(path)
        if len(sheets) > 1:
            raise InputError(
                f"{path} has several sheets: {examples(map(repr, sheets))}. Hide all but one, or "
                "save that one as a file of its own."
            )
        return "".join(sheets.values())
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            content = file.read() if characters < 0 else _first_bytes(file, characters)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file. Download it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    text = decode(content, path)
    return text if characters < 0 else text[:characters]


def decode(content: bytes, source: object) -> str:
    """Decodes bytes in the first of ENCODINGS that fits, with every line break as a newline.

    `source` names the file in an error. The order is fixed because the library's own choice, by how
    the text looks, reads some short UTF-8 files as Windows-1252.
    """
    fitting = charset_normalizer.from_bytes(
        content, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    found = min(fitting, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    # Nearly any bytes fit Windows-1252. A chaos of 1 means that most come out as nonsense.
    if found is None or (found.encoding == "cp1252" and found.chaos >= 1) or "\0" in str(found)[:9]:
        raise InputError(
            f"{source} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark. "
            "Save it as UTF-8 and try again."
        )
    return io.IncrementalNewlineDecoder(None, translate=True).decode(str(found), final=True)


def _first_bytes(file: io.BufferedIOBase, characters: int) -> bytes:
    """Reads enough bytes to hold so many characters, without stopping inside a character."""
    content = bytearray(file.read(4 * (characters + 1)))
    while not content[-2:].isascii() and (more := file.read(2)):
        content += more
    return bytes(content)


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    rest: bool = False,
    text: str | None = None,
    free_text: Collection[str] = FREE_TEXT,
) -> pl.DataFrame:
    """Reads the named columns of a user's CSV file or workbook, as stripped text.

    An empty cell is "", and empty rows are dropped. Names match in any letter case, order and
    spacing, and come back spelled as asked for. The header is the first row with every required
    name and the most optional ones, so a title above it does no harm.

    With `rest`, the other named columns follow, spelled as `column_key` gives them. Pass `text` if
    the file has been read already, since a pipe can be read only once. `free_text` names the
    columns that may hold commas.
    """
    text = read_text(path) if text is None else text
    separator, lines_above, header = find_header(path, text, required, optional)
    names = [name for name in (*required, *optional) if column_key(name) in header]
    if rest:
        taken = {"", *map(column_key, names)}
        names += [name for name in header if name not in taken]
    for name in names:
        if header.count(column_key(name)) > 1:
            raise InputError(f"{path} has two columns named '{name}'.")
    # A table pasted from Markdown ends in a fence, which would read as a row.
    body = text.split("\n", lines_above)[-1].rstrip("\n").removesuffix("\n```").encode()
    del text
    try:
        table = pl.read_csv(body, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{path} is not a well-formed table: a row has more cells than the header, or a "
            f"quote is unbalanced. Text that holds {separator!r} or a quote must be in quotes."
        ) from error
    places = {name: header.index(column_key(name)) for name in names}
    last = max(places.values())
    if table.to_series(last).has_nulls():  # an empty cell, or no cell
        _refuse_short_rows(path, body, separator, lines_above, last)
    for name in places.keys() & free_text:
        _refuse_cut_text(path, body, separator, table[:, places[name] : places[name] + 2])
    cells = [pl.nth(i).fill_null("").str.strip_chars().alias(name) for name, i in places.items()]
    return unguarded(table.select(cells).filter(pl.any_horizontal(pl.all() != "")))


def unguarded(table: pl.DataFrame) -> pl.DataFrame:
    """Removes the apostrophes that `csv_text` puts before cells that look like formulas."""
    return table.select(pl.all().str.replace(f"^'{FORMULA}", "$1"))


def csv_text(table: pl.DataFrame) -> str:
    """Returns the table as CSV, with an apostrophe before any text that looks like a formula.

    A spreadsheet then never runs a cell. `read_table` removes the apostrophes again.
    """
    guarded = table.with_columns(pl.col(pl.String).str.replace(f"^{FORMULA}", "'$1"))
    return guarded.rename(lambda name: re.sub(f"^{FORMULA}", r"'\1", name)).write_csv()


def header_names(path: Path, text: str | None = None) -> set[str]:
    """Returns every name that could be a column of the file, reading only the file's start."""
    text = read_text(path, HEADER_SEARCH_CHARACTERS) if text is None else text
    return {name for _, _, header in possible_headers(text) for name in header}


def column_key(name: str) -> str:
    """Returns a column's name in the form used for matching: lower case, with single spaces.

    Underscores and hyphens count as spaces.
    """
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def _refuse_short_rows(path: Path, body: bytes, separator: str, above: int, last: int) -> None:
    """Raises InputError if a row ends before column number `last`.

    Polars would fill such a row with empty cells, though any of its cells may be the missing one.
    """
    csv.field_size_limit(max(csv.field_size_limit(), len(body)))
    rows = csv.reader(io.TextIOWrapper(io.BytesIO(body), "utf-8"), delimiter=separator)
    header = next(rows)
    for row in rows:
        if len(row) <= last and "".join(row).strip():
            raise InputError(
                f"Line {above + rows.line_num} of {path} has cells for only {len(row)} of the "
                f"header's {len(header)} columns. An empty cell needs its {separator!r}, and text "
                "with a line break must be in quotes. Or was the file cut short?"
            )


def _refuse_cut_text(path: Path, body: bytes, separator: str, pair: pl.DataFrame) -> None:
    """Raises InputError if an unquoted separator seems to have split a text over two columns.

    A row that also lacks its last cell is as long as the others, so counting cells misses it. It
    shows as an unfinished sentence that goes on, after a space, in the next column.
    """
    if pair.width < 2 or pair.columns[1].startswith(" "):  # a file typed with spaces throughout
        return
    unfinished = pl.nth(0).str.contains(r"[^.!?\s]$")
    goes_on = pl.nth(1).str.contains(r"^ .*\pL")
    for text, rest in pair.filter(unfinished & goes_on).head(100).iter_rows():
        if f"{text}{separator}{rest}".encode() in body:  # so neither was in quotes
            raise InputError(
                f"{path} has a row that can be read in two ways: {rest[:60]!r} may be its "
                f"'{pair.columns[1]}', or the rest of {text[-60:]!r}. Put the text in quotes, "
                "and give the row a cell for each column."
            )


def possible_headers(text: str) -> Iterator[tuple[str, int, list[str]]]:
    """Yields (separator, line number, names) for each of the first lines and each separator."""
    lines = text[:HEADER_SEARCH_CHARACTERS].split("\n")[:HEADER_SEARCH_ROWS]
    for number, line in enumerate(lines):
        for separator in SEPARATORS:
            row = next(csv.reader([line], delimiter=separator), [])
            yield separator, number, [column_key(cell) for cell in row]


def find_header(
    path: Path, text: str, required: Sequence[str], optional: Sequence[str]
) -> tuple[str, int, list[str]]:
    """Finds a table's header. Returns its separator, the lines above it, and its names.

    Raises InputError if no line has all the required names.
    """
    missing = list(required)  # from the line that lacks the fewest
    headers = []
    for separator, number, header in possible_headers(text):
        absent = [name for name in required if column_key(name) not in header]
        if not absent:
            headers.append((separator, number, header))
        missing = min(missing, absent, key=len)
    if headers:
        wanted = {*map(column_key, optional)}
        return max(headers, key=lambda found: len(wanted.intersection(found[2])))
    raise InputError(
        f"{path} has no column {', '.join(map(repr, missing))}. "
        f"Its header must name: {', '.join(required)}."
    )


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOK_SUFFIXES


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
