"""Makes one table of an export's reports, DICOM files and labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from medcycle.errors import InputError, unknown_name
from medcycle.model.data.corpus.review import review
from medcycle.model.data.images.views import frontal_scores, seen_view
from medcycle.model.data.importing import ImportLog
from medcycle.model.data.importing.headers import read_headers
from medcycle.model.data.importing.joining import as_studies, joined, with_patients, with_splits
from medcycle.model.data.importing.labels import (
    WHOLLY_LABELLED,
    as_flags,
    model_labels,
    read_labels,
)
from medcycle.model.data.importing.reports import read_reports
from medcycle.model.data.importing.tables import KEYS
from medcycle.model.data.readers.data_set import REPORTED, SPLITS
from medcycle.model.labels import load_labeller
from medcycle.tabular import column_key


@dataclass(frozen=True, kw_only=True)
class Export:
    """Where a hospital's export lies, and the user's choices on how to read it."""

    reports: Path
    images: Path
    labels: Path | None
    columns: Mapping[str, str]  # by role, those that the user named
    listed_labels: Sequence[str]
    labeller: str
    section: str
    drop: Sequence[str]
    shares: Sequence[float]  # of the patients, for each of SPLITS


def own_table(export: Export, out: Path) -> tuple[pl.DataFrame, ImportLog]:
    """Returns a table with a row for each image of an export, and a log of what was left out.

    The table is to be saved as `out`. The export's tables are read before its images, so that a
    fault in one costs no wait.
    """
    log = ImportLog()
    names: list[str] = []  # of the labels, if a table gives them
    if export.labels:
        labels, names = read_labels(export.labels, export.columns, export.listed_labels, log)
    else:
        labeller = load_labeller(export.labeller)
    reports, amended = read_reports(
        export.reports, export.columns, export.section, export.drop, log
    )
    for name in export.columns.values():
        if column_key(name) not in log.headers:
            raise unknown_name("column", name, log.headers - {""})
    rows = as_studies(read_headers(export.images, log), log)
    reports = joined(rows, reports.rename({"patient": "listed"}), "report", "reports", log)
    if export.labels:
        rows = rows.join(joined(rows, labels, "labels", "labels", log), on="study", how="left")
    rows = rows.join(reports, on="study", how="left")
    for key in KEYS:  # with their images, since the labels may be older than the addendum
        rows = rows.filter(REPORTED | ~pl.col(key).is_in(amended[key].implode()).fill_null(False))
    rows = with_splits(with_patients(rows, "patient" in export.columns, log), export.shares)
    useful = REPORTED
    if names:  # labels alone serve the image half, but a case to evaluate needs its report
        useful |= WHOLLY_LABELLED & (pl.col("split") == "train")
    rows = log.without(rows, ~useful, "shown", "studies without a report")
    if not rows.select(REPORTED.any()).item():
        raise InputError(f"No study is left with both an image and a report.{log.so_far}")
    rows = _with_seen_views(rows, log)

    if names:
        flags = as_flags(names)
        if unlabelled := rows.filter(~WHOLLY_LABELLED)["study"].n_unique():
            log.taken.append(
                f"{unlabelled:,} studies lack some or all labels, so only their reports train"
            )
    else:
        made = model_labels(rows["described"], labeller)
        rows = rows.join(made, on="described")
        flags = [pl.col(name) for name in made.drop("described").columns]
        log.taken.append(f"Labels: model-labelled from each report, by {labeller.signature}")
    # Relative where it can be, so that the table may move with its images.
    image = pl.col("path").str.strip_prefix(f"{out.parent}/").alias("image")
    table = rows.select(image, "report", "patient", "study", "view", "split", *flags).sort("image")
    _sum_up(table, export.section, out, log)
    return table, log


def _with_seen_views(rows: pl.DataFrame, log: ImportLog) -> pl.DataFrame:
    """Takes the view from the pixels, for each image whose header says frontal or says nothing."""
    claimed = rows.filter(pl.col("view").is_in(["frontal", ""]))
    scores = pl.Series(frontal_scores(claimed["path"].to_list()), dtype=pl.Float64)
    seen = claimed.with_columns(score=scores).select(
        "path", seen=seen_view(pl.col("score"), "study")
    )
    rows = rows.join(seen, on="path", how="left")
    misnamed = rows.filter(view="frontal", seen="lateral")["path"]
    log.count(misnamed, "images that look lateral, though their headers say frontal")
    return rows.with_columns(view=pl.coalesce("seen", "view"))


def _sum_up(table: pl.DataFrame, section: str, out: Path, log: ImportLog) -> None:
    """Logs the finished table's counts, and warns of too few studies and of doubtful text."""
    studies = table.filter(REPORTED).unique("study", maintain_order=True)
    part = "findings and impression" if section == "both" else section
    log.taken.append(f"Reports: their {part}, such as {studies['report'][0][:200]!r}")
    views = table["view"].replace("", "unknown").value_counts().sort("view").iter_rows()
    log.taken.append(f"Images: {', '.join(f'{count:,} {view}' for view, count in views)}")
    sizes = {split: table.filter(split=split)["study"].n_unique() for split in SPLITS}
    log.taken.append(f"Studies: {', '.join(f'{n:,} {split}' for split, n in sizes.items())}")
    usable = table.filter(REPORTED, pl.col("view") != "lateral").unique("study")["split"]
    if few := [split for split in SPLITS if (usable == split).sum() < 2]:
        log.warnings.append(
            f"Too few studies to train on: {' and '.join(few)} must have at least 2 with a frontal "
            "image. Add patients, or give other shares, such as --split 50 25 25."
        )
    if unknown := (table["view"] == "").sum():
        log.warnings.append(
            f"{unknown:,} images have no view: they state none, and are damaged, blank or noise."
        )
    log.warnings += review(studies["report"], out.name)
