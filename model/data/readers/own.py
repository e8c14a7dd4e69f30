"""A user's own table: `image` with labels in any schema, or `report`, or both."""

import os
import re
from pathlib import Path

import polars as pl

from medcycle.columns import PATIENT, STUDY, id_column
from medcycle.errors import InputError
from medcycle.model.data.readers import cells
from medcycle.model.data.readers.data_set import DataSet, index_table
from medcycle.model.data.readers.disk import Disk, image_key
from medcycle.model.data.readers.layouts import NAMES, Layout
from medcycle.model.data.readers.own_labels import own_labels
from medcycle.model.data.readers.patients import patients_in_paths
from medcycle.model.data.readers.views import view_of
from medcycle.model.files import digest
from medcycle.tabular import header_names, read_table

IDS = {"patient": PATIENT, "study": STUDY}
KNOWN = ("image", "report", "labels", "foreign_report", "id", "split", "view", "labelled_by")


def read(layout: Layout, disk: Disk, views: str) -> DataSet:
    path = layout.one("table")
    assert path is not None
    main = "image" if "image" in header_names(path) else "report"
    optional = [name for name in (*KNOWN, *IDS["patient"], *IDS["study"]) if name != main]
    table = read_table(path, [main], optional, rest=True)
    if table.is_empty():
        raise InputError(f"{path} has no rows.")
    others = [name for name in table.columns[1:] if name not in optional]
    labels, schema, notes = own_labels(table, others, path)
    rows = table.select(
        labels=labels,
        image=pl.col("image").str.replace_all("\\", "/", literal=True)
        if main == "image"
        else pl.lit(""),
        report=cells.reports(table["report"]) if "report" in table else pl.lit(""),
        foreign=cells.one_line("foreign_report") if "foreign_report" in table else pl.lit(""),
        view=cells.mapped(table["view"], view_of) if "view" in table else pl.lit(""),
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
        unit: cells.ids(found, path)
        for unit, names in {"id": ("id",), **IDS}.items()
        if (found := id_column(table, names)) is not None
    }
    if "patient" not in given:
        patients, said = patients_in_paths(rows["image"])
        notes += said
        if patients is not None:
            given["patient"] = patients
    rows = rows.with_columns(id=given.get("id", name))
    rows = rows.with_columns(study=given.get("study", pl.col("id")))
    rows = rows.with_columns(patient=given.get("patient", pl.col("study")))
    rows = cells.distinct_rows(rows, "id", path).sort("study", cells.FRONTAL_FIRST, "id")
    if len(reported := rows.filter(pl.col("report") != "")):
        cells.distinct_rows(reported.select("study", "report"), "study", path)
    viewed = rows["view"].is_in(["frontal", "lateral"]).any()
    if frontal_only := viewed and views == "frontal":  # a study is one case, named by its first
        rows = rows.with_columns(pl.col("id").first().over("study", "split"))
    labellers = {*table["labelled_by"]} - {""} if "labelled_by" in table and schema else ()
    stem = path.name.partition(".")[0] if layout.folders[0] == path.parent else path.parent.name
    return DataSet(
        name=own_name(stem),
        title=path.name,
        layout="your own table",
        schema=schema,
        split_kind="its own split" if "split" in table else "",
        own=True,
        frontal_only=frontal_only,
        conventions=f"views={views}" if viewed else "",
        labelled_by=" and ".join(sorted(labellers)),
        identifiers=tuple(unit for unit in IDS if unit in given),
        table=index_table(locate_paths(rows, path.parent, disk)),
        notes=notes,
    )


def own_name(stem: str) -> str:
    """A name for settings and metrics. Never that of a known set, which has published rows."""
    name = re.sub("[^a-z0-9]+", "_", stem.lower()).strip("_") or "table"
    return f"own_{name}" if name in (*NAMES, "phantom", "all") else name


def locate_paths(rows: pl.DataFrame, folder: Path, disk: Disk) -> pl.DataFrame:
    """Adds `path`. An `image` is absolute, or relative to the folder or its images/; failing that,
    it is the one file below whose path ends the same way, extension aside."""

    def places(image: str) -> list[str]:
        return [image] if image[:1] == "/" else [f"{folder}/{image}", f"{folder}/images/{image}"]

    def exact(image: str) -> str:
        found = filter(os.path.isfile, places(image))
        return os.path.normpath(next(found, "")).removesuffix(".") if image else ""

    rows = rows.with_columns(path=cells.mapped(rows["image"], exact))
    lost = rows.filter((pl.col("path") == "") & (pl.col("image") != ""))
    disk.read += [place for image in lost["image"] for place in places(image)]
    lost = lost.select(listed="image", parts=pl.col("image").str.count_matches("/") + 1).unique()
    for (parts,), group in lost.group_by("parts"):
        keyed = group.with_columns(image=image_key(pl.col("listed"), parts))
        found = disk.locate(keyed, image_key(pl.col("path"), parts))
        path = pl.col("image").replace_strict(
            found["listed"], found["path"], default=pl.col("path")
        )
        rows = rows.with_columns(path=path)
    return rows
