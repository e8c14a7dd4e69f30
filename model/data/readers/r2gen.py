"""Reads R2Gen's annotation.json (Chen et al., 2020), for MIMIC-CXR or any other data set."""

import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from medcycle.columns import PATIENT
from medcycle.errors import InputError
from medcycle.model.data.readers import cells
from medcycle.model.data.readers.data_set import SPLITS, DataSet, index_table
from medcycle.model.data.readers.disk import Disk
from medcycle.model.data.readers.layouts import Layout
from medcycle.model.data.readers.own import locate_paths, own_name, patients_in_paths
from medcycle.tabular import column_key, read_text

LAYOUT = "R2Gen's annotation.json"
SPLIT_KIND = "R2Gen's split"
MIMIC_PATH = r"p1[0-9]/p1[0-9]{7}/s[0-9]{8}/"
MIMIC_TEST_IMAGES = 3858
COLUMNS = ("id", "split", "report", "study", "patient", "image")


def read(layout: Layout, disk: Disk) -> DataSet:
    """Reads an annotation.json as MIMIC-CXR if it has those paths, and else as a user's set."""
    path = layout.required("annotation")
    rows = read_annotation(path)
    cells.distinct_rows(rows.drop("image"), "id", path)
    rows = locate_paths(rows.unique(maintain_order=True), path.parent, disk)
    rows = rows.sort("id", maintain_order=True)
    image = pl.col("image")
    if rows["image"].str.contains(MIMIC_PATH).all():
        study = image.str.extract("/(s[0-9]{8})/")
        patient = image.str.extract("/(p1[0-9]{7})/")
        return DataSet(
            name="mimic_cxr",
            title="MIMIC-CXR",
            table=index_table(rows, study=study, patient=patient),
            papers=(rows["split"] == "test").sum() == MIMIC_TEST_IMAGES,
            conventions="R2Gen's reports",
            layout=LAYOUT,
            split_kind=SPLIT_KIND,
        )
    notes: tuple[str, ...] = ()
    if (rows["patient"] == "").any():
        patients, notes = patients_in_paths(rows["image"])
        rows = rows if patients is None else rows.with_columns(patient=patients)
    given = tuple(column for column in ("patient", "study") if (rows[column] != "").all())
    study = pl.col("study" if "study" in given else "id")
    return DataSet(
        name=own_name(path.parent.name),
        title=path.parent.name,
        table=index_table(
            rows, study=study, patient=pl.col("patient") if "patient" in given else study
        ),
        own=True,
        identifiers=given,
        notes=notes,
        layout=LAYOUT,
        split_kind=SPLIT_KIND,
    )


def read_annotation(path: Path) -> pl.DataFrame:
    """Reads an annotation.json as a table of COLUMNS, with a row for each image of each entry.

    What an entry does not give is "".
    """
    try:
        annotation = json.loads(read_text(path))
        rows = [row for split in SPLITS for e in annotation[split] for row in _rows(e, split)]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is not R2Gen's annotation: it needs the lists train, val and test, whose "
            f"entries have id, report and image_path ({type(error).__name__}: {error})."
        ) from error
    if not rows:
        raise InputError(f"{path} has no entries.")
    return pl.DataFrame(rows, dict.fromkeys(COLUMNS, pl.String), orient="row")


def _rows(entry: dict[str, Any], split: str) -> list[tuple[str, ...]]:
    """Returns a row of COLUMNS for each image of one entry."""
    paths = entry.get("image_path") or [""]
    patients = (v for key, v in entry.items() if _names_patient(key) and v is not None)
    ids = [entry.get("study_id"), entry.get("subject_id", next(patients, None))]
    name, *units = (
        re.sub(r"\.0$", "", str(v)) if v is not None else "" for v in (entry["id"], *ids)
    )
    if not name:
        raise ValueError("an id is empty")
    text = entry.get("report") or ""
    images = [paths] if isinstance(paths, str) else paths
    # Published scores on MIMIC-CXR rest on these very words, list numbers included.
    report = " ".join(text.split()) if re.search(MIMIC_PATH, images[0]) else cells.report(text)
    return [(name, split, report, *units, image.strip()) for image in images]


@lru_cache
def _names_patient(key: str) -> bool:
    return column_key(key) in map(column_key, PATIENT)
