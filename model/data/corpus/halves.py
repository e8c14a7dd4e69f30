"""Cuts a paired data set into strictly unpaired halves."""

import polars as pl

from medcycle.model.data.readers.data_set import (
    LABELLED,
    REPORTED,
    TRAINING,
    DataSet,
    first_of,
    left_out,
    shuffled,
)


def halves(paired: DataSet) -> tuple[pl.DataFrame, pl.DataFrame, tuple[str, ...]]:
    """The rows of the image half and of the report half, and notes.

    Each training patient gives either images and their labels, or reports, never both. The halves
    follow a hash of the patients' ids, so they are the same for every seed and row order.
    """
    training = shuffled(paired.table.filter(TRAINING), "patient", "halves")
    image, report = paired.imaged & LABELLED, REPORTED
    if paired.synthetic:  # drawn in halves: a pictured study's report is for pairs alone
        report &= ~image
    gives_images, gives_reports = (gives.any().over("patient") for gives in (image, report))
    either = training.filter(gives_images & gives_reports)["patient"].unique(maintain_order=True)
    image_half = gives_images & ~pl.col("patient").is_in(either[len(either) // 2 :].implode())
    useless = training.filter(~(image | report).any().over("study"))["study"].n_unique()
    kind = "frontal image" if paired.frontal_only else "image"
    return (
        training.filter(image_half & image),
        first_of(training.filter(~image_half & report), "study"),
        left_out({f"training studies with neither a labelled {kind} nor findings": useless}),
    )
