"""Reads CheXpert (Irvin et al., 2019).

It knows the full and the small download, Stanford AIMI's batches, CheXlocalize's validation and
test sets, and CheXpert Plus.
"""

from pathlib import Path

import polars as pl

from medcycle.errors import InputError
from medcycle.model.data.readers import cells
from medcycle.model.data.readers.data_set import DataSet, index_table
from medcycle.model.data.readers.disk import Disk, image_key
from medcycle.model.data.readers.layouts import Layout
from medcycle.model.labels.schema import FINDINGS
from medcycle.tabular import read_table

# Users rename the root folder, and the batches have no train/ level, so match from the patient on.
KEY = image_key(pl.col("path"), 3)
# By the name of CheXpert Plus's file of labels, the section from which they were read.
LABELLED_TEXT = {
    "impression_fixed.json": "section_impression",
    "findings_fixed.json": "section_findings",
}


def read(layout: Layout, disk: Disk) -> DataSet:
    """Reads CheXpert's images and labels and, from CheXpert Plus, the reports' findings."""
    train = layout.one("table") or (None if "plus" in layout.files else layout.one("relabelled"))
    if not train and (plus := layout.one("plus")):
        labels = layout.one("plus labels", "impression", "report")
        used = [plus, labels] if labels else [plus]
        rows = _plus(plus, labels)
        form = "CheXpert Plus" + (f", labels from {labels.name}" if labels else "")
    else:
        valid = layout.one("valid", "valid.csv")
        test = layout.one("test", "test_labels")
        tables = {s: p for s, p in {"train": train, "val": valid, "test": test}.items() if p}
        # CheXlocalize has no training table, but valid.csv comes with one.
        if not (train or test or (valid and not valid.name.lower().startswith("valid"))):
            raise InputError(f"{layout.folders[0]} has no train.csv with CheXpert's columns.")
        used = list(tables.values())
        rows = pl.concat(_labelled(path, split) for split, path in tables.items())
        form = f"CheXpert, labels from {used[0].name}"
    rows = cells.distinct_rows(rows, "image", " with ".join(map(str, used)))
    rows = disk.locate(rows.sort("image"), KEY)
    unused = {p.name for paths in layout.files.values() for p in paths} - {p.name for p in used}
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
        notes=(f"Not read: {', '.join(sorted(unused))}.",) if unused else (),
    )


def _images(paths: pl.Series, source: Path) -> pl.Series:
    """Cuts a column of paths down to patient/study/view. Raises InputError for any other path."""
    keys = paths.to_frame("path").select(KEY).to_series().alias(paths.name)
    expected = "a path that ends like patientN/studyN/viewN_frontal.jpg"
    return cells.extracted(keys, r"^(patient\d+/study\d+/.+)$", expected, source)


def _labelled(path: Path, split: str) -> pl.DataFrame:
    """Reads one of CheXpert's tables of labels as rows of image, view, labels and this split."""
    table = read_table(path, ["Path", *FINDINGS], ["Frontal/Lateral"])
    if table.is_empty():
        raise InputError(f"{path} has no rows.")
    images = _images(table["Path"], path)
    if "Frontal/Lateral" in table:
        views = cells.chosen(table["Frontal/Lateral"], cells.FRONTAL_OR_LATERAL, path)
    else:
        views = images.str.extract("_(frontal|lateral)$").fill_null("")
    labels = cells.flagged_labels(table, FINDINGS, path)
    return pl.select(image=images, view=views, labels=labels, split=pl.lit(split))


def _plus(path: Path, labels: Path | None) -> pl.DataFrame:
    """Reads CheXpert Plus's table of reports, joined with its file of labels if there is one."""
    columns = ["path_to_image", "frontal_lateral", "section_findings", "split"]
    labelled = LABELLED_TEXT.get(labels.name.lower(), "") if labels else ""
    table = read_table(path, columns, [labelled] if labelled and labelled not in columns else [])
    rows = table.select(
        image=_images(table["path_to_image"], path),
        view=cells.chosen(table["frontal_lateral"], cells.FRONTAL_OR_LATERAL, path),
        split=cells.chosen(table["split"], cells.SPLIT_NAMES, path),
        report=cells.reports(table["section_findings"]),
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
    known = cells.distinct_rows(known, "image", labels)
    rows = rows.join(known, on="image", how="left", maintain_order="left")
    if labelled not in table:
        return rows
    # The labeller wrote No Finding where it had no text to read.
    unread = (table[labelled] == "") & rows["labels"].eq_missing("")
    return rows.with_columns(labels=rows["labels"].set(unread, None))
