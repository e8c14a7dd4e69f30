"""Parses the kinds of cell that several tables share: labels, views, splits, ids and reports."""

import re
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
VIEW_WORDS = {
    "frontal": {"pa", "ap", "frontal", "posteroanterior", "anteroposterior"},
    "lateral": {"lat", "lateral", "ll", "rl"},
    "other": {"obl", "oblique", "lao", "rao", "lpo", "rpo", "llo", "rlo"},
}
FRONTAL_OR_LATERAL = {"frontal": "frontal", "lateral": "lateral"}
# Sorts a study's images. One whose view is not known may be frontal, and the others are not.
FRONTAL_FIRST = pl.col("view").fill_null("").replace_strict({"frontal": 0, "": 1}, default=2)
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def plain(text: str) -> str:
    """Normalises a name for comparison: lower case, single spaces, no underscore or final stop."""
    words = unicodedata.normalize("NFKC", text).lower().replace("_", " ").split()
    return " ".join(words).rstrip(" .")


def quoted_texts(cell: str) -> list[str]:
    """Returns the texts between single or double quotes, as in a list that Python printed."""
    return [single or double for single, double in re.findall(r"""'([^']*)'|"([^"]*)\"""", cell)]


def one_line(column: str) -> pl.Expr:
    """Collapses all white space in a column's cells to single spaces."""
    return pl.col(column).str.replace_all(r"\s+", " ").str.strip_chars()


def reports(cells: pl.Series) -> pl.Series:
    """Puts each report of a column on one line, as `report` does."""
    return mapped(cells, report)


def report(text: str) -> str:
    """Puts a report on one line, with a full stop where a line break ended a sentence.

    Headings and tables are read first, as they need the lines. A cell such as "n/a" gives "".
    """
    line = lines.one_line(markup.plain_text(text) if "\n" in text else text)
    return "" if line.lower() in EMPTY and line.lower() != "none" else line


def mapped(cells: pl.Series, convert: Callable[[str], str | None]) -> pl.Series:
    """Applies a function to a column of texts, calling it once for each distinct cell."""
    distinct = cells.unique(maintain_order=True)
    converted = pl.Series([convert(cell) for cell in distinct], dtype=pl.String)
    return cells.replace_strict(distinct, converted, return_dtype=pl.String)


def views(cells: pl.Series) -> pl.Series:
    """Reads a column of the usual names of views as frontal, lateral, other, or "" for unknown."""
    return mapped(cells, lambda cell: VIEWS.get(plain(cell), "other"))


def free_text_views(cells: pl.Series) -> pl.Series:
    """Reads views as `views` does, and also as people and scanners write them."""
    return mapped(cells, lambda cell: VIEWS.get(plain(cell), stated_view(cell) or "other"))


def stated_view(text: str) -> str:
    """Returns the view that a text such as "CHEST LAT" or "W_Chest_AP" names.

    It is frontal, lateral or other, or "" unless the text names exactly one.
    """
    joined = re.sub(r"(?<=ero)\W(?=anterior|posterior)", "", text.lower())
    words = set(re.findall("[a-z]+", joined))
    named = [view for view, names in VIEW_WORDS.items() if names & words]
    return named[0] if len(named) == 1 else ""


def chosen(cells: pl.Series, choices: Mapping[str, str], source: object) -> pl.Series:
    """Looks each cell up in `choices`. Raises InputError for a cell that is not among them."""
    converted = mapped(cells, lambda cell: choices.get(plain(cell)))
    refuse(cells.filter(converted.is_null()), f"one of {', '.join(choices)}", source)
    return converted


def extracted(cells: pl.Series, pattern: str, expected: str, source: object) -> pl.Series:
    """Returns the pattern's first group from each cell. Raises InputError if one does not match."""
    found = cells.str.extract(pattern)
    refuse(cells.filter(found.is_null()), expected, source)
    return found


def whole_numbers(cells: pl.Series, source: object, prefix: str = "") -> pl.Series:
    """Reads whole numbers as text without leading zeros, so "0012" and "12.0" both give "12".

    A spreadsheet may have changed their spelling. A `prefix` before the digits is optional.
    """
    pattern = rf"(?i)^(?:{prefix})?0*([0-9]{{1,9}})(?:[.,]0+)?$"
    return extracted(cells, pattern, "a whole number", source)


def ids(cells: pl.Series, source: object) -> pl.Series:
    """Reads a column of ids, with 12.0 as 12. Raises InputError for a blank or a rounded one.

    Leaks are found by ids, so a damaged one must not pass.
    """
    refuse(cells.filter(cells == ""), "an id in every row", source)
    rounded = cells.filter(cells.str.contains(ROUNDED_ID))
    refuse(rounded, "a whole id, not one that a spreadsheet has rounded", source)
    return plain_ids(cells)


def refuse(cells: pl.Series, expected: str, source: object) -> None:
    """Raises InputError if there are any such bad cells, quoting them and what was `expected`."""
    if len(cells):
        shown = examples((repr(cell[:60]) for cell in cells.unique(maintain_order=True)), 3)
        raise InputError(f"{source} has {shown} in the column '{cells.name}': expected {expected}.")


def distinct_rows(rows: pl.DataFrame, column: str, source: object) -> pl.DataFrame:
    """Drops repeated rows. Raises InputError if two rows differ but share a value of `column`.

    A table without rows is refused too.
    """
    if rows.is_empty():
        raise InputError(f"{source} has no rows.")
    if rows[column].n_unique() < len(rows):
        rows = rows.unique(maintain_order=True)
        twice = rows.filter(pl.col(column).is_duplicated())[column].unique().sort()
        if len(twice):
            raise InputError(f"{source} repeats the {column} {examples(twice)}, with other values.")
    return rows


def flagged_labels(table: pl.DataFrame, columns: Sequence[str], source: Path) -> pl.Series:
    """Packs each row's labels, from a table with a column of 1, 0, -1 or blank for each finding."""
    for column in columns:
        refuse(table[column].filter(~table[column].str.contains(FLAG)), "1, 0, -1 or blank", source)
    names = sorted((plain(column), column) for column in columns if plain(column) not in NORMAL)
    present = [pl.when(pl.col(c).str.contains(PRESENT)).then(pl.lit(name)) for name, c in names]
    packed = pl.concat_str(pl.lit(None, pl.String), *present, separator="\n", ignore_nulls=True)
    return table.with_columns(labels=packed)["labels"]


def listed_labels(names: Iterable[str]) -> str | None:
    """Packs a list of findings' names. An empty list gives None, for an image never labelled."""
    cleaned = [name for name in map(plain, names) if name]
    return pack(Finding(name) for name in cleaned if name not in NORMAL) if cleaned else None
