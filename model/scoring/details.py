"""`side_accuracy` and `severity_accuracy`: whether a finding that both reports state is alike.

Shapes: N reports, C corpora (resamples).
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from medcycle.model.labels.details import stated_details
from medcycle.model.labels.schema import OBSERVATIONS
from medcycle.model.scoring.clinical import Flags
from medcycle.model.scoring.corpus import Floats

KINDS = ("side", "severity")
DETAIL_METRICS = tuple(f"{kind}_{what}" for what in ("accuracy", "support") for kind in KINDS)

_details = lru_cache(maxsize=50_000)(stated_details)


def detail_counts(predictions: Sequence[str], references: Sequence[str], shared: Flags) -> Floats:
    """Counts the findings whose side or grade agrees, and those for which both reports give one.

    `shared` [N, 14] marks what both state. The result is [N, 4]: the agreeing sides and grades,
    and then the compared ones.
    """
    counts = np.zeros((len(shared), 2, len(KINDS)))
    for row, column in np.argwhere(shared[:, 1:]):
        name = OBSERVATIONS[1 + column]
        texts = (predictions[row], references[row])
        ours, theirs = (np.array(_details(text).get(name, (0, 0))) for text in texts)
        compared = (ours > 0) & (theirs > 0)
        counts[row] += [compared & (ours == theirs), compared]
    return counts.reshape(len(shared), -1)


def detail_accuracies(counts: Floats, weights: Floats) -> dict[str, Floats]:
    """Computes each accuracy that is defined on these reports, as [C].

    A resample without any compared finding gets the accuracy of all the reports.
    """
    totals = weights @ counts
    metrics = {}
    for column, kind in enumerate(KINDS):
        right, compared = totals[:, column], totals[:, len(KINDS) + column]
        if overall := counts[:, len(KINDS) + column].sum():
            usual = np.full(len(totals), counts[:, column].sum() / overall)
            metrics[f"{kind}_accuracy"] = np.divide(right, compared, usual, where=compared > 0)
    return metrics
