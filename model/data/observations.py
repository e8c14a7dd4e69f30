"""Labels of any schema as the 14 CheXpert observations."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from medcycle.model.data.phrases import Phrases
from medcycle.model.data.pseudo_reports import pseudo_report
from medcycle.model.data.records import Finding
from medcycle.model.labels import load_labeller
from medcycle.model.labels.mesh import mesh_labels
from medcycle.model.labels.schema import OBSERVATIONS, POSITIVE
from medcycle.model.scoring.clinical import Flags

CHEXPERT = "chexpert"
MAPPED = {CHEXPERT, "mesh", "phantom"}  # the schemas with a known map to the observations
Labelled = Sequence[Sequence[Finding]]


def observed(rows: Labelled, schema: str, phrases: Phrases | None = None) -> Flags:
    """[rows, 14]. A schema with no map is said in words, which the built-in labeller then reads."""
    if schema == CHEXPERT:
        return named(rows, [name.casefold() for name in OBSERVATIONS])
    if schema in MAPPED:
        terms = [";".join("/".join([f.name, *f.qualifiers]) for f in findings) for findings in rows]
        return mesh_labels(terms) == POSITIVE
    said = {findings: pseudo_report(findings, "", phrases) for findings in map(tuple, rows)}
    return load_labeller().label([said[tuple(findings)] for findings in rows]) == POSITIVE


def named(rows: Labelled, names: Sequence[str]) -> Flags:
    stated = ({finding.name.casefold() for finding in findings} for findings in rows)
    return np.array([[name in row for name in names] for row in stated], dtype=bool)


def as_findings(flags: Flags) -> tuple[Finding, ...]:
    """Of one row of 14. No Finding is the lack of any."""
    pairs = zip(OBSERVATIONS[1:], flags[1:], strict=True)
    return tuple(Finding(name.lower()) for name, stated in pairs if stated)


def chances(flags: Flags, power: float) -> NDArray[np.float64]:
    """Of drawing each row, if rare findings are to come more often.

    A row weighs 1 / (the count of its rarest finding) to that power. Having none is a finding too.
    """
    kinds = np.column_stack([~flags[:, 1:].any(axis=1), flags[:, 1:]])
    weights = (kinds / kinds.sum(axis=0).clip(min=1)).max(axis=1) ** power
    return weights / weights.sum()
