"""Reads the labels in a user's own table: a list of names, or a column of flags for each."""

import re
from pathlib import Path

import polars as pl

from medcycle.columns import EMPTY
from medcycle.errors import InputError
from medcycle.model.data.findings import finding_names
from medcycle.model.data.readers import cells
from medcycle.model.files import digest
from medcycle.model.labels.schema import COMPETITION_FINDINGS, FINDINGS

NOT_LABELS = ("sex", "gender", "age", "index", "fold", "unnamed: 0")
UNLABELLED = ("?", "unknown", "unlabelled", "unlabeled", "not labelled", "not labeled")
# Cells that say that a label is not known. A blank may mean that too, or that it is absent.
UNKNOWN = (*UNLABELLED, *(word for word in EMPTY if word not in ("", "none")))


def own_labels(
    table: pl.DataFrame, others: list[str], path: Path
) -> tuple[pl.Series, str, tuple[str, ...]]:
    """Returns a user's packed labels, the name of their schema, and notes.

    `others` are the columns of no known meaning, among which flags are looked for.
    """
    columns = [] if "labels" in table else [c for c in others if _holds_flags(table[c])]
    findings = [column for column in columns if cells.plain(column) not in cells.NORMAL]
    if "labels" in table and not table["labels"].str.contains("(?i)^(nan)?$").all():
        labels = _from_lists(table["labels"])
        names = finding_names(labels)
        if names and all(re.match(cells.FLAG, name) for name in names):
            raise InputError(
                f"{path} has only flags such as 1 and 0 in the column 'labels', which must hold "
                "names. Give each label a column of its own, named after it."
            )
    elif any(table[column].str.contains(cells.STATED).any() for column in findings):
        names = {cells.plain(column) for column in findings}
        labels, unknown = label_flags(table.select(columns), path)
        incomplete = pl.select(pl.any_horizontal(unknown.get_columns())).to_series()
        labels = labels.set(incomplete, None)
        if labels.is_null().all():
            raise InputError(
                f"Every row of {path} has an unknown label, such as NaN, n/a or ?. Write 0 where a "
                "finding is absent, or remove the columns that are mostly unknown."
            )
    else:
        labels = pl.Series([None] * len(table), dtype=pl.String)
        names = set()
        columns = []
    ignored = [name for name in others if name not in columns]
    notes: tuple[str, ...] = ()
    if ignored:
        notes += (f"Not read as labels: the columns {', '.join(ignored)}.",)
    if labels.is_null().all():
        return labels, "", notes
    if count := labels.null_count():
        notes += (f"Not labelled: {count} rows in which some or all labels are unknown.",)
    blank = int(((table["labels"] == "") & (labels == "")).sum()) if "labels" in table else 0
    if blank:
        notes += (f"Read as normal: {blank} rows whose cell of labels is empty.",)
    return labels, _schema(names), notes


def label_flags(flags: pl.DataFrame, path: Path) -> tuple[pl.Series, pl.DataFrame]:
    """Returns the packed labels of a table of flags, and a table that marks the unknown cells.

    A row that states nothing is null if the table has another way to say "normal": zeros, or a
    column for it. CheXpert's labellers leave most cells blank, so there a blank is an absence.
    """
    marked_unknown = flags.select(pl.all().str.to_lowercase().is_in(UNKNOWN))
    flags = flags.select(column.set(marked_unknown[column.name], "") for column in flags)
    labels = cells.flagged_labels(flags, flags.columns, path)
    used = [column.name for column in flags if column.str.contains(cells.STATED).any()]
    findings = [name for name in used if cells.plain(name) not in cells.NORMAL]
    if not findings:
        return labels.clear(len(labels)), pl.DataFrame()

    stated = flags.select(pl.col(used).str.contains(cells.STATED))
    with_zeros = {x for x in used if (stated[x] & ~flags[x].str.contains(cells.PRESENT)).any()}
    filled = pl.select(pl.sum_horizontal(stated[x] | marked_unknown[x] for x in used)).to_series()
    # Where most rows fill every cell, a blank is a gap and no absence.
    is_dense = bool(with_zeros) and 2 * (filled == len(used)).sum() > (filled > 0).sum()
    is_chexpert = _schema({*map(cells.plain, flags.columns)} - {*cells.NORMAL}) == "chexpert"
    has_normal_column = not is_chexpert and len(findings) < len(used)
    unlabelled = (stated.sum_horizontal() == 0) & ((filled > 0) | is_dense | has_normal_column)
    unknown = (marked_unknown[x] | (~stated[x] & (is_dense and x in with_zeros)) for x in findings)
    return labels.set(unlabelled, None), pl.select(unknown)


def _schema(names: set[str]) -> str:
    """Names the schema of these labels: chexpert if they fit it, and else one from a hash."""
    least = {name.lower() for name in (*COMPETITION_FINDINGS, "Pneumothorax")}
    chexpert = least <= names <= {name.lower() for name in FINDINGS}
    return "chexpert" if chexpert else f"own-{digest(sorted(names))[:8]}"


def _holds_flags(column: pl.Series) -> bool:
    """Returns whether most of a column's filled cells are flags such as 1 and 0.

    Most is enough, so that a slip in a column of labels is refused and not ignored.
    """
    filled = column.filter(~column.str.to_lowercase().is_in(["", *UNKNOWN]))
    odd = filled.filter(~filled.str.contains(cells.FLAG))
    return column.name not in NOT_LABELS and 2 * len(odd) < max(len(filled), 1)


def _from_lists(column: pl.Series) -> pl.Series:
    """Packs a column of lists of names. An empty cell is normal, unless other rows say "normal"."""
    listed = {cell: _names(cell) for cell in column.unique()}
    says_normal = any(names and {*names} <= {*cells.NORMAL} for names in listed.values())

    def packed(cell: str) -> str | None:
        if not listed[cell]:
            return None if says_normal else ""
        return cells.listed_labels(name for name in listed[cell] if name not in UNKNOWN)

    return cells.mapped(column, packed)


def _names(cell: str) -> list[str]:
    """Splits a cell into names, written as a|b, a; b, a, b, ['a', 'b'] or one on each line."""
    quoted = []
    if cell.startswith(("[", "(", "{")):
        quoted = cells.quoted_texts(cell)
    separator = "[|;\n]" if re.search("[|;]", cell) else "[,\n]"
    names = quoted or re.split(separator, cell.strip("[]"))
    return [name for name in map(cells.plain, names) if name not in ("", "none")]
