"""An export's labels: from the columns that name findings, or else from its own reports."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import polars as pl

from medcycle.errors import InputError, examples
from medcycle.model.data.exports.account import Account
from medcycle.model.data.exports.tables import KEYS, read_sheets
from medcycle.model.data.readers import cells, own
from medcycle.model.data.readers.own_labels import NOT_LABELS, own_labels
from medcycle.model.data.records import unpack
from medcycle.model.labels.phrases import Phrases
from medcycle.model.labels.schema import OBSERVATIONS, Labeller
from medcycle.model.labels.table import label_table
from medcycle.model.progress import tracked
from medcycle.tabular import column_key

LISTS = (
    "labels",
    "label",
    "finding labels",
    "findings",
    "finding",
    "diagnosis",
    "diagnoses",
    "tags",
)
SPELT = {
    **dict.fromkeys(["y", "x", "t", "present", "positive", "pos", "+", "\u2713"], "1"),
    **dict.fromkeys(["n", "f", "absent", "negative", "neg", "-"], "0"),
    **dict.fromkeys(["u", "uncertain", "?"], "-1"),
}
AFFIX = r"\b(?:has|is|label|lbl|flag|present|chexpert|y ?n|yes no|1 0|0 1)\b"
QUALIFIERS = {"left", "right", "bilateral", "lung", "pulmonary", "pleural", "rib", "aortic"}
QUALIFIERS |= {"hiatal", "hiatus", "interstitial", "airspace", "acute", "chronic", "or", "and"}
OTHERS = {"tuberculosis", "tb", "covid", "covid 19", "infiltration", "fibrosis", "enlarged heart"}
RESERVED = {*map(column_key, (*own.KNOWN, *own.IDS["patient"], *own.IDS["study"], *NOT_LABELS))}
BLOCK = 500  # reports for each step of the progress bar

_phrases = cache(Phrases)


def read_labels(
    path: Path, named: Mapping[str, str], listed: Sequence[str], account: Account
) -> tuple[pl.DataFrame, list[str]]:
    """The keys, `name` and the packed `labels`; and the names of all the labels."""
    listed = [*map(column_key, listed)]

    def lacking(table: pl.DataFrame) -> str:
        if absent := [name for name in listed if name not in table]:
            return f"has no column {examples(map(repr, absent))}"
        if _columns(table, listed) or _list_column(table):
            return ""
        return "has no column that names a finding. Name each with --label"

    sheets = read_sheets(path, named, KEYS, lacking, account)
    table = pl.concat(sheets, how="diagonal")
    table = table.with_columns(pl.exclude(KEYS).fill_null(""))
    if columns := _columns(table, listed):
        flags = table.select(
            cells.mapped(table[column], lambda cell: SPELT.get(cell.lower(), cell)).alias(name)
            for name, column in columns.items()
        )
        cells.flagged_labels(flags, flags.columns, path)  # refuses a cell that is no flag
        labels = own_labels(flags, flags.columns, path)[0]
        names, used = [name for name in columns if name not in cells.NORMAL], [*columns.values()]
    else:
        used = [_list_column(table)]
        labels = own_labels(table.select(labels=used[0]), [], path)[0]
        given = sorted(
            {each.name for cell in labels.drop_nulls().unique() for each in unpack(cell)}
        )
        names = [name for name in given if finding_name(name)]
        account.count(
            pl.Series([*{*given} - {*names}], dtype=pl.String), "labels that name no finding"
        )
    if labels.is_null().all() or not names:
        raise InputError(f"{path} states no finding in {examples(used)}.")
    account.taken.append(f"Labels: {', '.join(names)}")
    if others := [name for name in table.columns if name not in (*used, *KEYS, "name")]:
        account.left_out.append(
            f"columns that are no labels, unless --label names them: {examples(others, 12)}"
        )
    return table.select(*KEYS, "name", labels=labels).drop_nulls("labels"), names


def finding_name(column: str) -> str:
    """The finding that the whole of this name says, else "". "Tube voltage" says none."""
    words = re.sub(AFFIX, " ", re.sub(r"[\W_]+", " ", column.lower())).split()
    name = " ".join(words)
    known = {each.lower().replace(" ", ""): each.lower() for each in (*OBSERVATIONS, *cells.NORMAL)}
    if name in OTHERS or (name := known.get("".join(words), name)) in known.values():
        return name
    terms, length = _phrases().find(words)
    said = {at for term in terms if term.kind == "finding" for at in range(term.start, term.end)}
    whole = length == len(words) and all(
        w in QUALIFIERS for at, w in enumerate(words) if at not in said
    )
    return name if said and whole and name != "line" else ""


def _columns(table: pl.DataFrame, listed: Sequence[str]) -> dict[str, str]:
    """By the label's name. What the user lists joins the columns that name findings."""
    columns: dict[str, str] = {}
    for column in (name for name in table.columns if name not in (*KEYS, "name")):
        if name := finding_name(column) or (cells.plain(column) if column in listed else ""):
            if name in RESERVED:
                raise InputError(f"A label cannot be called '{name}'. Rename that column.")
            if columns.setdefault(name, column) != column:
                raise InputError(f"The columns '{columns[name]}' and '{column}' name one finding.")
    return columns if columns.keys() - {*cells.NORMAL} else {}


def _list_column(table: pl.DataFrame) -> str:
    return next((name for name in LISTS if name in table), "")


def as_flags(names: Sequence[str]) -> list[pl.Expr]:
    """A column of 1 and 0 for each, from the packed `labels`. It is blank where those are null."""
    stated = pl.col("labels").str.split("\n")
    return [stated.list.contains(pl.lit(name)).cast(pl.Int8).alias(name) for name in names]


def model_labels(reports: pl.Series, labeller: Labeller) -> pl.DataFrame:
    """`described`, each distinct one, with the 14 observations as 1, 0 and -1."""
    texts = reports.unique(maintain_order=True)
    starts = range(0, len(texts), BLOCK)
    blocks = (texts[at : at + BLOCK] for at in tracked(starts, len(starts), "Labelling reports"))
    labels = pl.concat(label_table(labeller, block.to_list()) for block in blocks)
    return labels.fill_null(0).with_columns(described=texts, labelled_by=pl.lit(labeller.signature))
