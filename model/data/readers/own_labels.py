"""The labels in a user's own table: a list of names, or a column of flags for each."""

import re
from pathlib import Path

import polars as pl

from medcycle.columns import EMPTY
from medcycle.errors import InputError
from medcycle.model.data.findings import unpack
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
    """The packed labels, their schema, and notes. `others` are the columns of no known meaning."""
    columns = [] if "labels" in table else [c for c in others if _holds_flags(table[c])]
    findings = [column for column in columns if cells.plain(column) not in cells.NORMAL]
    if "labels" in table and not table["labels"].str.contains("(?i)^(nan)?$").all():
        labels = _from_lists(table["labels"])
        names = {finding.name for cell in labels.drop_nulls().unique() for finding in unpack(cell)}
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
        labels, names, columns = pl.Series([None] * len(table), dtype=pl.String), set(), []
    ignored = [name for name in others if name not in columns]
    notes: tuple[str, ...] = ()
    if ignored:
        notes += (f"Not read as labels: the columns {', '.join(ignored)}.",)
    if labels.is_null().all():
        return labels, "", notes
    if count := labels.null_count():
        notes += (f"Not labelled: {count} rows in which some or all labels are unknown.",)
    if "labels" in table and (count := int(((table["labels"] == "") & (labels == "")).sum())):
        notes += (f"Read as normal: {count} rows whose cell of labels is empty.",)
    return labels, _schema(names), notes


def label_flags(flags: pl.DataFrame, path: Path) -> tuple[pl.Series, pl.DataFrame]:
    """The packed labels of a table of flags, and for each finding the rows in which it is unknown.

    A row that states nothing is null, if the table says "normal" in another way: by zeros, or by a
    column for it. CheXpert's labellers leave most cells blank, so there a blank is an absence.
    """
    marked = flags.select(pl.all().str.to_lowercase().is_in(UNKNOWN))
    flags = flags.select(column.set(marked[column.name], "") for column in flags)
    labels = cells.flagged_labels(flags, flags.columns, path)
    used = [column.name for column in flags if column.str.contains(cells.STATED).any()]
    if not (findings := [name for name in used if cells.plain(name) not in cells.NORMAL]):
        return labels.clear(len(labels)), pl.DataFrame()
    stated = flags.select(pl.col(used).str.contains(cells.STATED))
    zeros = {x for x in used if (stated[x] & ~flags[x].str.contains(cells.PRESENT)).any()}
    filled = pl.select(pl.sum_horizontal(stated[x] | marked[x] for x in used)).to_series()
    filled_in = bool(zeros) and 2 * (filled == len(used)).sum() > (filled > 0).sum()
    chexpert = _schema({*map(cells.plain, flags.columns)} - {*cells.NORMAL}) == "chexpert"
    marks_normal = not chexpert and len(findings) < len(used)
    silent = (stated.sum_horizontal() == 0) & ((filled > 0) | filled_in | marks_normal)
    unknown = (marked[x] | (~stated[x] & (filled_in and x in zeros)) for x in findings)
    return labels.set(silent, None), pl.select(unknown)


def _schema(names: set[str]) -> str:
    least = {name.lower() for name in (*COMPETITION_FINDINGS, "Pneumothorax")}
    chexpert = least <= names <= {name.lower() for name in FINDINGS}
    return "chexpert" if chexpert else f"own-{digest(sorted(names))[:8]}"


def _holds_flags(column: pl.Series) -> bool:
    """A column that is mostly flags is a label, so that a slip in it is refused, not ignored."""
    filled = column.filter(~column.str.to_lowercase().is_in(["", *UNKNOWN]))
    odd = filled.filter(~filled.str.contains(cells.FLAG))
    return column.name not in NOT_LABELS and 2 * len(odd) < max(len(filled), 1)


def _from_lists(column: pl.Series) -> pl.Series:
    """An empty cell is a normal image, unless the table has a word for those."""
    listed = {cell: _names(cell) for cell in column.unique()}
    says_normal = any(names and {*names} <= {*cells.NORMAL} for names in listed.values())

    def packed(cell: str) -> str | None:
        if not listed[cell]:
            return None if says_normal else ""
        return cells.listed_labels(name for name in listed[cell] if name not in UNKNOWN)

    return cells.mapped(column, packed)


def _names(cell: str) -> list[str]:
    """ "a|b", "a; b", "a, b", "['a', 'b']", or a name on each line."""
    quoted = (
        re.findall(r"""'([^']*)'|"([^"]*)\"""", cell) if cell.startswith(("[", "(", "{")) else []
    )
    separator = "[|;\n]" if re.search("[|;]", cell) else "[,\n]"
    names = [single or double for single, double in quoted] or re.split(separator, cell.strip("[]"))
    return [name for name in map(cells.plain, names) if name not in ("", "none")]
