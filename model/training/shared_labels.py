"""The labels of the one classifier that images and reports share, in KGAE and MedRAT."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from medcycle.errors import InputError
from medcycle.model.config.settings import Settings, setting
from medcycle.model.data.arrays import Needs, Prepared
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.data.findings import Findings, finding_names
from medcycle.model.data.text.observations import CHEXPERT, MAPPED, Labels, name_flags
from medcycle.model.data.text.vocabulary import Vocabulary

FINDING_COLUMNS = slice(1, 14)  # of the classifier's outputs, if they are the 14 observations


class SharedLabelSettings(Settings):
    """Where the shared classifier's report labels come from, and how many labels it predicts."""

    reports: Literal["labeller", "data"] = setting(
        "labeller", "Where report labels come from: the built-in labeller, or the data set"
    )
    classes: int = setting(
        14, "Number of the classifier's outputs. Raise it if your data has more labels", least=14
    )


def check_schemas(selection: Selection, settings: SharedLabelSettings) -> None:
    """Raises InputError unless the images' and the reports' labels can share a classifier."""
    images = selection.images.schema
    given = {source.schema for source in selection.reports}
    unlabelled = any(source.table["labels"].has_nulls() for source in selection.reports)
    if settings.reports == "data" and ("" in given or unlabelled):
        raise InputError(
            "labels.reports=data needs labels for every training report, and the data does not "
            "give them. Set labels.reports=labeller."
        )
    reports = given if settings.reports == "data" else {CHEXPERT}
    if {images, *reports} <= MAPPED:
        return
    if reports != {images}:
        own = " Or set labels.reports=data." if given == {images} else ""
        raise InputError(
            f"This method's images and reports share one classifier, but the images are labelled "
            f"in the schema '{images}' and the reports in '{', '.join(sorted(reports))}'. MedCycle "
            f"takes any labels: set method=medcycle.{own}"
        )
    tables = [selection.images.table, *(source.table for source in selection.reports)]
    count = len({name.casefold() for table in tables for name in finding_names(table["labels"])})
    if count > settings.classes:
        raise InputError(f"The schema '{images}' has {count} labels. Set labels.classes={count}.")


def shared_label_needs(selection: Selection, settings: SharedLabelSettings) -> Needs:
    """Asks for the reports' tokens, and for the labels that `shared_labels` reads."""
    mapped = selection.images.schema in MAPPED
    return Needs(
        report_encoder=Vocabulary.encode,
        image_labels=mapped,
        report_labels=mapped and settings.reports == "labeller",
        given_report_labels=mapped and settings.reports == "data",
    )


def shared_labels(data: Prepared, settings: SharedLabelSettings) -> tuple[Labels, Labels]:
    """Returns [images, labels.classes] and [reports, labels.classes]. Uncertain counts as 0."""
    if data.images.schema in MAPPED:
        given = data.reports.given_labels if settings.reports == "data" else data.reports.labels
        images = data.images.labels.copy()
        reports = given.astype(np.float32)
        for labels in (images, reports):
            # CheXpert's rule, since each source has one of its own: a device is no finding.
            findings = labels[:, 1:-1]
            labels[:, 0] = np.where((findings == 1).any(axis=1), 0, 1 - findings.max(axis=1))
    else:
        reported = {finding.name for row in data.reports.findings for finding in row or ()}
        names = sorted({name.casefold() for name in data.images.finding_names | reported})
        images = _labels_by_name(data.images.findings, names)
        reports = _labels_by_name(data.reports.findings, names)
    spare = ((0, 0), (0, settings.classes - images.shape[1]))
    return np.pad(images, spare), np.pad(reports, spare)


def positive_weights(labels: Labels, balance: float) -> NDArray[np.float32]:
    """Returns each class's count of negatives over its count of positives, to this power."""
    positives, negatives = ((labels == y).sum(axis=0, dtype=np.float32) for y in (1, 0))
    return (negatives.clip(min=1) / positives.clip(min=1)) ** balance


def _labels_by_name(rows: Sequence[Findings], names: list[str]) -> Labels:
    """Returns [rows, names]: 1 where a row has that finding, and NaN if it was never labelled."""
    labels = name_flags([findings or () for findings in rows], names).astype(np.float32)
    labels[[findings is None for findings in rows]] = np.nan
    return labels
