"""MedCycle's training streams."""

import numpy as np

from medcycle.model.data.inputs import Inputs
from medcycle.model.data.records import Finding
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import FINDINGS, OBSERVATIONS, POSITIVE
from medcycle.model.medcycle.network import Network
from medcycle.model.streams import Column, Stream


def prepare(inputs: Inputs, network: Network) -> dict[str, Stream]:
    label_sets: dict[object, int] = {}
    numbers = [label_sets.setdefault(image.findings, len(label_sets)) for image in inputs.images]
    images = {
        "images": inputs.image_column(),
        "pseudo_reports": inputs.pseudo_reports(),
        "label_sets": np.array(numbers),
    }
    reports: dict[str, Column] = {"reports": inputs.tokens([r.text for r in inputs.reports])}
    if network.config.loss.expand:
        reports["summaries"] = _summaries(inputs)
    return {"images": Stream(images), "reports": Stream(reports)}


def _summaries(inputs: Inputs) -> Column:
    """For each training report, the pseudo-report of what the built-in labeller finds in it."""
    labels = load_labeller().label([report.text for report in inputs.reports])
    labelled = []
    for report, row in zip(inputs.reports, labels, strict=True):
        found = [name for name, value in zip(OBSERVATIONS, row, strict=True) if value == POSITIVE]
        labelled.append((report.study, [Finding(n.lower()) for n in found if n in FINDINGS]))
    return inputs.said(labelled)
