"""Logistic regressions, calibrated by cross-validation. Only training needs scikit-learn.

Shapes: N images, F features, K components, Q questions.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from medcycle.model.compose.features import Floats
from medcycle.model.data.text.observations import Labels

COMPONENTS = 256
CHUNK = 2_000  # images whose features are in memory at once; the first such sample gives the PCA
FOLDS = 5
INVERSE_PENALTIES = (0.3, 1.0, 3.0, 10.0, 30.0)  # scikit-learn's C
THRESHOLDS = np.arange(2, 100) / 100


@dataclass(frozen=True)
class Projection:
    """Standardises, and keeps the first principal components. Their variances add up to 1."""

    centre: Floats  # [F]
    axes: Floats  # [F, K]

    def __call__(self, vectors: Floats) -> Floats:
        return (vectors - self.centre) @ self.axes


def projected(
    vectors: Callable[[NDArray[np.int64]], Floats], rows: NDArray[np.int64], seed: int
) -> tuple[Projection, Floats]:
    """A projection learned from an even sample of these rows, and all of them through it."""
    step = -(-len(rows) // CHUNK)
    sample = vectors(rows[::step])
    scaler = StandardScaler().fit(sample)
    pca = PCA(min(COMPONENTS, *sample.shape), svd_solver="randomized", random_state=seed)
    pca.fit(scaler.transform(sample))
    axes = (
        pca.components_.T / scaler.scale_[:, None] / (np.sqrt(pca.explained_variance_.sum()) or 1)
    )
    projection = Projection(scaler.mean_.astype(np.float32), axes.astype(np.float32))
    points = np.empty((len(rows), axes.shape[1]), np.float32)
    for first in range(step):
        points[first::step] = projection(vectors(rows[first::step]) if first else sample)
    return projection, points


def patient_folds(patients: Sequence[str], seed: int) -> NDArray[np.int64]:
    """Each image's fold. A patient's images share one, or a fit could score by recognising them."""
    names, numbers = np.unique(patients, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(names))[numbers] % FOLDS


@dataclass(frozen=True)
class Regression:
    """Of one question. Its log-odds are calibrated on images that it had not seen."""

    weights: NDArray  # [K + 1], the bias last
    held_out: NDArray  # [N] log-odds, each from the other folds; NaN where the answer is unknown
    gain: float  # by how much their summed cross-entropy is below that of the prevalence alone


def regression(points: Floats, answers: Labels, folds: NDArray, inverse: float) -> Regression:
    """Its weights are the mean of the folds', so they have the scale that was calibrated."""
    known = ~np.isnan(answers)
    x, y, folds = points[known], answers[known], folds[known]
    scores, fits = np.zeros(len(y)), []
    for own in (folds == fold for fold in np.unique(folds)):
        # Without the bias, which tells of the other folds' prevalence and so against this one's.
        fits.append(_fit(x[~own], y[~own], inverse)[:-1])
        scores[own] = x[own] @ fits[-1]
    spread = scores.std() or 1
    slope, bias = _fit(scores[:, None] / spread, y, 1)  # Platt's scaling
    if slope <= 0:
        slope, bias = 0, _prior(y)
    held_out = np.full(len(answers), np.nan)
    held_out[known] = odds = scores * slope / spread + bias
    plain, calibrated = (np.logaddexp(0, one * (1 - 2 * y)).sum() for one in (_prior(y), odds))
    weights = np.append(np.mean(fits, axis=0) * slope / spread, bias)
    return Regression(weights, held_out, plain - calibrated)


def regressions(points: Floats, answers: Labels, folds: NDArray) -> tuple[float, list[Regression]]:
    """Lowers the penalty for as long as the held-out loss of all these questions falls."""
    best: tuple[float, list[Regression]] = (0, [])
    for inverse in INVERSE_PENALTIES:
        fits = [regression(points, column, folds, inverse) for column in answers.T]
        if best[0] and sum(fit.gain for fit in fits) <= sum(fit.gain for fit in best[1]):
            break
        best = inverse, fits
    return best


class Rule(NamedTuple):
    """A finding is stated if its chance is above `threshold`, and all the findings' chances add up
    to more than `gate`. The gate keeps normal images normal, so the threshold can be low."""

    gate: float
    threshold: float
    f1: float


def best_rule(chances: NDArray, answers: Labels, normal_recall: float) -> Rule:
    """Of those that keep this share of the normal images normal, the one with the best micro-F1.

    Both arrays are [N, Q], with NaN for unknown.
    """
    present, sums = answers == 1, np.nansum(chances, axis=1)
    normal = ~present.any(axis=1)

    def rule(threshold: float) -> Rule:
        found = chances > threshold
        alarms = np.sort(sums[normal & found.any(axis=1)])[::-1]
        allowed = math.floor((1 - normal_recall) * normal.sum() + 1e-9)
        gate = float(alarms[allowed]) if len(alarms) > allowed else 0
        found &= (sums > gate)[:, None]
        hits = (found & present).sum()
        return Rule(gate, threshold, float(2 * hits / max(found.sum() + present.sum(), 1)))

    return max(map(rule, THRESHOLDS[::-1].tolist()), key=lambda one: one.f1)


def _fit(x: NDArray, y: NDArray, inverse: float) -> NDArray:
    """The weights, then the bias."""
    if len(np.unique(y)) < 2:
        return np.append(np.zeros(x.shape[1]), _prior(y))
    fitted = LogisticRegression(C=inverse, max_iter=500).fit(x, y)
    return np.append(fitted.coef_, fitted.intercept_)


def _prior(y: NDArray) -> float:
    return float(np.log((y.sum() + 0.5) / (len(y) - y.sum() + 0.5)))
