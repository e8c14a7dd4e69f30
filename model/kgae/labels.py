"""The labels of the one classifier that images and reports share (Section 3.3)."""

from collections.abc import Sequence
from itertools import groupby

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
    images, given = inputs.label_schema, set(inputs.report_schemas.values())
    if settings.reports == "data" and (
        "" in given or any(r.findings is None for r in inputs.reports)
    ):
        raise InputError(
            "labels.reports=data needs labels for every training report, and the data does not "
            "give them. Set labels.reports=labeller."
        )
    reports = given if settings.reports == "data" else {CHEXPERT}
    if {images, *reports} <= OBSERVED:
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
    if inputs.label_schema not in OBSERVED:
        names = _names(of_images, of_reports := _report_findings(inputs))
        images, reports = _named(of_images, names), _named(of_reports, names)
    else:
        images = _observations(of_images, inputs.label_schema)
        if settings.reports == "data":
            runs = groupby(inputs.reports, key=lambda report: report.source)
            reports = np.concatenate(
                [
                    _observations([r.findings or () for r in run], inputs.report_schemas[source])
                    for source, run in runs
                ]
            )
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
