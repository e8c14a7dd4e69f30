"""Reads NIH ChestX-ray14 (Wang et al., 2017)."""

import polars as pl

from medcycle.errors import InputError
from medcycle.model.data.readers import cells
from medcycle.model.data.readers.data_set import DataSet, index_table
from medcycle.model.data.readers.disk import Disk, image_key
from medcycle.model.data.readers.layouts import Layout
from medcycle.tabular import read_table, read_text

LABELS = (
    "atelectasis",
    "cardiomegaly",
    "consolidation",
    "edema",
    "effusion",
    "emphysema",
    "fibrosis",
    "hernia",
    "infiltration",
    "mass",
    "nodule",
    "pleural thickening",
    "pneumonia",
    "pneumothorax",
    "no finding",
)


def read(layout: Layout, disk: Disk) -> DataSet:
    """Reads NIH's images and labels. Those in test_list.txt are test, and all others training."""
    path = layout.required("table", "v2020")
    table = read_table(path, ["Image Index", "Finding Labels", "Patient ID"])

    def labels(cell: str) -> str | None:
        names = [cells.plain(name) for name in cell.split("|") if name.strip()]
        if unknown := [name for name in names if name not in LABELS]:
            raise InputError(
                f"{path} has the label '{unknown[0][:60]}', which is not one of NIH's."
            )
        return cells.listed_labels(names)

    table = table.with_columns(cells.ids(table["Image Index"], path))
    rows = table.select(
        image=image_key(pl.col("Image Index")),
        patient=cells.whole_numbers(table["Patient ID"], path),
        labels=cells.mapped(table["Finding Labels"], labels),
    )
    rows = cells.distinct_rows(rows, "image", path).sort("image")
    test_list = layout.one("test list")
    names = pl.Series("path", read_text(test_list).split() if test_list else [], pl.String)
    test_images = pl.select(image_key(pl.lit(names))).to_series()
    tested = pl.col("image").is_in(test_images.implode())
    return DataSet(
        name="nih",
        title="NIH ChestX-ray14",
        layout=f"NIH ChestX-ray14, labels from {path.name}",
        schema="nih",
        table=index_table(
            disk.locate(rows, image_key(pl.col("path"))),
            study=pl.col("image"),
            view=pl.lit("frontal"),
            split=pl.when(tested).then(pl.lit("test")).otherwise(pl.lit("train")),
        ),
    )
