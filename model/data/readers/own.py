"""Reads a user's own table: `image` with labels in any schema, or `report`, or both."""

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
from medcycle.model.files import digest
from medcycle.tabular import header_names, read_table

IDS = {"patient": PATIENT, "study": STUDY}
KNOWN = ("image", "report", "labels", "foreign_report", "id", "split", "view", "labelled_by")
# Each is looked for in a path's last three parts, since a folder above may be named anything.
PATIENT_IN_PATH = (
    r"(?:^|/)((?:patient|subject|sub|pat|pid)[ _-]?[0-9]+)(?:[/_.-]|$)",  # as in CheXpert or BIDS
    r"(?:^|/)(p1[0-9]{7})/",  # MIMIC-CXR
)
PATIENT_IN_NIH_NAME = r"(?:^|/)(000[0-9]{5})_[0-9]{3}(?:\.|$)"
UNKNOWN_PATIENTS = (
    "Patients are not known, so leaks by patient were not checked, and intervals may be too "
    "narrow. Give each row a 'patient'."
)


def read(layout: Layout, disk: Disk, views: str) -> DataSet:
    """Reads a user's table of images, labels and reports. `views` is the setting `data.views`."""
    path = layout.required("table")
    main = "image" if "image" in header_names(path) else "report"
    optional = [name for name in (*KNOWN, *IDS["patient"], *IDS["study"]) if name != main]
    table = read_table(path, [main], optional, rest=True)
    if table.is_empty():
        raise InputError(f"{path} has no rows.")
    others = [name for name in table.columns[1:] if name not in optional]
    labels, schema, notes = own_labels(table, others, path)
    rows = _parsed_cells(table, path).with_columns(labels=labels)
    # A row without an id is known by its content, so that the rows' order changes nothing.
    by_report = pl.format(
        "report-{}-{}",
        cells.mapped(rows["report"], digest),
        pl.col("report").cum_count().over("report"),
    )
    name = pl.when(pl.col("image") != "").then("image").otherwise(by_report)
    given = {}
    for unit, names in {"id": ("id",), **IDS}.items():
        column = id_column(table, names)
        if column is not None:
            given[unit] = cells.ids(column, path)
    if "patient" not in given:
        patients, patient_notes = patients_in_paths(rows["image"])
        notes += patient_notes
        if patients is not None:
            given["patient"] = patients
    rows = rows.with_columns(id=given.get("id", name))
    rows = rows.with_columns(study=given.get("study", pl.col("id")))
    rows = rows.with_columns(patient=given.get("patient", pl.col("study")))
    rows = cells.distinct_rows(rows, "id", path).sort("study", cells.FRONTAL_FIRST, "id")
    reported = rows.filter(pl.col("report") != "")
    if len(reported):  # a study has one report
        cells.distinct_rows(reported.select("study", "report"), "study", path)
    has_views = rows["view"].is_in(["frontal", "lateral"]).any()
    frontal_only = has_views and views == "frontal"
    if frontal_only:  # a study is one case, which has the id of its first row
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
        conventions=f"views={views}" if has_views else "",
        labelled_by=" and ".join(sorted(labellers)),
        identifiers=tuple(unit for unit in IDS if unit in given),
        table=index_table(locate_paths(rows, path.parent, disk)),
        notes=notes,
    )


def _parsed_cells(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Returns the columns image, report, foreign, view and split, with "" for an absent one."""
    rows = table.with_columns(**{name: pl.lit("") for name in KNOWN if name not in table})
    return rows.select(
        image=pl.col("image").str.replace_all("\\", "/", literal=True),
        report=cells.reports(rows["report"]),
        foreign=cells.one_line("foreign_report"),
        view=cells.free_text_views(rows["view"]),
        split=cells.chosen(rows["split"], cells.SPLIT_NAMES, path) if "split" in table else "split",
    )


def patients_in_paths(images: pl.Series) -> tuple[pl.Series | None, tuple[str, ...]]:
    """Returns the patient that each image's path names, and a note for the user.

    If any path names none, it returns None in place of the patients.
    """
    end = images.str.to_lowercase().str.replace_all("\\", "/", literal=True)
    end = end.str.split("/").list.tail(3).list.join("/")
    found = [end.str.extract(pattern) for pattern in PATIENT_IN_PATH]
    # Without the prefix, NIH's 00000007 would be patient 7 of another table.
    found.append("nih" + end.str.extract(PATIENT_IN_NIH_NAME))
    patients = pl.select(pl.coalesce(found)).to_series()
    if patients.has_nulls():
        return None, (UNKNOWN_PATIENTS,)
    return patients, (f"Patients were taken from the images' paths, such as {patients.min()!s}.",)


def own_name(stem: str) -> str:
    """Turns a file's or folder's name into a data set's name, for settings and metrics.

    It is never the name of a known data set, whose scores stand beside published ones.
    """
    name = re.sub("[^a-z0-9]+", "_", stem.lower()).strip("_") or "table"
    return f"own_{name}" if name in (*NAMES, "phantom", "all") else name


def locate_paths(rows: pl.DataFrame, folder: Path, disk: Disk) -> pl.DataFrame:
    """Adds the `path` of each row's `image`, or "" if no such file is found.

    An `image` is absolute, or relative to the folder or its images/. Failing that, it is the one
    file below the folder whose path ends the same way, whatever its extension.
    """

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
