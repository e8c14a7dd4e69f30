"""CheXpert (Irvin et al., 2019): full, small, Stanford AIMI's batches, and CheXpert Plus."""

from pathlib import Path

import polars as pl

from medcycle.errors import InputError
from medcycle.model.data.data_set import DataSet, index_table
from medcycle.model.data.disk import Disk, image_key
from medcycle.model.data.readers import cells
from medcycle.model.data.readers.layouts import Layout
from medcycle.model.labels.schema import FINDINGS
from medcycle.tabular import read_table

# Users rename the root folder, and the batches have no train/ level, so match from the patient on.
KEY = image_key(pl.col("path"), 3)
VIEWS = {"frontal": "frontal", "lateral": "lateral"}


def read(layout: Layout, disk: Disk) -> DataSet:
    train = layout.one("table") or (None if "plus" in layout.files else layout.one("relabelled"))
    if train:
        valid = layout.one("valid")
        parts = [_labelled(train, "train"), *([_labelled(valid, "val")] if valid else [])]
        rows, form = pl.concat(parts), f"CheXpert, labels from {train.name}"
    elif train := layout.one("plus"):
        rows, form = _plus(train, layout.one("plus labels")), "CheXpert Plus"
    else:
        raise InputError(f"{layout.folders[0]} has no train.csv with CheXpert's columns.")
    rows = disk.locate(cells.distinct_rows(rows, "image", train).sort("image"), KEY)
    image = pl.col("image")
    return DataSet(
        name="chexpert",
        title="CheXpert",
        layout=form,
        schema="chexpert" if "labels" in rows else "",
        split_kind="official split",
        sparse_reports=True,
        table=index_table(
            rows,
            id=image,
            patient=image.str.extract("^([^/]+)"),
            study=image.str.extract("^(.+)/"),
        ),
    )


def _images(paths: pl.Series, source: Path) -> pl.Series:
    keys = paths.to_frame("path").select(KEY).to_series().alias(paths.name)
    pattern, expected = r"^(patient\d+/study\d+/.+)$", "patientN/studyN/viewN_frontal.jpg"
    return cells.extracted(keys, pattern, f"a path that ends like {expected}", source)


def _labelled(path: Path, split: str) -> pl.DataFrame:
    table = read_table(path, ["Path", "Frontal/Lateral", *FINDINGS])
    if table.is_empty():
        raise InputError(f"{path} has no rows.")
    return pl.DataFrame(
        {
            "image": _images(table["Path"], path),
            "view": cells.chosen(table["Frontal/Lateral"], VIEWS, path),
            "labels": cells.flagged_labels(table, FINDINGS, path),
        }
    ).with_columns(split=pl.lit(split))


def _plus(path: Path, labels: Path | None) -> pl.DataFrame:
    table = read_table(path, ["path_to_image", "frontal_lateral", "section_findings", "split"])
    rows = table.select(
        image=_images(table["path_to_image"], path),
        view=cells.chosen(table["frontal_lateral"], VIEWS, path),
        split=cells.chosen(table["split"], cells.SPLIT_NAMES, path),
        report=cells.one_line("section_findings"),
    )
    if labels is None:
        return rows
    try:
        lines = pl.read_ndjson(labels, infer_schema_length=None).select("path_to_image", *FINDINGS)
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{labels} must hold a JSON object a line, with path_to_image and the 14 labels."
        ) from error
    lines = lines.select(pl.all().cast(pl.String).fill_null(""))
    known = lines.select(
        image=_images(lines["path_to_image"], labels),
        labels=cells.flagged_labels(lines, FINDINGS, labels),
    )
    return rows.join(cells.distinct_rows(known, "image", labels), on="image", how="left")
