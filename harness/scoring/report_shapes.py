"""Reads reports from CSV, workbooks, JSON, JSON Lines or plain lines, as one table of text."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from medcycle.columns import (
    EMPTY,
    PATIENT,
    PREDICTION,
    REFERENCE,
    REPORT,
    REPORT_ID,
    SECTIONS,
    STUDY,
)
from medcycle.errors import InputError, examples
from medcycle.tabular import (
    column_key,
    find_header,
    header_names,
    is_workbook,
    read_table,
    read_text,
    unguarded,
)

TEXTS = (*REPORT, *PREDICTION, *REFERENCE, *chain(*SECTIONS.values()))
IDS = (*REPORT_ID, *PATIENT, *STUDY)
NAMED_LIKE_A_COLUMN = r"[^\s.]+( [^\s.]+){0,2}"
STARTS_WITH_AN_ID = r"[^\s,;|]*[0-9][^\s,;|]*[,;|\t]"


class FileColumns(NamedTuple):
    """A file's recognised columns, and the names of its others."""

    table: pl.DataFrame  # those that were looked for. Null is a field that an entry lacks
    unknown: list[str]  # the names of the rest


class UnknownColumns(InputError):
    """The file has columns, and none has a name that reports are looked for under."""


def read_shape(path: Path, named: Sequence[str] = ()) -> FileColumns:
    """Reads a file's columns: those `named`, and those that `medcycle.columns` knows."""
    text = read_text(path.expanduser())
    known = {column_key(name): name for name in (*named, *TEXTS, *IDS)}
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in (".json", ".jsonl", ".ndjson"):
        header = header_names(path, text)
        if found := [key for key in map(column_key, (*named, *TEXTS)) if key in header]:
            return _table(path, text, known[found[0]], known)
        if not re.match(r'\s*(\{|\[\s*[{"])', text):
            in_cells = suffix == ".csv" or is_workbook(path)
            return _bare(path, _one_column(path, text) if in_cells else list(io.StringIO(text)))
    return _records(path, read_json(path, text, parse_int=str, parse_float=str), known)


def read_ids(path: Path) -> list[str]:
    """Reads the ids of a table or JSON file in order. R2Gen's annotation gives its test split's."""
    text = read_text(path.expanduser())
    known = {column_key(name): name for name in REPORT_ID}
    if re.match(r"\s*[{\[]", text):
        content = read_json(path, text, parse_int=str, parse_float=str)
        table = _records(path, content["test"] if _is_annotation(content) else content, known).table
    else:
        header = header_names(path, text)
        first = next((name for key, name in known.items() if key in header), "id")
        table = read_table(path, [first], [name for name in REPORT_ID if name != first], text=text)
    if not (column := next((name for name in REPORT_ID if name in table), None)):
        raise InputError(f"{path} has no field 'id'.")
    return table[column].fill_null("").to_list()


def are_row_numbers(cells: Sequence[str]) -> bool:
    """Returns True if the cells count up from 0 or from 1."""
    return any(list(cells) == [str(first + n) for n in range(len(cells))] for first in (0, 1))


def read_json(path: Path, text: str, **numbers: Callable[[str], object]) -> Any:
    """Parses JSON, or JSON Lines as a list. It refuses repeated keys."""

    def each_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeated := [key for key, n in Counter(key for key, _ in pairs).items() if n > 1]:
            raise InputError(f"{path} repeats the key {examples(repeated)}.")
        return dict(pairs)

    decoder = json.JSONDecoder(object_pairs_hook=each_once, **numbers)  # type: ignore[arg-type]
    values = []
    at = 0
    try:
        while start := re.compile(r"\S").search(text, at):
            value, at = decoder.raw_decode(text, start.start())
            values.append(value)
        json.dumps(values, ensure_ascii=False).encode()  # JSON can spell half a character
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not well-formed JSON: {error}.") from error
    return values[0] if len(values) == 1 else values


