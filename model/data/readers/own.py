"""A user's own table: `image` with labels in any schema, or `report`, or both."""

import os
import re
from pathlib import Path

import polars as pl

from medcycle.errors import InputError
from medcycle.model.data.data_set import DataSet, index_table
from medcycle.model.data.disk import Disk, image_key
from medcycle.model.data.readers import cells
from medcycle.model.data.readers.layouts import NAMES, Layout
from medcycle.model.data.records import unpack
from medcycle.model.files import digest
from medcycle.model.labels.schema import COMPETITION_FINDINGS, FINDINGS
from medcycle.tabular import header_names, read_table

IDS = {
    "patient": ("patient", "patient_id", "patientid", "subject", "subject_id", "subjectid"),
    "study": ("study", "study_id", "studyid"),
}
KNOWN = ("image", "report", "labels", "foreign_report", "id", "split", "view")
EMPTY = ("nan", "na", "n/a", "null", "none")  # as programs write an empty cell
NOT_LABELS = ("sex", "gender", "age", "index", "fold", "unnamed: 0")


def read(layout: Layout, disk: Disk) -> DataSet:
    path = layout.one("table")
    assert path is not None
    main = "image" if "image" in header_names(path) else "report"
    optional = [name for name in (*KNOWN, *IDS["patient"], *IDS["study"]) if name != main]
    table = read_table(path, [main], optional, rest=True)
    if table.is_empty():
        raise InputError(f"{path} has no rows.")
    labels, schema, ignored = _labels(
        table, [c for c in table.columns[1:] if c not in optional], path
    )

    def column(name: str) -> pl.Expr:
        return cells.one_line(name) if name in table else pl.lit("")

    rows = table.select(
        labels=labels,
        image=pl.col("image").str.replace_all("\\", "/", literal=True)
        if main == "image"
        else pl.lit(""),
        report=column("report"),
        foreign=column("foreign_report"),
        view=cells.views(table["view"]) if "view" in table else pl.lit(""),
        split=cells.chosen(table["split"], cells.SPLIT_NAMES, path)
        if "split" in table
        else pl.lit(""),
    )
    # A row without an id is known by its content, so that the rows' order changes nothing.
    worded = pl.format(
        "report-{}-{}",
        cells.mapped(rows["report"], digest),
        pl.col("report").cum_count().over("report"),
    )
    name = pl.when(pl.col("image") != "").then("image").otherwise(worded)
    given = {
        unit: cells.ids(table[found[0]], path)
        for unit, names in {"id": ("id",), **IDS}.items()
        if (found := [n for n in names if n in table and (table[n] != "").any()])
    }
    rows = rows.with_columns(id=given.get("id", name))
    rows = rows.with_columns(study=given.get("study", pl.col("id")))
    rows = rows.with_columns(patient=given.get("patient", pl.col("study")))
    rows = cells.distinct_rows(rows, "id", path).sort("study", pl.col("view") != "frontal", "id")
    if len(reported := rows.filter(pl.col("report") != "")):
        cells.distinct_rows(reported.select("study", "report"), "study", path)
    stem = path.name.partition(".")[0] if layout.folders[0] == path.parent else path.parent.name
    return DataSet(
        name=own_name(stem),
        title=path.name,
        layout="your own table",
        schema=schema,
        split_kind="its own split" if "split" in table else "",
        own=True,
        identifiers=tuple(unit for unit in IDS if unit in given),
        table=index_table(locate_paths(rows, path.parent, disk)),
        notes=(f"Not read as labels: the columns {', '.join(ignored)}.",) if ignored else (),
    )


def own_name(stem: str) -> str:
    """A name for settings and metrics. Never that of a known set, which has published rows."""
    name = re.sub("[^a-z0-9]+", "_", stem.lower()).strip("_") or "table"
    return f"own_{name}" if name in (*NAMES, "phantom", "all") else name


def locate_paths(rows: pl.DataFrame, folder: Path, disk: Disk) -> pl.DataFrame:
    """Adds `path`. An `image` is absolute, or relative to the folder or its images/; failing that,
    it is the one file below whose path ends the same way, extension aside."""

    def exact(image: str) -> str:
        places = (f"{folder}/{image}", f"{folder}/images/{image}")
        found = filter(os.path.isfile, (image,) if image.startswith("/") else places)
        return os.path.normpath(next(found, "")).removesuffix(".") if image else ""

    rows = rows.with_columns(path=cells.mapped(rows["image"], exact))
    lost = rows.filter((pl.col("path") == "") & (pl.col("image") != ""))
    lost = lost.select(listed="image", parts=pl.col("image").str.count_matches("/") + 1).unique()
    for (parts,), group in lost.group_by("parts"):
        keyed = group.with_columns(image=image_key(pl.col("listed"), parts))
        found = disk.locate(keyed, image_key(pl.col("path"), parts))
        path = pl.col("image").replace_strict(
            found["listed"], found["path"], default=pl.col("path")
        )
        rows = rows.with_columns(path=path)
    return rows


def _labels(table: pl.DataFrame, others: list[str], path: Path) -> tuple[pl.Series, str, list[str]]:
    """The packed labels, their schema, and the columns that were passed over."""
    columns = [] if "labels" in table else [c for c in others if _holds_flags(table[c])]
    ignored = [name for name in others if name not in columns]
    if "labels" in table:
        labels = cells.mapped(table["labels"], _listed)
        names = {finding.name for cell in labels.unique() for finding in unpack(cell)}
        if names and all(re.match(cells.FLAG, name) for name in names):
            raise InputError(
                f"{path} has only flags such as 1 and 0 in the column 'labels', which must hold "
                "names. Give each label a column of its own, named after it."
            )
    elif any(cells.plain(column) not in cells.NORMAL for column in columns):
        labels = cells.flagged_labels(table, columns, path)
        names = {cells.plain(column) for column in columns} - {*cells.NORMAL}
    else:
        return pl.repeat(None, len(table), dtype=pl.String, eager=True), "", others
    least = {name.lower() for name in (*COMPETITION_FINDINGS, "Pneumothorax")}
    chexpert = least <= names <= {name.lower() for name in FINDINGS}
    return labels, "chexpert" if chexpert else f"own-{digest(sorted(names))[:8]}", ignored


def _holds_flags(column: pl.Series) -> bool:
    """A column that is mostly flags is a label, so that a slip in it is refused, not ignored."""
    filled = column.filter(column != "")
    odd = filled.filter(~filled.str.contains(cells.FLAG))
    return column.name not in NOT_LABELS and 2 * len(odd) < max(len(filled), 1)


def _listed(cell: str) -> str:
    """ "a|b", "a; b", "a, b" or "['a', 'b']". An empty cell is a normal image."""
    quoted = (
        re.findall(r"""'([^']*)'|"([^"]*)\"""", cell) if cell.startswith(("[", "(", "{")) else []
    )
    separator = "[|;]" if re.search("[|;]", cell) else ","
    names = [single or double for single, double in quoted] or re.split(separator, cell.strip("[]"))
    return cells.listed_labels(name for name in names if cells.plain(name) not in EMPTY) or ""
