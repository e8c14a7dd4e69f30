"""Precision, recall and F1 of the observations that reports state.

Shapes: N reports, C corpora (resamples or candidates), 14 observations.
A quotient of 0 by 0 is 0, as with scikit-learn's `zero_division=0`.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from medcycle.errors import listed
from medcycle.model.labels.schema import COMPETITION_FINDINGS, FINDINGS, OBSERVATIONS
from medcycle.model.scoring.corpus import Floats, ratio

Flags = NDArray[np.bool_]

# Columns of each set of observations, by its size, which is the suffix of its metrics.
COLUMNS = {
    len(names): [OBSERVATIONS.index(name) for name in names]
    for names in (OBSERVATIONS, FINDINGS, COMPETITION_FINDINGS)
}
OBSERVATION_KEYS = tuple(name.lower().replace(" ", "_") for name in OBSERVATIONS)


def clinical_metrics(
    predicted: Flags, expected: Flags, weights: Floats, unread: Flags | None = None
) -> dict[str, Floats]:
    """Computes every clinical metric, as [C], from the observations that each side states.

    `predicted` and `expected` are [N, 14]. `weights` [C, N] says how often each report counts.
    An observation that no reference states has NaN for its own precision, recall and F1.
    `normal_recall` is NaN where every reference states a finding.

    `unread` [N, 2] marks the predictions and references that have no labels. Such a prediction is
    not normal. Such a reference gives nothing to judge by, so its pair is left out.
    """
    if unread is None:
        unread = np.zeros((len(expected), 2), bool)
    prediction_is_read, reference_is_read = ~unread.T
    predicted = predicted & reference_is_read[:, None]
    both = predicted & expected
    hits = weights @ both
    claimed = weights @ predicted
    support = weights @ expected
    reports = weights @ reference_is_read
    metrics = pooled_metrics(hits, claimed, support, reports)

    for size, columns in COLUMNS.items():
        totals = (
            flags[:, columns].sum(axis=1, dtype=float) for flags in (both, predicted, expected)
        )
        for measure, values in _measures(*totals).items():
            metrics[f"example_{measure}_{size}"] = ratio(weights @ values, reports)

    measures = _measures(hits, claimed, support)
    for column, key in enumerate(OBSERVATION_KEYS):
        for measure, values in measures.items():
            metrics[f"{key}_{measure}"] = np.where(support[:, column], values[:, column], np.nan)

    findings = COLUMNS[len(FINDINGS)]
    called_normal = ~predicted[:, findings].any(axis=1) & prediction_is_read
    is_normal = ~expected[:, findings].any(axis=1) & reference_is_read
    normals = weights @ is_normal
    recall = ratio(weights @ (called_normal & is_normal), normals)
    metrics["normal_recall"] = np.where(normals, recall, np.nan)
    return {name: np.where(reports, values, np.nan) for name, values in metrics.items()}


def findings_f1(predicted: Flags, expected: Flags, weights: Floats, unread: Flags | None) -> Floats:
    """Computes `findings_f1` alone, from what `clinical_metrics` takes."""
    is_read = np.ones(len(expected), bool) if unread is None else ~unread[:, 1]
    predicted = predicted & is_read[:, None]
    totals = (
        weights @ flags[:, COLUMNS[len(FINDINGS)]].sum(axis=1, dtype=float)
        for flags in (predicted & expected, predicted, expected)
    )
    return np.where(weights @ is_read, _measures(*totals)["f1"], np.nan)


def undetected(predicted: Flags, expected: Flags) -> list[str]:
    """Names the findings that are never stated on both sides at once, given [N, 14] of each."""
    is_found = (predicted & expected).sum(axis=0)
    return [name for name in FINDINGS if not is_found[OBSERVATIONS.index(name)]]


def undetected_sentence(findings: Sequence[str], who: str) -> str:
    """Returns the warning about findings that a model never detected, or "" if there are none."""
    if not findings:
        return ""
    names = listed([name.lower() for name in findings], "or")
    what = "any finding" if len(findings) == len(FINDINGS) else names
    them = "them" if len(findings) > 1 else "that"
    return f"On validation {who} never detected {what}, so its denials of {them} mean nothing."


def pooled_metrics(
    hits: Floats, claimed: Floats, support: Floats, reports: Floats
) -> dict[str, Floats]:
    """Computes the macro and micro averages and the lift, as [C], from totals over reports.

    The totals are [C, 14]: `hits` counts true positives, `claimed` predicted positives and
    `support` the references' positives. `reports` [C] is the number of reports.
    """
    averages = {}
    for size, columns in COLUMNS.items():
        totals = [counts[:, columns] for counts in (hits, claimed, support)]
        occurring = np.count_nonzero(support[:, columns], axis=1).astype(float)
        # An observation with no support has no hit, so it adds nothing to the sum.
        for measure, values in _measures(*totals).items():
            averages[f"macro_{measure}_{size}"] = ratio(values.sum(axis=1), occurring)
        for measure, values in _measures(*(counts.sum(axis=1) for counts in totals)).items():
            averages[f"micro_{measure}_{size}"] = values
    findings = COLUMNS[len(FINDINGS)]
    return {
        "ce_precision": averages["macro_precision_14"],
        "ce_recall": averages["macro_recall_14"],
        "ce_f1": averages["macro_f1_14"],
        "findings_f1": averages["micro_f1_13"],
        "findings_lift": _lift(
            hits[:, findings], claimed[:, findings], support[:, findings], reports
        ),
        **averages,
    }


def _measures(hits: Floats, claimed: Floats, support: Floats) -> dict[str, Floats]:
    """Returns precision, recall and F1 from true, predicted and actual positives."""
    return {
        "precision": ratio(hits, claimed),
        "recall": ratio(hits, support),
        "f1": ratio(2 * hits, claimed + support),
    }


def _lift(hits: Floats, claimed: Floats, support: Floats, reports: Floats) -> Floats:
    """Returns micro-F1 minus its mean over all permutations of the reports.

    A permutation leaves F1's denominator alone, and gives a finding claimed * support / reports
    hits on average. The numerator stays in whole numbers, so a constant report gets exactly 0.
    """
    excess = reports * hits.sum(axis=1) - (claimed * support).sum(axis=1)
    return ratio(2 * excess, reports * (claimed + support).sum(axis=1))
