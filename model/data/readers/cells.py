"""Cells that several tables share: labels, views, splits and reports."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl

from medcycle.columns import EMPTY, ROUNDED_ID, plain_ids
from medcycle.errors import InputError, examples
from medcycle.model.data.findings import Finding, pack
from medcycle.model.labels import lines, markup

NORMAL = ("no finding", "no findings", "normal")
# Uncertain and unmentioned labels count as absent, as in the authors' code.
_ZEROS = r"([.,]0+)?(e\+?0+)?"  # 1.0, or numpy's 1.000e+00
PRESENT = rf"(?i)^(\+?1{_ZEROS}|true|yes)$"
STATED = rf"(?i)^([-+\u2212]?[01]{_ZEROS}|true|false|yes|no)$"
FLAG = rf"(?i)^([-+\u2212]?[01]{_ZEROS}|true|false|yes|no|nan|n/?a|null|)$"
VIEWS = {
    **dict.fromkeys(["frontal", "pa", "ap", "ap horizontal", "ap axial"], "frontal"),
    **dict.fromkeys(["postero-anterior", "posteroanterior"], "frontal"),
    **dict.fromkeys(["antero-posterior", "anteroposterior"], "frontal"),
    **dict.fromkeys(["lateral", "l", "ll", "rl", "xtable lateral"], "lateral"),
    **dict.fromkeys(["lat", "left lateral", "right lateral"], "lateral"),
    **dict.fromkeys([*EMPTY, "unk", "unknown"], ""),
}
# Sorts a study's images. One whose view is not known may be frontal, and the others are not.
FRONTAL_FIRST = pl.col("view").fill_null("").replace_strict({"frontal": 0, "": 1}, default=2)
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def plain(text: str) -> str:
    words = unicodedata.normalize("NFKC", text).lower().replace("_", " ").split()
    return " ".join(words).rstrip(" .")


def one_line(column: str) -> pl.Expr:
    return pl.col(column).str.replace_all(r"\s+", " ").str.strip_chars()


def reports(cells: pl.Series) -> pl.Series:
    """Each on one line, with a full stop where a line break ended a sentence."""
    return mapped(cells, report)


def report(text: str) -> str:
    """Puts a report on one line. Headings and tables are read first, as they need the lines."""
    line = lines.one_line(markup.plain_text(text) if "\n" in text else text)
    return "" if line.lower() in EMPTY and line.lower() != "none" else line


def mapped(cells: pl.Series, convert: Callable[[str], str | None]) -> pl.Series:
    """Converts each distinct cell once."""
    distinct = cells.unique(maintain_order=True)
    converted = pl.Series([convert(cell) for cell in distinct], dtype=pl.String)
    return cells.replace_strict(distinct, converted, return_dtype=pl.String)


def views(cells: pl.Series) -> pl.Series:
    return mapped(cells, lambda cell: VIEWS.get(plain(cell), "other"))


def chosen(cells: pl.Series, choices: Mapping[str, str], source: object) -> pl.Series:
    converted = mapped(cells, lambda cell: choices.get(plain(cell)))
    refuse(cells.filter(converted.is_null()), f"one of {', '.join(choices)}", source)
    return converted


def extracted(cells: pl.Series, pattern: str, expected: str, source: object) -> pl.Series:
    found = cells.str.extract(pattern)
    refuse(cells.filter(found.is_null()), expected, source)
    return found


def whole_numbers(cells: pl.Series, source: object, prefix: str = "") -> pl.Series:
    """A spreadsheet may have turned 12 into 12.0, or dropped the zeros before it."""
    pattern = rf"(?i)^(?:{prefix})?0*([0-9]{{1,9}})(?:[.,]0+)?$"
    return extracted(cells, pattern, "a whole number", source)


def ids(cells: pl.Series, source: object) -> pl.Series:
    """Ids of any kind, by which leaks are found: so 12.0 is 12, and a rounded one is refused."""
    refuse(cells.filter(cells == ""), "an id in every row", source)
    rounded = cells.filter(cells.str.contains(ROUNDED_ID))
    refuse(rounded, "a whole id, not one that a spreadsheet has rounded", source)
    return plain_ids(cells)


def refuse(cells: pl.Series, expected: str, source: object) -> None:
    if len(cells):
        shown = examples((repr(cell[:60]) for cell in cells.unique(maintain_order=True)), 3)
        raise InputError(f"{source} has {shown} in the column '{cells.name}': expected {expected}.")


def distinct_rows(rows: pl.DataFrame, column: str, source: object) -> pl.DataFrame:
    """A row pasted twice does no harm; two rows that disagree do."""
    if rows.is_empty():
        raise InputError(f"{source} has no rows.")
    if rows[column].n_unique() < len(rows):
        rows = rows.unique(maintain_order=True)
        if len(twice := rows.filter(pl.col(column).is_duplicated())[column].unique().sort()):
            raise InputError(f"{source} repeats the {column} {examples(twice)}, with other values.")
    return rows


def flagged_labels(table: pl.DataFrame, columns: Sequence[str], source: Path) -> pl.Series:
    """The packed labels of a table that has a column of 1, 0, -1 or blank for each."""
    for column in columns:
        refuse(table[column].filter(~table[column].str.contains(FLAG)), "1, 0, -1 or blank", source)
    names = sorted((plain(column), column) for column in columns if plain(column) not in NORMAL)
    present = [pl.when(pl.col(c).str.contains(PRESENT)).then(pl.lit(name)) for name, c in names]
    packed = pl.concat_str(pl.lit(None, pl.String), *present, separator="\n", ignore_nulls=True)
    return table.with_columns(labels=packed)["labels"]


def listed_labels(names: Iterable[str]) -> str | None:
    """The packed labels of a list of names. An empty list is an image that was never labelled."""
    cleaned = [name for name in map(plain, names) if name]
    return pack(Finding(name) for name in cleaned if name not in NORMAL) if cleaned else None
