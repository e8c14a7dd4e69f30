"""Reads a file of reports: chooses the column of text, and finds each report's id and patient."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from medcycle.columns import (
    PATIENT,
    PREDICTION,
    REFERENCE,
    REPORT,
    REPORT_ID,
    SECTIONS,
    STUDY,
    id_column,
    plain_ids,
    same_id,
)
from medcycle.errors import InputError, examples
from medcycle.harness.console import warn
from medcycle.harness.scoring.report_shapes import IDS, FileColumns, UnknownColumns, read_shape
from medcycle.model.data.readers.data_set import MAX_REPORT_CHARACTERS
from medcycle.model.labels.language import is_missing
from medcycle.tabular import column_key

Side = Literal["predictions", "references"]
PROSE = r"\pL\s+\pL.*\pL\s*\.|(\pL+\W+){4}\pL"  # a sentence, or five words


@dataclass(frozen=True)
class ReportFile:
    """The reports that were read from one file."""

    path: Path
    # The columns id, null in a file without ids; report; and group: the patient, else the study.
    table: pl.DataFrame
    # If the reports come from a column such as `report`, which could be either side's: that column,
    # and then the others that could have been meant.
    candidates: list[str]

    @property
    def has_ids(self) -> bool:
        return not self.table["id"].has_nulls()


def read_reports(path: Path, side: Side | None = None) -> pl.DataFrame:
    """Reads a file's id, report and group columns, where the user cannot name a column."""
    return read_report_file(path, side).table


def read_report_file(
    path: Path,
    side: Side | None = None,
    section: str | None = None,
    column: str | None = None,
    *,
    flags: str = "",
    order_is_known: bool = False,
) -> ReportFile:
    """Reads one side's reports, from the `column` if the user has named one with `flags`.

    Without a `side`, a file that holds both gives its predictions. A file without ids keeps its
    empty lines. It may have other columns only if its `order_is_known`, since one of them may be an
    id by a name that we do not know.
    """
    if section and column:
        raise InputError("--section and a named column both choose the text. Give one of them.")
    try:
        columns = read_shape(path, [column] if column else [])
        field = "" if section else _field(path, columns, side, column)
    except UnknownColumns as error:
        if column:
            raise InputError(f"{path} has no column {column!r}.") from error
        if flags:
            raise InputError(f"{error} Columns of other names are chosen with {flags}.") from error
        raise
    table, unknown = columns
    key = next((name for name in REPORT_ID if name in table), None)
    if unknown and not (key or order_is_known):
        raise InputError(
            f"{path} has no column 'id', but has {examples(unknown)}. Rename the one that names "
            "the reports to id, or remove them all."
        )
    candidates = []
    if not column and field in (*REPORT, *SECTIONS["findings"]):
        candidates = [field, *(n for n in table.columns if n not in (field, *IDS)), *unknown]
    if field in SECTIONS["findings"] and not column:
        section = "findings"
    table = table.select(
        id=pl.col(key).fill_null("") if key else pl.lit(None, pl.String),
        report=_sections(path, table, section) if section else pl.lit(table[field]),
        group=_group(table),
    )
    _check(path, table, side)
    return ReportFile(path, table, candidates)


def _check(path: Path, table: pl.DataFrame, side: Side | None) -> None:
    """Refuses a file with no reports, missing or repeated ids, or absent or overlong reports."""
    if table.is_empty() or (table["id"].has_nulls() and not (table["report"] != "").any()):
        raise InputError(f"{path} holds no reports.")
    named = table.with_columns(name=pl.coalesce("id", pl.format("row {}", pl.row_index() + 1)))
    if unnamed := table.filter(pl.col("id") == "")["report"].fill_null("").str.head(40).to_list():
        raise InputError(f"{path} has reports without an id: {examples(map(repr, unnamed), 3)}.")
    if repeated := [name for name, count in Counter(named["name"]).items() if count > 1]:
        raise InputError(f"{path} repeats the id {examples(repeated)}.")
    if len(lacking := named.filter(pl.col("report").is_null())):
        raise InputError(f"{path} has no {side or 'reports'} for {examples(lacking['name'])}.")
    if len(long := named.filter(pl.col("report").str.len_chars() > MAX_REPORT_CHARACTERS)):
        raise InputError(
            f"{path} has reports of over {MAX_REPORT_CHARACTERS:,} characters: "
            f"{examples(long['name'])}."
        )


