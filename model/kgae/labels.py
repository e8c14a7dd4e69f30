"""The labels of the one classifier that images and reports share (Section 3.3)."""

from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from medcycle.errors import InputError
from medcycle.model.data.inputs import Inputs
from medcycle.model.data.observations import CHEXPERT, MAPPED, Labelled, named, observed
from medcycle.model.kgae.config import LabelSettings


def check_schemas(inputs: Inputs, settings: LabelSettings) -> None:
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
            f"KGAE's images and reports share one classifier, but the images are labelled in the "
            f"schema '{images}' and the reports in '{', '.join(sorted(reports))}'. MedCycle takes "
            f"any labels: set method=medcycle.{own}"
        )
    if (count := len(_names(_image_findings(inputs), _report_findings(inputs)))) > settings.classes:
        raise InputError(f"The schema '{images}' has {count} labels. Set labels.classes={count}.")


def shared_labels(
    inputs: Inputs, settings: LabelSettings
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """0 or 1, [images, labels.classes] and [reports, labels.classes]. Uncertain counts as 0."""
    of_images = _image_findings(inputs)
    if inputs.label_schema not in MAPPED:
        names = _names(of_images, of_reports := _report_findings(inputs))
        images, reports = named(of_images, names), named(of_reports, names)
    else:
        images = observed(of_images, inputs.label_schema)
        if settings.reports == "data":
            runs = groupby(inputs.reports, key=lambda report: report.source)
            reports = np.concatenate(
                [
                    observed([r.findings or () for r in run], inputs.report_schemas[source])
                    for source, run in runs
                ]
            )
        else:
            reports = inputs.report_observations.copy()
        for labels in (images, reports):
            # CheXpert's rule, since each source has one of its own: a device is no finding.
            labels[:, 0] = ~labels[:, 1:-1].any(axis=1)
    spare = ((0, 0), (0, settings.classes - images.shape[1]))
    return np.pad(images, spare).astype(np.float32), np.pad(reports, spare).astype(np.float32)


def positive_weights(labels: NDArray[np.float32], balance: float) -> NDArray[np.float32]:
    positives = labels.sum(axis=0)
    return ((len(labels) - positives).clip(min=1) / positives.clip(min=1)) ** balance


def _image_findings(inputs: Inputs) -> Labelled:
    return [image.findings for image in inputs.images]


def _report_findings(inputs: Inputs) -> Labelled:
    return [report.findings or () for report in inputs.reports]


def _names(*sources: Labelled) -> list[str]:
    return sorted({f.name.casefold() for rows in sources for findings in rows for f in findings})
