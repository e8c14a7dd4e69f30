"""Matches each prediction with its reference.

They are matched by id. Position serves only where the two sides are known to share an order: one
file holds both, neither file has ids, or the user names the order.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from medcycle.columns import ROUNDED_ID
from medcycle.errors import InputError, examples
from medcycle.harness.scoring.report_files import (
    ReportFile,
    filled_length,
    in_order_of,
    missing,
    read_report_file,
)
from medcycle.harness.scoring.report_shapes import are_row_numbers, read_ids
from medcycle.model.scoring.cleaning import clean_report

FLAGS = "--prediction-column and --reference-column"
NAME_THE_ORDER = (
    "Add --in-order-of FILE, where FILE lists the ids in the order of the reports: R2Gen's "
    "annotation.json, or a table with the column id, which may be the references."
)


class Aligned(NamedTuple):
    """Predictions, references and their groups, as lists in one order."""

    ids: list[str] | None  # None if the reports have only their order
    reports: list[str]
    references: list[str]
    groups: list[str]  # patients, or else studies


def aligned_reports(both: pl.DataFrame) -> Aligned:
    """Turns the table of `matched` into lists, sorted by id so that row order has no effect."""
    has_ids = not both["id"].has_nulls()
    both = both.sort("id") if has_ids else both
    return Aligned(
        both["id"].to_list() if has_ids else None,
        both["prediction"].to_list(),
        both["report"].to_list(),
        _groups(both),
    )


def _groups(truth: pl.DataFrame) -> list[str]:
    """Lists each row's group for resampling. It refuses ids that a spreadsheet has rounded."""
    names = pl.col("group").str.extract("^(?:patient|study) (.*)")
    if rounded := truth.filter(names.str.contains(ROUNDED_ID))["group"].unique().sort().to_list():
        raise InputError(
            "A spreadsheet has rounded the ids of patients or studies, so one may stand for "
            f"several: {examples(rounded, 3)}. Export that column as text."
        )
    return [group or f"row {row}" for row, group in enumerate(truth["group"])]


def matched(
    predictions: Path,
    references: Path,
    section: str | None = None,
    *,
    prediction_column: str | None = None,
    reference_column: str | None = None,
    order: Path | None = None,
) -> pl.DataFrame:
    """Reads both files, and returns each reference's id, report, group and `prediction`.

    The ids are null if the reports were matched by position.
    """
    same_file = predictions.expanduser().resolve() == references.expanduser().resolve()
    known = same_file or order is not None
    written = read_report_file(
        predictions, "predictions", column=prediction_column, flags=FLAGS, order_is_known=known
    )
    truth = read_report_file(
        references, "references", section, reference_column, flags=FLAGS, order_is_known=known
    )
    if order:
        written, truth = _given_ids(written, truth, order)
    if written.has_ids and truth.has_ids:
        both = _by_id(written, truth)
    else:
        if not known:
            _refuse_unknown_order(written, truth)
            _refuse_unknown_order(truth, written)
        both = _by_position(written, truth)
    _refuse_one_text_read_twice(both, written, truth)
    return both


def equal_count(predictions: list[str], references: list[str]) -> int:
    """Counts the predictions that equal their references, once both are cleaned."""
    pairs = zip(map(clean_report, predictions), map(clean_report, references), strict=True)
    return sum(ours == theirs for ours, theirs in pairs)


def _counts_rows(file: ReportFile) -> bool:
    return are_row_numbers(file.table["id"].to_list())


