"""The area under the ROC curve of a classifier's probabilities, against the references' labels.

Shapes: N reports, C corpora (resamples), 13 findings.
"""

import numpy as np

from medcycle.model.scoring.clinical import Flags
from medcycle.model.scoring.corpus import Floats


def finding_aurocs(probabilities: Floats, expected: Flags, weights: Floats) -> Floats:
    """Returns [C, 13]: the chance that a case with a finding scores above one without it.

    Ties count half. It is NaN where either kind of case is missing, or the classifier lacks the
    finding, which NaN marks in `probabilities` [N, 13]. `weights` are [C, N].
    """
    areas = np.full((len(weights), probabilities.shape[1]), np.nan)
    for column in np.flatnonzero(~np.isnan(probabilities).any(axis=0) & expected.any(axis=0)):
        scores, is_positive = probabilities[:, column], expected[:, column]
        negatives = np.flatnonzero(~is_positive)
        negatives = negatives[np.argsort(scores[negatives])]
        lower = np.pad(weights[:, negatives].cumsum(axis=1), ((0, 0), (1, 0)))
        below, up_to = (
            lower[:, np.searchsorted(scores[negatives], scores[is_positive], side)]
            for side in ("left", "right")
        )
        positives = weights[:, is_positive]
        pairs = positives.sum(axis=1) * lower[:, -1]
        won = (positives * (below + up_to) / 2).sum(axis=1)
        np.divide(won, pairs, out=areas[:, column], where=pairs > 0)
    return areas


def macro_mean(areas: Floats) -> Floats:
    """Averages [C, 13] over the findings that have a value. It is NaN if none has."""
    counts = (~np.isnan(areas)).sum(axis=1)
    return np.divide(
        np.nansum(areas, axis=1), counts, np.full(len(areas), np.nan), where=counts > 0
    )
