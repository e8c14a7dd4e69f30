"""Users' CSV files of reports, matched by id."""

import os
import sys
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

import polars as pl

from medcycle.columns import PATIENT, REPORT_ID, STUDY, id_column, plain_ids, same_id
from medcycle.errors import InputError, examples
from medcycle.model.data.data_set import MAX_REPORT_CHARACTERS
from medcycle.model.files import write_whole
from medcycle.tabular import csv_text, read_table


def read_reports(path: Path) -> pl.DataFrame:
    """The columns id, report, and group: the patient where the file names one, else the study."""
    table = read_table(path.expanduser(), ["report"], sorted({*REPORT_ID, *PATIENT, *STUDY}))
    column = next((name for name in REPORT_ID if name in table.columns), None)
    if column is None:
        raise InputError(f"{path} has no column 'id'. Its header must name: id, report.")
    table = table.select(id=column, report="report", group=_group(table, column))
    if table.is_empty():
        raise InputError(f"{path} holds no reports.")
    if unnamed := table.filter(pl.col("id") == "")["report"].str.head(40).to_list():
        raise InputError(f"{path} has reports without an id: {examples(map(repr, unnamed), 3)}.")
    if repeated := [name for name, count in Counter(table["id"]).items() if count > 1]:
        raise InputError(f"{path} repeats the id {examples(repeated)}.")
    if long := table.filter(pl.col("report").str.len_chars() > MAX_REPORT_CHARACTERS)[
        "id"
    ].to_list():
        raise InputError(
            f"{path} has reports of over {MAX_REPORT_CHARACTERS:,} characters: {examples(long)}."
        )
    return table


def _group(table: pl.DataFrame, column: str) -> pl.Expr:
    """Rows without a patient are not all one patient: they go by study, or else stand alone."""
    groups = []
    for unit, names in {"patient": PATIENT, "study": STUDY}.items():
        if (cells := id_column(table, names)) is not None:
            ids = same_id(pl.lit(plain_ids(cells).replace("", None)))
            groups.append(pl.format(f"{unit} {{}}", ids))
    return pl.coalesce(*groups, pl.format("id {}", column))


def in_order_of(ids: Collection[str], table: pl.DataFrame, source: object) -> list[str]:
    """The table's reports for exactly these ids."""
    reports = dict(table.select("id", "report").rows())
    problems = {
        "lacks the id": [name for name in ids if name not in reports],
        "has an id that the references lack:": sorted(reports.keys() - set(ids)),
    }
    if found := [f"{what} {examples(names)}" for what, names in problems.items() if names]:
        raise InputError(f"{source} {', and '.join(found)}.")
    return [reports[name] for name in ids]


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
