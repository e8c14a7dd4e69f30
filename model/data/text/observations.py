"""Maps labels of any schema to the 14 CheXpert observations."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from medcycle.model.data.corpus.phrases import Phrasebook
from medcycle.model.data.findings import Finding
from medcycle.model.data.text.pseudo_reports import pseudo_report
from medcycle.model.labels import load_labeller
from medcycle.model.labels.mesh import mesh_labels
from medcycle.model.labels.schema import OBSERVATIONS, POSITIVE
from medcycle.model.scoring.clinical import Flags

CHEXPERT = "chexpert"
MAPPED = {CHEXPERT, "mesh", "phantom"}  # the schemas with a known map to the observations
EXHAUSTIVE = {*MAPPED, "padchest"}  # those that can record every observation
Labelled = Sequence[Sequence[Finding]]
Labels = NDArray[np.float32]  # 1, 0, or NaN for unknown


def known_labels(
    rows: Sequence[Sequence[Finding] | None],
    schema: str,
    phrases: Phrasebook | None = None,
    *,
    own: bool = False,
) -> Labels:
    """Returns the rows' findings as [rows, 14] observations: 1, 0, or NaN for unknown.

    Unknown are the rows that were never labelled, and the observations that the labels never
    record. A user's `own` table may hold only some of a schema's columns. There, and in a narrow
    schema such as NIH's, an observation counts as recorded if some row has it.
    """
    labels = np.full((len(rows), len(OBSERVATIONS)), np.nan, np.float32)
    if given := [findings for findings in rows if findings is not None]:
        flags = observed(given, schema, phrases)
        recorded = flags.any(axis=0) | (schema in EXHAUSTIVE and not own)
        labels[[findings is not None for findings in rows]] = np.where(recorded, flags, np.nan)
    return labels


def observed(rows: Labelled, schema: str, phrases: Phrasebook | None = None) -> Flags:
    """Returns [rows, 14], which is True where a row's findings amount to that observation.

    Findings of a schema with no known map are put into words, which the built-in labeller reads.
    """
    if schema == CHEXPERT:
        return name_flags(rows, [name.casefold() for name in OBSERVATIONS])
    if schema in MAPPED:
        terms = [";".join("/".join([f.name, *f.qualifiers]) for f in findings) for findings in rows]
        return mesh_labels(terms) == POSITIVE
    texts = {findings: pseudo_report(findings, "", phrases) for findings in map(tuple, rows)}
    return load_labeller().label([texts[tuple(findings)] for findings in rows]) == POSITIVE


def name_flags(rows: Labelled, names: Sequence[str]) -> Flags:
    """Returns [rows, names], which is True where a row has a finding of that name."""
    stated = ({finding.name.casefold() for finding in findings} for findings in rows)
    return np.array([[name in row for name in names] for row in stated], dtype=bool)


def sampling_probabilities(labels: Flags | Labels, power: float) -> NDArray[np.float64] | None:
    """Returns each row's probability of being drawn, such that rare findings come more often.

    A row weighs 1 / (the count of its rarest finding), to this power. Having no finding counts as
    one too. A row of unknown labels is drawn as often as it would be without this. If no label is
    known at all, the result is None.
    """
    known = ~np.isnan(labels[:, 1:]).all(axis=1)
    if not known.any():
        return None
    found = labels[:, 1:] == 1
    kinds = np.column_stack([known & ~found.any(axis=1), found])
    weights = (kinds / kinds.sum(axis=0).clip(min=1)).max(axis=1) ** power
    weights[~known] = weights[known].mean()
    return weights / weights.sum()
