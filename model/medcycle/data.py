"""MedCycle's training streams."""

import numpy as np

from medcycle.model.data.inputs import Inputs
from medcycle.model.data.observations import as_findings, chances
from medcycle.model.data.streams import DataColumn, Stream
from medcycle.model.medcycle.network import MedCycle


def prepare(inputs: Inputs, network: MedCycle) -> dict[str, Stream]:
    loss, sampling = network.config.loss, network.config.sampling
    label_sets: dict[object, int] = {}
    # An image that was never labelled is like no other.
    kinds = (row if i.findings is None else i.findings for row, i in enumerate(inputs.images))
    numbers = [label_sets.setdefault(kind, len(label_sets)) for kind in kinds]
    images: dict[str, DataColumn] = {
        "images": inputs.image_column(),
        "pseudo_reports": inputs.pseudo_reports(),
        "label_sets": np.array(numbers),
    }
    reports: dict[str, DataColumn] = {"reports": inputs.tokens([r.text for r in inputs.reports])}
    if loss.expand:
        findings = zip(inputs.reports, map(as_findings, inputs.report_observations), strict=True)
        reports["summaries"] = inputs.said([(report.study, found) for report, found in findings])
    if loss.label:
        images["image_labels"] = inputs.image_labels[:, 1:]
        reports["report_labels"] = inputs.report_observations[:, 1:].astype(np.float32)
    of_images = chances(inputs.image_labels, sampling.images) if sampling.images else None
    of_reports = chances(inputs.report_observations, sampling.reports) if sampling.reports else None
    return {"images": Stream(images, of_images), "reports": Stream(reports, of_reports)}
