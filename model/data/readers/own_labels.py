"""The labels in a user's own table: a list of names, or a column of flags for each."""

import re
from pathlib import Path

import polars as pl

from medcycle.columns import EMPTY
from medcycle.errors import InputError
from medcycle.model.data.readers import cells
from medcycle.model.data.records import unpack
from medcycle.model.files import digest
from medcycle.model.labels.schema import COMPETITION_FINDINGS, FINDINGS

NOT_LABELS = ("sex", "gender", "age", "index", "fold", "unnamed: 0")
UNLABELLED = ("?", "unknown", "unlabelled", "unlabeled", "not labelled", "not labeled")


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
        labels = cells.flagged_labels(table, columns, path)
        labels = labels.set(_never_flagged(table.select(columns), _schema(names)), None)
    else:
        labels, names, columns = pl.Series([None] * len(table), dtype=pl.String), set(), []
    ignored = [name for name in others if name not in columns]
    notes: tuple[str, ...] = ()
    if ignored:
        notes += (f"Not read as labels: the columns {', '.join(ignored)}.",)
    if labels.is_null().all():
        return labels, "", notes
    if unknown := labels.null_count():
        notes += (f"Not labelled: {unknown} rows that state neither a finding nor its absence.",)
    return labels, _schema(names), notes


def _schema(names: set[str]) -> str:
    least = {name.lower() for name in (*COMPETITION_FINDINGS, "Pneumothorax")}
    chexpert = least <= names <= {name.lower() for name in FINDINGS}
    return "chexpert" if chexpert else f"own-{digest(sorted(names))[:8]}"


def _holds_flags(column: pl.Series) -> bool:
    """A column that is mostly flags is a label, so that a slip in it is refused, not ignored."""
    filled = column.filter(column != "")
    odd = filled.filter(~filled.str.contains(cells.FLAG))
    return column.name not in NOT_LABELS and 2 * len(odd) < max(len(filled), 1)


def _never_flagged(flags: pl.DataFrame, schema: str) -> pl.Series:
    """The blank rows, if the table says "normal" in another way: by zeros, or by a column for it.

    CheXpert's labellers leave most cells blank, and a whole row if a report mentions nothing.
    """
    used = [column for column in flags if column.str.contains(cells.STATED).any()]
    stated = pl.select(pl.sum_horizontal(c.str.contains(cells.STATED) for c in used)).to_series()
    zeros = any((c.str.contains(cells.STATED) & ~c.str.contains(cells.PRESENT)).any() for c in used)
    filled_in = zeros and 2 * (stated == len(used)).sum() > (stated > 0).sum()
    marks_normal = schema != "chexpert" and any(cells.plain(c.name) in cells.NORMAL for c in used)
    return (stated == 0) & (filled_in or marks_normal)


def _from_lists(column: pl.Series) -> pl.Series:
    """An empty cell is a normal image, unless the table has a word for those."""
    listed = {cell: _names(cell) for cell in column.unique()}
    says_normal = any(names and {*names} <= {*cells.NORMAL} for names in listed.values())

    def packed(cell: str) -> str | None:
        if not listed[cell]:
            return None if says_normal else ""
        return cells.listed_labels(name for name in listed[cell] if name not in UNLABELLED)

    return cells.mapped(column, packed)


def _names(cell: str) -> list[str]:
    """ "a|b", "a; b", "a, b", "['a', 'b']", or a name on each line."""
    quoted = (
        re.findall(r"""'([^']*)'|"([^"]*)\"""", cell) if cell.startswith(("[", "(", "{")) else []
    )
    separator = "[|;\n]" if re.search("[|;]", cell) else "[,\n]"
    names = [single or double for single, double in quoted] or re.split(separator, cell.strip("[]"))
    return [name for name in map(cells.plain, names) if name not in EMPTY]
