"""The labels of the one classifier that images and reports share, in KGAE and MedRAT."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from medcycle.errors import InputError
from medcycle.model.config.labels import SharedLabelSettings
from medcycle.model.data.inputs import Inputs
from medcycle.model.data.observations import CHEXPERT, MAPPED, Labels, named
from medcycle.model.data.records import ImageRecord, ReportRecord


def check_schemas(inputs: Inputs, settings: SharedLabelSettings) -> None:
    images, given = inputs.label_schema, set(inputs.report_schemas.values())
    if settings.reports == "data" and (
        "" in given or any(r.findings is None for r in inputs.reports)
    ):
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
    if (count := len(_names(inputs))) > settings.classes:
        raise InputError(f"The schema '{images}' has {count} labels. Set labels.classes={count}.")


def shared_labels(inputs: Inputs, settings: SharedLabelSettings) -> tuple[Labels, Labels]:
    """[images, labels.classes] and [reports, labels.classes]. Uncertain counts as 0."""
    if inputs.label_schema not in MAPPED:
        names = _names(inputs)
        images, reports = _named(inputs.images, names), _named(inputs.reports, names)
    else:
        given = inputs.report_labels if settings.reports == "data" else inputs.report_observations
        images, reports = inputs.image_labels.copy(), given.astype(np.float32)
        for labels in (images, reports):
            # CheXpert's rule, since each source has one of its own: a device is no finding.
            findings = labels[:, 1:-1]
            labels[:, 0] = np.where((findings == 1).any(axis=1), 0, 1 - findings.max(axis=1))
    spare = ((0, 0), (0, settings.classes - images.shape[1]))
    return np.pad(images, spare), np.pad(reports, spare)


def positive_weights(labels: Labels, balance: float) -> NDArray[np.float32]:
    positives, negatives = ((labels == y).sum(axis=0, dtype=np.float32) for y in (1, 0))
    return (negatives.clip(min=1) / positives.clip(min=1)) ** balance


def _named(records: Iterable[ImageRecord | ReportRecord], names: list[str]) -> Labels:
    rows = [record.findings for record in records]
    labels = named([findings or () for findings in rows], names).astype(np.float32)
    labels[[findings is None for findings in rows]] = np.nan
    return labels


def _names(inputs: Inputs) -> list[str]:
    reported = {finding.name for report in inputs.reports for finding in report.findings or ()}
    return sorted({name.casefold() for name in inputs.label_names | reported})
