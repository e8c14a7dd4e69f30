"""Users' files of reports: which text is meant, and which report goes with which."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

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
    id_column,
    plain_ids,
    same_id,
)
from medcycle.errors import InputError, examples
from medcycle.harness.console import warn
from medcycle.harness.disk.report_shapes import read_shape
from medcycle.model.data.data_set import MAX_REPORT_CHARACTERS

Side = Literal["predictions", "references"]
PROSE = r"\pL\s+\pL.*\pL\s*\.|(\pL+\W+){4}\pL"  # a sentence, or five words


def read_reports(path: Path, side: Side | None = None, section: str | None = None) -> pl.DataFrame:
    """The columns id, report, and group: the patient where the file names one, else the study.

    A file without ids has nulls for them, and keeps its empty lines. Without a `side`, a file that
    holds both gives its predictions.
    """
    table = read_shape(path)
    column = next((name for name in REPORT_ID if name in table), None)
    ids = pl.col(column).fill_null("") if column else pl.lit(None, pl.String)
    if not section and (field := _field(path, table, side)) in SECTIONS["findings"]:
        section = "findings"
    report = _sections(path, table, section) if section else pl.col(field)
    table = table.select(id=ids, report=report, group=_group(table, ids))
    if table.is_empty() or not (column or (table["report"] != "").any()):
        raise InputError(f"{path} holds no reports.")
    named = table.with_columns(name=pl.coalesce("id", pl.format("row {}", pl.row_index() + 1)))
    if unnamed := table.filter(pl.col("id") == "")["report"].str.head(40).to_list():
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
    return table


def _field(path: Path, table: pl.DataFrame, side: Side | None) -> str:
    rexrank, findings = SECTIONS["findings"]
    either = () if rexrank in table else REPORT  # there `report` is the radiologist's, and whole
    names = {
        "predictions": (*PREDICTION, *either),
        "references": (*REFERENCE, rexrank, *either, findings),
        None: (*PREDICTION, *either, *REFERENCE, rexrank, findings),
    }[side]
    if not (found := [name for name in names if name in table]):
        raise InputError(f"{path} holds no {side or 'reports'}: it has none of {', '.join(names)}.")
    if not (whole := next((name for name in found if name in REPORT), None)):
        return found[0]
    # Beside `report`, a column such as `prediction` may hold a class, a flag or a date.
    chosen = next(name for name in found if name == whole or _is_prose(table[name]))
    if chosen != whole:
        warn(f"The {side or 'reports'} of {path} are taken from '{chosen}', not from '{whole}'.")
    return chosen


def _is_prose(cells: pl.Series) -> bool:
    filled = cells.filter(~cells.str.to_lowercase().is_in(EMPTY))
    return 2 * filled.str.contains(PROSE).sum() > len(filled)


def _sections(path: Path, table: pl.DataFrame, section: str) -> pl.Expr:
    parts = []
    for wanted in SECTIONS if section == "both" else [section]:
        if not (found := [name for name in SECTIONS[wanted] if name in table]):
            raise InputError(
                f"{path} has no {' or '.join(SECTIONS[wanted])}, which --section {section} needs."
            )
        text = pl.col(found[0])
        parts.append(pl.when(text.str.to_lowercase() == "nan").then(pl.lit("")).otherwise(text))
    return pl.concat_str(parts, separator=" ").str.strip_chars()


def _group(table: pl.DataFrame, own: pl.Expr) -> pl.Expr:
    """Rows without a patient are not all one patient: they go by study, or else stand alone."""
    groups = []
    for unit, names in {"patient": PATIENT, "study": STUDY}.items():
        if (cells := id_column(table.fill_null(""), names)) is not None:
            ids = same_id(pl.lit(plain_ids(cells).replace("", None)))
            groups.append(pl.format(f"{unit} {{}}", ids))
    return pl.coalesce(*groups, pl.format("id {}", own))


def numbered(table: pl.DataFrame) -> pl.DataFrame:
    """A file without ids gets its rows' numbers, which sort as they count."""
    if not table["id"].has_nulls():
        return table
    return _with_ids(table[: _filled_length(table)], None)


def matched(predictions: Path, references: Path, section: str | None) -> pl.DataFrame:
    """The references as `read_reports` gives them, each with its `prediction`."""
    written = read_reports(predictions, "predictions")
    truth = read_reports(references, "references", section)
    if not (written["id"].has_nulls() or truth["id"].has_nulls()):
        return truth.with_columns(
            prediction=pl.Series(in_order_of(truth["id"].to_list(), written, predictions))
        )
    count = max(map(_filled_length, (written, truth)))
    if min(len(written), len(truth)) < count:
        gaps = any(
            (table["report"][: _filled_length(table)] == "").any() for table in (written, truth)
        )
        raise InputError(
            f"{predictions} has {_filled_length(written):,} reports and {references} has "
            f"{_filled_length(truth):,}. Files without ids are matched by position, so they must "
            "be equally long." + " An empty line counts as a report." * gaps
        )
    both = truth[:count].with_columns(prediction=written["report"][:count])
    if not both["id"].has_nulls():
        return both
    both = _with_ids(both, None if written["id"].has_nulls() else written["id"])
    if len(astray := both.filter(pl.col("report") == "", pl.col("prediction") != "")):
        raise InputError(
            f"{references} has no ids, and is empty where {predictions} is not: "
            f"{examples(astray['id'])}. Remove stray empty lines, or give both files ids."
        )
    return both.filter(pl.col("report") != "")


def _filled_length(table: pl.DataFrame) -> int:
    """Without ids, empty lines at a file's end need be nobody's place."""
    return (table["report"] != "").arg_true()[-1] + 1 if table["id"].has_nulls() else len(table)


def _with_ids(table: pl.DataFrame, ids: pl.Series | None) -> pl.DataFrame:
    numbers = (pl.row_index() + 1).cast(pl.String).str.zfill(len(str(len(table))))
    table = table.with_columns(id=numbers if ids is None else ids)
    return table.with_columns(group=pl.coalesce("group", pl.format("id {}", "id")))


def in_order_of(ids: Sequence[str], table: pl.DataFrame, source: object) -> list:
    """The table's reports for exactly these ids. s0123, 123 and 123.0 are one id, unless a side
    tells them apart."""
    ours, theirs = list(ids), table["id"].to_list()
    wanted, given = ours, theirs
    if set(ours) != set(theirs):
        loose = _loose(ours), _loose(theirs)
        if all(len(set(keys)) == len(keys) for keys in loose):
            wanted, given = loose
    reports, known = dict(zip(given, table["report"], strict=True)), set(wanted)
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
    return (
        pl.Series(ids, dtype=pl.String).str.replace(r"^[sS]?0*([0-9]+)(?:\.0+)?$", "$1").to_list()
    )
