"""Gets an export's labels: from the columns that name findings, or else from its own reports."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from medcycle.errors import InputError, examples
from medcycle.model.data.corpus.review import stated_findings
from medcycle.model.data.findings import finding_names
from medcycle.model.data.importing import ImportLog
from medcycle.model.data.importing.tables import KEYS, read_sheets
from medcycle.model.data.readers import cells, own
from medcycle.model.data.readers.own import NOT_LABELS, label_flags, own_labels
from medcycle.model.labels.label_file import label_table
from medcycle.model.labels.schema import OBSERVATIONS, Labeller
from medcycle.model.progress import tracked
from medcycle.tabular import column_key

LIST_COLUMNS = (
    "labels",
    "label",
    "finding labels",
    "findings",
    "finding",
    "diagnosis",
    "diagnoses",
)
FLAG_SPELLINGS = {
    **dict.fromkeys(["y", "x", "t", "present", "positive", "pos", "+", "\u2713"], "1"),
    **dict.fromkeys(["n", "f", "absent", "negative", "neg", "-"], "0"),
    **dict.fromkeys(["u", "uncertain"], "-1"),
}
AFFIX = r"\b(?:has|is|label|lbl|flag|present|chexpert|y ?n|yes no|1 0|0 1)\b"
QUALIFIERS = {"left", "right", "bilateral", "lung", "pulmonary", "pleural", "rib", "aortic"}
QUALIFIERS |= {"hiatal", "hiatus", "interstitial", "airspace", "acute", "chronic", "or", "and"}
QUALIFIERS |= {"active", "healed", "old", "small", "large", "mild", "moderate", "severe", "lobe"}
QUALIFIERS |= {"upper", "middle", "lower"}
# Findings that the labeller has no phrase for.
OTHER_FINDINGS = (
    r"\b(?:tuberculosis|tb|covid(?: 19)?|infiltration|fibrosis|ild|enlarged heart"
    r"|(?:aortic|cardiac) enlargement)\b"
)
RESERVED = {*map(column_key, (*own.KNOWN, *own.IDS["patient"], *own.IDS["study"], *NOT_LABELS))}
FOOTER = r"(?i)^(totals?|sum|\(no id\)):?$"  # the name of a row that is no study's
UNKNOWN = "?"  # the cell of an unknown label, and the prefix of its name in the packed `labels`
WHOLLY_LABELLED = ~pl.col("labels").str.contains(UNKNOWN, literal=True).fill_null(True)
BLOCK = 500  # reports for each step of the progress bar


def read_labels(
    path: Path, named: Mapping[str, str], listed: Sequence[str], log: ImportLog
) -> tuple[pl.DataFrame, list[str]]:
    """Reads a table of labels. Returns its keys, `name` and packed `labels`, and the labels' names.

    `named` are the columns that the user chose for roles, and `listed` those given as --label.
    """
    listed = [*map(column_key, listed)]

    def lacking(table: pl.DataFrame) -> str:
        """Says why a sheet holds no labels, or returns "" if it holds some."""
        absent = [name for name in listed if name not in table]
        if absent and (_columns(table, listed) or not _list_column(table)):
            return f"has no column {examples(map(repr, absent))}"
        if _columns(table, listed) or _list_column(table):
            return ""
        return "has no column that names a finding. Name each with --label"

    sheets = read_sheets(path, named, KEYS, lacking, log)
    table = pl.concat(sheets, how="diagonal")
    table = table.with_columns(pl.exclude(KEYS).fill_null(""))
    table = table.filter(~pl.col("name").str.contains(FOOTER))
    if columns := _columns(table, listed):
        labels = _from_flags(table, columns, path)
        used = list(columns.values())
        names = sorted(name for name in columns if name not in cells.NORMAL)
    else:
        used = [_list_column(table)]
        labels, names = _from_lists(table[used[0]], listed, path, log)
    if labels.is_null().all() or not names:
        raise InputError(f"{path} states no finding in {examples(used)}.")
    log.taken.append(f"Labels: {', '.join(names)}")
    if others := [name for name in table.columns if name not in (*used, *KEYS, "name")]:
        log.left_out.append(
            f"columns that are no labels, unless --label names them: {examples(others, 12)}"
        )
    return table.select(*KEYS, "name", labels=labels).drop_nulls("labels"), names


def _from_flags(table: pl.DataFrame, columns: Mapping[str, str], path: Path) -> pl.Series:
    """Packs labels from a column of flags for each finding. An unknown one is packed as ?name."""
    flags = table.select(
        cells.mapped(table[column], lambda cell: FLAG_SPELLINGS.get(cell.lower(), cell)).alias(name)
        for name, column in columns.items()
    )
    labels, unknown = label_flags(flags, path)
    marks = [pl.when(column).then(pl.lit(UNKNOWN + column.name)) for column in unknown]
    marked = pl.concat_str(pl.lit(labels), *marks, separator="\n", ignore_nulls=True)
    labels = pl.select(marked).to_series().set(labels.is_null(), None)
    if "normal" in flags:  # abnormal, in a way that no label names
        normal = flags["normal"]
        abnormal = normal.str.contains(cells.STATED) & ~normal.str.contains(cells.PRESENT)
        labels = labels.set(abnormal & (labels == "").fill_null(False), None)
    return labels


def _from_lists(
    column: pl.Series, listed: Sequence[str], path: Path, log: ImportLog
) -> tuple[pl.Series, list[str]]:
    """Packs labels from a column of lists of findings, and returns them with the findings' names.

    A row with an entry that names no finding is unlabelled, since it may not be normal.
    """
    labels = own_labels(column.to_frame("labels"), [], path)[0]
    given = finding_names(labels)
    unknown = sorted(x for x in given if not (finding_name(x) or column_key(x) in listed))
    unclear = labels.str.split("\n").list.eval(pl.element().is_in(unknown)).list.any()
    if 2 * unclear.sum() > len(labels):
        raise InputError(
            f"Most rows of the column '{column.name}' in {path} hold more than findings: "
            f"{examples(map(repr, unknown), 3)}. --label takes an entry as a label. Without "
            "--labels, the labels are read from the reports."
        )
    what = "entries that name no finding, and leave their rows unlabelled unless --label names them"
    log.count(pl.Series(unknown, dtype=pl.String), what)
    return labels.set(unclear.fill_null(False), None), sorted(given - {*unknown})


def finding_name(column: str) -> str:
    """Returns the finding that a column's whole name stands for, or "".

    "has_effusion" names a finding, and "Tube voltage" does not.
    """
    words = re.sub(AFFIX, " ", re.sub(r"[\W_]+", " ", column.lower())).split()
    name = " ".join(words)
    known = {each.lower().replace(" ", ""): each.lower() for each in (*OBSERVATIONS, *cells.NORMAL)}
    name = known.get("".join(words), name)
    if name in known.values():
        return name
    rest = re.sub(OTHER_FINDINGS, "", name).split()
    in_finding = {
        at for term in stated_findings(" ".join(rest)) for at in range(term.start, term.end)
    }
    whole = all(word in QUALIFIERS for at, word in enumerate(rest) if at not in in_finding)
    named = in_finding or len(rest) < len(words)
    return name if named and whole and name != "line" and words[0] not in ("or", "and") else ""


def _columns(table: pl.DataFrame, listed: Sequence[str]) -> dict[str, str]:
    """Returns by label the columns of flags: those that name a finding, and those `listed`."""
    columns: dict[str, str] = {}
    for column in (name for name in table.columns if name not in (*KEYS, "name")):
        if name := finding_name(column) or (cells.plain(column) if column in listed else ""):
            if name in RESERVED:
                raise InputError(f"A label cannot be called '{name}'. Rename that column.")
            if columns.setdefault(name, column) != column:
                raise InputError(f"The columns '{columns[name]}' and '{column}' name one finding.")
    return columns if columns.keys() - {*cells.NORMAL} else {}


def _list_column(table: pl.DataFrame) -> str:
    """Returns the name of the column that lists each row's findings, or "" if there is none."""
    return next((name for name in LIST_COLUMNS if name in table), "")


def as_flags(names: Sequence[str]) -> list[pl.Expr]:
    """Unpacks `labels` into a column of 1, 0 and ? for each name, blank for an unlabelled row."""
    stated = pl.col("labels").str.split("\n")
    return [
        pl.when(stated.list.contains(pl.lit(UNKNOWN + name)))
        .then(pl.lit(UNKNOWN))
        .otherwise(stated.list.contains(pl.lit(name)).cast(pl.Int8).cast(pl.String))
        .alias(name)
        for name in names
    ]


def model_labels(reports: pl.Series, labeller: Labeller) -> pl.DataFrame:
    """Returns each distinct report as `described`, with its 14 observations as 1, 0 or -1."""
    texts = reports.unique(maintain_order=True)
    starts = range(0, len(texts), BLOCK)
    blocks = (texts[at : at + BLOCK] for at in tracked(starts, len(starts), "Labelling reports"))
    labels = pl.concat(label_table(labeller, block.to_list()) for block in blocks)
    return labels.fill_null(0).with_columns(described=texts, labelled_by=pl.lit(labeller.signature))
