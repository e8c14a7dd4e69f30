"""The labels of the one classifier that images and reports share (Section 3.3)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from medcycle.errors import InputError
from medcycle.model.data.inputs import Inputs
from medcycle.model.data.records import Finding
from medcycle.model.kgae.config import LabelSettings
from medcycle.model.labels import load_labeller
from medcycle.model.labels.mesh import mesh_labels
from medcycle.model.labels.schema import OBSERVATIONS, POSITIVE

CHEXPERT = "chexpert"
OBSERVED = {CHEXPERT, "mesh", "phantom"}  # the schemas that give the 14 observations
Labelled = Sequence[Sequence[Finding]]


def check_schemas(inputs: Inputs, settings: LabelSettings) -> None:
    images, reports = inputs.label_schema, CHEXPERT
    if settings.reports == "data":
        if not inputs.report_schema or any(report.findings is None for report in inputs.reports):
            raise InputError(
                "labels.reports=data needs labels for every training report, and this data set "
                "does not give them. Set labels.reports=labeller."
            )
        reports = inputs.report_schema
    if {images, reports} <= OBSERVED:
        return
    if images != reports:
        own = " Or set labels.reports=data." if inputs.report_schema == images else ""
        raise InputError(
            f"KGAE's images and reports share one classifier, but the images are labelled in the "
            f"schema '{images}' and the reports in '{reports}'. MedCycle takes any labels: set "
            f"method=medcycle.{own}"
        )
    if (count := len(_names(_image_findings(inputs), _report_findings(inputs)))) > settings.classes:
        raise InputError(f"The schema '{images}' has {count} labels. Set labels.classes={count}.")


def shared_labels(
    inputs: Inputs, settings: LabelSettings
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """0 or 1, [images, labels.classes] and [reports, labels.classes]. Uncertain counts as 0."""
    of_images = _image_findings(inputs)
    if inputs.label_schema not in OBSERVED:
        names = _names(of_images, of_reports := _report_findings(inputs))
        images, reports = _named(of_images, names), _named(of_reports, names)
    else:
        images = _observations(of_images, inputs.label_schema)
        if settings.reports == "data":
            reports = _observations(_report_findings(inputs), inputs.report_schema)
        else:
            reports = load_labeller().label([report.text for report in inputs.reports]) == POSITIVE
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


def _observations(rows: Labelled, schema: str) -> NDArray[np.bool_]:
    if schema == CHEXPERT:
        return _named(rows, [name.casefold() for name in OBSERVATIONS])
    terms = [";".join("/".join([f.name, *f.qualifiers]) for f in findings) for findings in rows]
    return mesh_labels(terms) == POSITIVE


def _names(*sources: Labelled) -> list[str]:
    return sorted({f.name.casefold() for rows in sources for findings in rows for f in findings})


def _named(rows: Labelled, names: Sequence[str]) -> NDArray[np.bool_]:
    stated = ({finding.name.casefold() for finding in findings} for findings in rows)
    return np.array([[name in row for name in names] for row in stated], dtype=bool)
