"""The shapes in which the field saves reports, each read as one table of text.

Its columns are those of `medcycle.columns` that the file has. Null is a field that an entry lacks.
"""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from medcycle.columns import PATIENT, PREDICTION, REFERENCE, REPORT, REPORT_ID, SECTIONS, STUDY
from medcycle.errors import InputError, examples
from medcycle.tabular import column_key, find_header, header_names, read_table, read_text
from medcycle.workbooks import is_workbook

TEXTS = (*REPORT, *PREDICTION, *REFERENCE, *chain(*SECTIONS.values()))
KNOWN = {column_key(name): name for name in (*TEXTS, *REPORT_ID, *PATIENT, *STUDY)}
NAMED_LIKE_A_COLUMN = r"[^\s.]+( [^\s.]+){0,2}"
STARTS_WITH_AN_ID = r"[^\s,;|]*[0-9][^\s,;|]*[,;|\t]"


def read_shape(path: Path) -> pl.DataFrame:
    text = read_text(path.expanduser())
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in (".json", ".jsonl", ".ndjson"):
        header = header_names(path, text)
        if named := [name for name in TEXTS if column_key(name) in header]:
            return _table(path, text, named[0])
        if not re.match(r'\s*(\{|\[\s*[{"])', text):
            in_cells = suffix == ".csv" or is_workbook(path)
            return _bare(path, _one_column(path, text) if in_cells else list(io.StringIO(text)))
    return _records(path, read_json(path, text, parse_int=str, parse_float=str))


def read_json(path: Path, text: str, **numbers: Callable[[str], object]) -> Any:
    """JSON Lines give a list."""

    def each_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeated := [key for key, n in Counter(key for key, _ in pairs).items() if n > 1]:
            raise InputError(f"{path} repeats the key {examples(repeated)}.")
        return dict(pairs)

    decoder = json.JSONDecoder(object_pairs_hook=each_once, **numbers)  # type: ignore[arg-type]
    values, at = [], 0
    try:
        while start := re.compile(r"\S").search(text, at):
            value, at = decoder.raw_decode(text, start.start())
            values.append(value)
        json.dumps(values, ensure_ascii=False).encode()  # JSON can spell half a character
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not well-formed JSON: {error}.") from error
    return values[0] if len(values) == 1 else values


def _table(path: Path, text: str, name: str) -> pl.DataFrame:
    others = [other for other in KNOWN.values() if other != name]
    table = read_table(path, [name], others, text=text)
    if set(table.columns) & set(REPORT_ID):
        return table
    columns = set(read_table(path, [name], others, rest=True, text=text).columns)
    if len(columns) == 1 or (columns <= set(KNOWN.values()) and len(columns & set(TEXTS)) > 1):
        separator, above, header = find_header(path, text, [name], others)
        rows = _csv_rows(path, text.split("\n", above)[-1], separator)[1:]
        places = [at for at, title in enumerate(header) if title]
        if _only_counts([[x for at, x in enumerate(row) if at not in places] for row in rows]):
            if len(columns) > 1:
                return table  # each row holds both sides
            # An empty row is somebody's place here, so it must stay.
            cells = ["".join(row[places[0] : places[0] + 1]).strip() for row in rows]
            return pl.DataFrame({name: cells}, {name: pl.String})
    # One of its other columns may be an id, and then the order of its rows means nothing.
    raise InputError(f"{path} has no column 'id'. Its header must name: id, report.")


def _only_counts(unnamed: list[list[str]]) -> bool:
    """Pandas and R write the rows' numbers in a column without a name, and also their ids."""
    cells = [cell for row in unnamed if (cell := "".join(row).strip())]
    return any(cells == [str(first + n) for n in range(len(cells))] for first in (0, 1))


def _csv_rows(path: Path, text: str, separator: str = ",") -> list[list[str]]:
    try:
        return list(csv.reader(io.StringIO(text), delimiter=separator, strict=True))
    except csv.Error as error:
        raise InputError(f"{path} is not a well-formed table: {error}.") from error


def _one_column(path: Path, text: str) -> list[str]:
    rows = _csv_rows(path, text)
    if any("".join(row[1:]).strip() for row in rows):
        raise InputError(
            f"{path} has several columns, and no column 'report'. Its header must name: id, "
            "report. If it is one report a row, put those that hold a comma in quotes."
        )
    return ["".join(row) for row in rows]


def _bare(path: Path, lines: list[str]) -> pl.DataFrame:
    """A report a line. A header or ids that we do not know would be scored as text."""
    lines = [line.strip() for line in lines]
    filled = [line for line in lines if line]
    if filled and (
        re.fullmatch(NAMED_LIKE_A_COLUMN, filled[0])
        or all(re.match(STARTS_WITH_AN_ID, line) for line in filled[1:] or filled)
    ):
        raise InputError(
            f"{path} has no column 'report', and {filled[0][:40]!r} does not look like a report. "
            "Give it the header id,report, or the header report if it has no ids."
        )
    return pl.DataFrame({"report": lines}, {"report": pl.String})


def _records(path: Path, content: Any) -> pl.DataFrame:
    if isinstance(content, dict) and isinstance(content.get("annotations"), list):  # COCO's
        content = content["annotations"]
    if isinstance(content, list):
        rows = [_row(path, entry, f"entry {n}") for n, entry in enumerate(content, 1)]
        _refuse_unknown_ids(path, content, set(chain(*rows)))
    elif not isinstance(content, dict):
        raise InputError(f"{path} holds no reports.")
    elif any(column_key(key) in KNOWN for key in content):  # JSON Lines of one line
        rows = [_row(path, content, "its only entry")]
    elif {"train", "test"} <= content.keys():
        raise InputError(
            f"{path} holds a whole data set. `medcycle data references` exports one split."
        )
    else:
        rows = [_row(path, entry, key) | {"id": key.strip()} for key, entry in content.items()]
    names = dict.fromkeys(chain(*rows)) or ["report"]
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String))


def _refuse_unknown_ids(path: Path, entries: list[Any], found: set[str]) -> None:
    keys = {key for entry in entries if isinstance(entry, dict) for key in entry}
    if len(keys) > len(found) and not found & set(REPORT_ID):
        raise InputError(f"{path} has no field 'id'. Its entries must have: id, report.")


def _row(path: Path, entry: Any, place: str) -> dict[str, str]:
    fields = entry if isinstance(entry, dict) else {"report": entry}
    row = {}
    for key, value in fields.items():
        if not (name := KNOWN.get(column_key(key))):
            continue
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        if isinstance(value, str):
            row[name] = value.strip()
        elif value is None or isinstance(value, float):  # pandas writes NaN for an empty cell
            row[name] = ""
        elif name in TEXTS:
            raise InputError(f"{path}: the {name} of {place} must be one text.")
    if {"caption", "image_id"} <= row.keys():  # in COCO's format, `id` numbers the captions
        row["id"] = row["image_id"]
    return row