def _given_ids(written: ReportFile, truth: ReportFile, order: Path) -> list[ReportFile]:
    """Returns both files, with the ids from the file `order` in those that have none."""
    lacking = [file for file in (written, truth) if not file.has_ids]
    if not (lacking or _counts_rows(written)):
        raise InputError(
            f"--in-order-of is for reports without ids, and {written.path} has its own."
        )
    ids = pl.Series(read_ids(order), dtype=pl.String)
    if len(faulty := ids.filter(ids.is_duplicated() | (ids == "")).unique().sort()):
        raise InputError(f"{order} has empty or repeated ids: {examples(map(repr, faulty))}.")

    def with_ids(file: ReportFile) -> ReportFile:
        if not filled_length(file.table) <= len(ids) <= len(file.table):
            raise InputError(
                f"{file.path} has {filled_length(file.table):,} reports and {order} has "
                f"{len(ids):,} ids. They must be equally long."
            )
        return replace(file, table=file.table[: len(ids)].with_columns(id=ids))

    return [
        with_ids(written) if not written.has_ids or truth.has_ids else written,
        truth if truth.has_ids else with_ids(truth),
    ]


def _by_id(written: ReportFile, truth: ReportFile) -> pl.DataFrame:
    """Joins predictions to references by id, with the groups of whichever file has better ones."""
    ids = truth.table["id"].to_list()
    try:
        reports = in_order_of(ids, written.table, written.path)
    except InputError as error:
        if not _counts_rows(written):
            raise
        raise InputError(f"{error} Do its ids only count the rows? {NAME_THE_ORDER}") from error
    both = truth.table.with_columns(prediction=pl.Series(reports))
    if _group_rank(written) > _group_rank(truth):
        groups = written.table.select("id", report="group")
        both = both.with_columns(group=pl.Series(in_order_of(ids, groups, written.path)))
    return both


def _group_rank(file: ReportFile) -> tuple[bool, bool]:
    """Ranks a file's groups for resampling: patients beat studies, which beat none."""
    groups = file.table["group"].drop_nulls()
    return groups.str.starts_with("patient").any(), not groups.is_empty()


def _refuse_unknown_order(file: ReportFile, other: ReportFile) -> None:
    """Refuses to match by position if a file has ids or patients, and so any order."""
    if (file.has_ids and not _counts_rows(file)) or file.table["group"].is_not_null().any():
        raise InputError(
            f"{file.path} has {'ids' if file.has_ids else 'patients'}, but {other.path} cannot be "
            f"matched to it by id, and their reports may be in different orders. {NAME_THE_ORDER}"
        )


def _by_position(written: ReportFile, truth: ReportFile) -> pl.DataFrame:
    """Joins predictions to references row by row. The files must be equally long."""
    tables = written.table, truth.table
    lengths = [filled_length(table) for table in tables]
    count = max(lengths)
    if min(map(len, tables)) < count:
        gaps = any((t["report"][:n] == "").any() for t, n in zip(tables, lengths, strict=True))
        hint = " An empty line counts as a report." if gaps else ""
        raise InputError(
            f"{written.path} has {lengths[0]:,} reports and {truth.path} has {lengths[1]:,}. "
            f"Files without ids are matched by position, so they must be equally long.{hint}"
        )
    both = truth.table[:count].with_columns(
        id=pl.lit(None, pl.String), prediction=written.table["report"][:count]
    )
    no_reference = missing(both["report"])
    if len(astray := (no_reference & ~missing(both["prediction"])).arg_true() + 1):
        raise InputError(
            f"{truth.path} has no ids, and is empty where {written.path} is not: row "
            f"{examples(astray)}. Remove stray empty lines, or give both files ids."
        )
    return both.filter(~no_reference)


def _refuse_one_text_read_twice(both: pl.DataFrame, written: ReportFile, truth: ReportFile) -> None:
    """Refuses mostly equal sides if a file has another column that may be meant."""
    doubtful = [file for file in (written, truth) if len(file.candidates) > 1]
    if doubtful and 2 * equal_count([*both["prediction"]], [*both["report"]]) > len(both):
        read, *others = doubtful[0].candidates
        raise InputError(
            f"The predictions are the same text as the references. In {doubtful[0].path}, the "
            f"column '{read}' was read and not {examples(map(repr, others))}. Say which is which "
            f"with {FLAGS}."
        )