def _table(path: Path, text: str, name: str, known: Mapping[str, str]) -> FileColumns:
    """Reads a table with a header. If it has no ids, its empty rows are kept."""
    others = [other for other in known.values() if other != name]
    free_text = set(known.values()) - set(IDS)
    table = read_table(path, [name], others, text=text, free_text=free_text)
    separator, above, header = find_header(path, text, [name], others)
    unknown = [title for title in header if title and title not in known]
    if set(table.columns) & set(REPORT_ID):
        return FileColumns(table, unknown)
    # Without ids an empty row is somebody's place, so it must stay, and `read_table` drops it.
    body = text.split("\n", above)[-1]
    rows = _csv_rows(path, re.sub(r"\n```\s*$", "\n", body), separator)[1:]  # Markdown's fence
    if len(header) > 1:  # there an empty row has separators, and a blank line is no row
        rows = [row for row in rows if len(row) > 1 or "".join(row).strip()]
    places = {known[title]: at for at, title in enumerate(header) if title in known}
    cells = {
        name: ["".join(row[at : at + 1]).strip() for row in rows] for name, at in places.items()
    }
    # Pandas and R write the rows' numbers in a column without a name, and also their ids.
    named = [at for at, title in enumerate(header) if title]
    unnamed = ("".join(x for at, x in enumerate(row) if at not in named).strip() for row in rows)
    if not are_row_numbers([cell for cell in unnamed if cell]):
        unknown.append("one without a name")
    return FileColumns(unguarded(pl.DataFrame(cells, dict.fromkeys(cells, pl.String))), unknown)


def _csv_rows(path: Path, text: str, separator: str = ",") -> list[list[str]]:
    try:
        return list(csv.reader(io.StringIO(text), delimiter=separator, strict=True))
    except csv.Error as error:
        raise InputError(f"{path} is not a well-formed table: {error}.") from error


def _one_column(path: Path, text: str) -> list[str]:
    """Reads a CSV file with no header and one report a row."""
    rows = _csv_rows(path, text)
    if any("".join(row[1:]).strip() for row in rows):
        raise UnknownColumns(
            f"{path} has several columns, and no column 'report'. If it is one report a row, put "
            "those that hold a comma in quotes."
        )
    return ["".join(row) for row in rows]


def _bare(path: Path, lines: list[str]) -> FileColumns:
    """Takes each line as a report. It refuses what looks like an unknown header, or ids."""
    lines = [line.strip() for line in lines]
    filled = [line for line in lines if line.lower() not in EMPTY]
    if filled and (
        re.fullmatch(NAMED_LIKE_A_COLUMN, filled[0])
        or all(re.match(STARTS_WITH_AN_ID, line) for line in filled[1:] or filled)
    ):
        raise UnknownColumns(
            f"{path} has no column 'report', and {filled[0][:40]!r} does not look like a report. "
            "Give it the header id,report, or the header report if it has no ids."
        )
    return FileColumns(pl.DataFrame({"report": lines}, {"report": pl.String}), [])


def _is_annotation(content: Any) -> bool:
    """Returns True for R2Gen's annotation.json, which holds whole splits."""
    return isinstance(content, dict) and {"train", "test"} <= content.keys()


def _records(path: Path, content: Any, known: Mapping[str, str]) -> FileColumns:
    """Turns parsed JSON into a table. It may be a list, a dict keyed by id, or COCO's format."""
    if isinstance(content, dict) and isinstance(content.get("annotations"), list):  # COCO's
        content = content["annotations"]
    if isinstance(content, list):
        entries = content
        rows = [_row(path, entry, f"entry {n}", known) for n, entry in enumerate(content, 1)]
    elif not isinstance(content, dict):
        raise InputError(f"{path} holds no reports.")
    elif any(column_key(key) in known for key in content):  # JSON Lines of one line
        entries = [content]
        rows = [_row(path, content, "its only entry", known)]
    elif _is_annotation(content):
        raise InputError(
            f"{path} holds a whole data set. `medcycle data references` exports one split."
        )
    else:
        entries = list(content.values())
        rows = [_row(path, e, key, known) | {"id": key.strip()} for key, e in content.items()]
    fields = dict.fromkeys(key for entry in entries if isinstance(entry, dict) for key in entry)
    names = list(dict.fromkeys(chain(*rows))) or ([] if fields else ["report"])
    table = pl.DataFrame(rows, dict.fromkeys(names, pl.String)) if names else pl.DataFrame()
    return FileColumns(table, [key for key in fields if column_key(key) not in known])


def _row(path: Path, entry: Any, place: str, known: Mapping[str, str]) -> dict[str, str]:
    """Extracts the recognised fields of one JSON entry, as text."""
    fields = entry if isinstance(entry, dict) else {"report": entry}
    row = {}
    for key, value in fields.items():
        if not (name := known.get(column_key(key))):
            continue
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        if isinstance(value, str):
            row[name] = value.strip()
        elif value is None or isinstance(value, float):  # pandas writes NaN for an empty cell
            row[name] = ""
        elif name not in IDS:
            raise InputError(f"{path}: the {name} of {place} must be one text.")
    if {"caption", "image_id"} <= row.keys():  # in COCO's format, `id` numbers the captions
        row["id"] = row["image_id"]
    return row