def _field(path: Path, columns: FileColumns, side: Side | None, column: str | None) -> str:
    """Chooses the column that holds this side's reports."""
    table = columns.table
    rexrank, findings = SECTIONS["findings"]
    either = () if rexrank in table else REPORT  # there `report` is the radiologist's, and whole
    names = {
        "predictions": (*PREDICTION, *either),
        "references": (*REFERENCE, rexrank, *either, findings),
        None: (*PREDICTION, *either, *REFERENCE, rexrank, findings),
    }[side]
    if column:
        found = [name for name in table.columns if column_key(name) == column_key(column)]
    else:
        found = [name for name in names if name in table]
    if not found:
        raise UnknownColumns(
            f"{path} holds no {side or 'reports'}: it has none of {', '.join(names)}."
        )
    # A column such as `prediction` may hold a class, a flag or a date.
    own = REFERENCE if side == "references" else PREDICTION
    usable = (name for name in found if name in REPORT or (name in own and _is_prose(table[name])))
    chosen = next(usable, found[0])
    if chosen not in REPORT and (whole := next((name for name in found if name in REPORT), None)):
        warn(f"The {side or 'reports'} of {path} are taken from '{chosen}', not from '{whole}'.")
    return chosen


def missing(cells: pl.Series) -> pl.Series:
    """Marks the cells that are empty, or only stand in for a report, as nan and N/A do."""
    return pl.Series([is_missing(cell or "") for cell in cells], dtype=pl.Boolean)


def _is_prose(cells: pl.Series) -> bool:
    """Returns True if most filled cells look like sentences."""
    filled = cells.filter(~missing(cells))
    return 2 * filled.str.contains(PROSE).sum() > len(filled)


def _sections(path: Path, table: pl.DataFrame, section: str) -> pl.Expr:
    """Selects the text of the findings, the impression or both, from their own columns."""
    parts = []
    for wanted in SECTIONS if section == "both" else [section]:
        if not (found := [name for name in SECTIONS[wanted] if name in table]):
            raise InputError(
                f"{path} has no {' or '.join(SECTIONS[wanted])}, which --section {section} needs."
            )
        cells = table[found[0]]
        parts.append(pl.lit(cells.set(missing(cells) & cells.is_not_null(), "")))
    return pl.concat_str(parts, separator=" ").str.strip_chars()


def _group(table: pl.DataFrame) -> pl.Expr:
    """Names each row's group for resampling: its patient, else its study, else null."""
    groups = []
    for unit, names in {"patient": PATIENT, "study": STUDY}.items():
        if (cells := id_column(table.fill_null(""), names)) is not None:
            ids = same_id(pl.lit(plain_ids(cells).replace("", None)))
            groups.append(pl.format(f"{unit} {{}}", ids))
    return pl.coalesce(*groups, pl.lit(None, pl.String))


def numbered(table: pl.DataFrame) -> pl.DataFrame:
    """Gives a table without ids its row numbers as ids, and drops its trailing empty rows."""
    if not table["id"].has_nulls():
        return table
    table = table[: filled_length(table)]
    return table.with_columns(id=pl.Series(row_numbers(len(table))))


def row_numbers(count: int) -> list[str]:
    """Returns "1" to `count`, padded with zeros so that they sort in order."""
    return [str(row).zfill(len(str(count))) for row in range(1, count + 1)]


def filled_length(table: pl.DataFrame) -> int:
    """Counts a table's rows. If it has no ids, trailing empty rows do not count."""
    return (table["report"] != "").arg_true()[-1] + 1 if table["id"].has_nulls() else len(table)


def in_order_of(ids: Sequence[str], table: pl.DataFrame, source: object) -> list:
    """Returns the table's reports in the order of `ids`, which must be exactly its ids.

    s0123, 123 and 123.0 are one id, unless either side tells them apart.
    """
    ours = list(ids)
    theirs = table["id"].to_list()
    wanted = ours
    given = theirs
    if set(ours) != set(theirs):
        loose = _loose(ours), _loose(theirs)
        if all(len(set(keys)) == len(keys) for keys in loose):
            wanted, given = loose
    reports = dict(zip(given, table["report"], strict=True))
    known = set(wanted)
    problems = {
        "lacks the id": [
            name for name, key in zip(ours, wanted, strict=True) if key not in reports
        ],
        "has an id that the references lack:": sorted(
            name for name, key in zip(theirs, given, strict=True) if key not in known
        ),
    }
    if found := [f"{what} {examples(names)}" for what, names in problems.items() if names]:
        raise InputError(f"{source} {', and '.join(found)}.")
    return [reports[key] for key in wanted]


def _loose(ids: list[str]) -> list[str]:
    """Reduces numeric ids to their digits, without a leading s or zeros, or a trailing .0."""
    return (
        pl.Series(ids, dtype=pl.String).str.replace(r"^[sS]?0*([0-9]+)(?:\.0+)?$", "$1").to_list()
    )
