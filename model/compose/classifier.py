"""Fits `compose`: logistic regressions, calibrated by cross-validation, and then its editor.

The classifier sees images and their labels, and the editor sees reports. Only this module needs
scikit-learn.

Shapes: N images, F features, K components, Q questions.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from medcycle.errors import InputError
from medcycle.model.compose.config import PLAINEST, ComposeConfig
from medcycle.model.compose.editor import Composer, Question
from medcycle.model.compose.features import Floats, sigmoid, vectors
from medcycle.model.compose.sentences import MOST_REPORTS, learn_editor
from medcycle.model.compose.subjects import Subjects, all_subjects, findings_alone
from medcycle.model.data.arrays import Prepared
from medcycle.model.data.text.observations import Labels
from medcycle.model.networks.backbone import Backbone

COMPONENTS = 256
CHUNK = 2_000  # images whose features are in memory at once; the first such sample gives the PCA
FOLDS = 5
INVERSE_PENALTIES = (0.3, 1.0, 3.0, 10.0, 30.0)  # scikit-learn's C
THRESHOLDS = np.arange(2, 100) / 100
# A size, side or site must be told from the image, not only by how common it is. This gain in
# log-likelihood is what a likelihood-ratio test asks at 5%.
LEAST_GAIN = 1.92


@dataclass(frozen=True)
class Projection:
    """Standardises feature vectors and keeps their first principal components.

    The components' variances add up to 1.
    """

    centre: Floats  # [F]
    axes: Floats  # [F, K]

    def __call__(self, vectors: Floats) -> Floats:
        return (vectors - self.centre) @ self.axes


def projected(
    read: Callable[[NDArray[np.int64]], Floats], rows: NDArray[np.int64], seed: int
) -> tuple[Projection, Floats]:
    """Fits a projection on an even sample of these rows. Returns it with all the rows projected.

    `read` returns the features of some rows. Each row is read once.
    """
    step = math.ceil(len(rows) / CHUNK)
    sample = read(rows[::step])
    scaler = StandardScaler().fit(sample)
    pca = PCA(min(COMPONENTS, *sample.shape), svd_solver="randomized", random_state=seed)
    pca.fit(scaler.transform(sample))
    spread = np.sqrt(pca.explained_variance_.sum()) or 1
    axes = pca.components_.T / scaler.scale_[:, None] / spread
    projection = Projection(scaler.mean_.astype(np.float32), axes.astype(np.float32))
    points = np.empty((len(rows), axes.shape[1]), np.float32)
    for first in range(step):
        points[first::step] = projection(read(rows[first::step]) if first else sample)
    return projection, points


def patient_folds(patients: Sequence[str], seed: int) -> NDArray[np.int64]:
    """Assigns each image to a cross-validation fold, by its patient.

    A patient's images share a fold, or else a fit could score well by recognising the patient.
    """
    names, numbers = np.unique(patients, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(names))[numbers] % FOLDS


@dataclass(frozen=True)
class Regression:
    """A logistic regression for one question, calibrated on images that it was not fitted on."""

    weights: NDArray  # [K + 1], the bias last
    held_out: NDArray  # [N] log-odds, each from the other folds; NaN where the answer is unknown
    gain: float  # how much lower their summed cross-entropy is than that of the prevalence alone


def regression(points: Floats, answers: Labels, folds: NDArray, inverse: float) -> Regression:
    """Fits and calibrates one question's regression by cross-validation, at one inverse penalty.

    Its weights are the mean of the folds' weights, so they have the scale that was calibrated.
    """
    known = ~np.isnan(answers)
    x, y, folds = points[known], answers[known], folds[known]
    scores = np.zeros(len(y))
    fits = []
    for own in (folds == fold for fold in np.unique(folds)):
        # The bias is dropped: a high prevalence in the other folds means a low one in this fold.
        fits.append(_fit(x[~own], y[~own], inverse)[:-1])
        scores[own] = x[own] @ fits[-1]
    spread = scores.std() or 1
    slope, bias = _fit(scores[:, None] / spread, y, 1)  # Platt's scaling
    if slope <= 0:
        slope, bias = 0, _prior(y)
    held_out = np.full(len(answers), np.nan)
    log_odds = scores * slope / spread + bias
    held_out[known] = log_odds
    gain = _cross_entropy(_prior(y), y) - _cross_entropy(log_odds, y)
    weights = np.append(np.mean(fits, axis=0) * slope / spread, bias)
    return Regression(weights, held_out, gain)


def regressions(points: Floats, answers: Labels, folds: NDArray) -> tuple[float, list[Regression]]:
    """Fits a regression for each question. Returns the best inverse penalty and its regressions.

    It lowers the penalty for as long as the held-out loss over all the questions falls.
    """
    best_inverse = 0.0
    best: list[Regression] = []
    for inverse in INVERSE_PENALTIES:
        fits = [regression(points, column, folds, inverse) for column in answers.T]
        if best_inverse and sum(fit.gain for fit in fits) <= sum(fit.gain for fit in best):
            break
        best_inverse, best = inverse, fits
    return best_inverse, best


class Rule(NamedTuple):
    """Decides which findings to state, and holds the F1 that this gave in cross-validation.

    A finding is stated if its probability is above `threshold`, and all the findings' probabilities
    add up to more than `gate`. The gate keeps normal images normal, so the threshold can be low.
    """

    gate: float
    threshold: float
    f1: float


def best_rule(probabilities: NDArray, answers: Labels, normal_recall: float) -> Rule:
    """Returns the rule with the best micro-F1 that leaves `normal_recall` of normal images normal.

    Both arrays are [N, Q], with NaN for unknown.
    """
    present = answers == 1
    sums = np.nansum(probabilities, axis=1)
    normal = ~present.any(axis=1)

    def rule(threshold: float) -> Rule:
        found = probabilities > threshold
        alarms = np.sort(sums[normal & found.any(axis=1)])[::-1]
        allowed = math.floor((1 - normal_recall) * normal.sum() + 1e-9)
        gate = float(alarms[allowed]) if len(alarms) > allowed else 0
        found &= (sums > gate)[:, None]
        hits = (found & present).sum()
        return Rule(gate, threshold, float(2 * hits / max(found.sum() + present.sum(), 1)))

    return max(map(rule, THRESHOLDS[::-1].tolist()), key=lambda one: one.f1)


def _fit(x: NDArray, y: NDArray, inverse: float) -> NDArray:
    """Fits one logistic regression. Returns its weights, with the bias last."""
    if len(np.unique(y)) < 2:
        return np.append(np.zeros(x.shape[1]), _prior(y))
    fitted = LogisticRegression(C=inverse, max_iter=500).fit(x, y)
    return np.append(fitted.coef_, fitted.intercept_)


def _prior(y: NDArray) -> float:
    """Returns the smoothed log-odds of a positive answer."""
    return float(np.log((y.sum() + 0.5) / (len(y) - y.sum() + 0.5)))


def _cross_entropy(log_odds: NDArray | float, y: NDArray) -> float:
    return np.logaddexp(0, log_odds * (1 - 2 * y)).sum()


@dataclass(frozen=True)
class Learned:
    """The fitted classifier and editor, with the training points and cross-validation results."""

    weights: Floats  # [F + 1, Q], the biases last
    composer: Composer
    chosen: dict[str, float]  # by cross-validation
    rows: NDArray[np.int64]  # [N], of the training images
    projection: Projection
    points: Floats  # [N, K]


def learn(data: Prepared, config: ComposeConfig, backbone: Backbone | None) -> Learned:
    """Fits the classifier on the labelled images, and the editor on the reports."""
    rows, subjects, patients = _labelled(data, config)
    read = partial(vectors, data.images.inputs, backbone=backbone, config=config)
    projection, points = projected(read, rows, config.seed)
    folds = patient_folds(patients, config.seed)
    answers = subjects.answers
    # The 13 findings come first, and choose the penalty, the gate and their threshold.
    count = sum(one.is_finding for one in subjects.questions)
    inverse, fits = regressions(points, answers[:, : count or None], folds)
    fits += [regression(points, one, folds, inverse) for one in answers.T[len(fits) :]]
    held_out = sigmoid(np.column_stack([fit.held_out for fit in fits]))
    gate, threshold, f1 = best_rule(
        held_out[:, :count], answers[:, :count], config.classifier.normal_recall
    )

    def threshold_of(question: Question, gain: float) -> float:
        if not question.group:
            return threshold if question.is_finding else config.state.incidental
        return config.state.details if question.group == "kind" or gain > LEAST_GAIN else 1

    reports = data.reports.texts
    texts = reports[:: len(reports) // MOST_REPORTS + 1]
    stacked = np.column_stack([fit.weights for fit in fits])
    weights = projection.axes @ stacked[:-1]
    return Learned(
        weights=np.vstack([weights, stacked[-1] - projection.centre @ weights], dtype=np.float32),
        composer=Composer(
            questions=subjects.questions,
            thresholds=list(map(threshold_of, subjects.questions, (fit.gain for fit in fits))),
            gate=gate,
            editor=learn_editor(texts, subjects.templates),
        ),
        chosen={
            "inverse_penalty": inverse,
            "gate": gate,
            "threshold": threshold,
            "cross_validated_f1": f1,
        },
        rows=rows,
        projection=projection,
        points=points,
    )


def _labelled(
    data: Prepared, config: ComposeConfig
) -> tuple[NDArray[np.int64], Subjects, list[str]]:
    """Returns the image rows to learn from, the questions on their labels, and their patients."""
    images = data.images
    rows = np.flatnonzero([findings is not None for findings in images.findings])
    rows = rows[:: (len(rows) - 1) // config.classifier.images + 1 or 1]
    labels = images.labels[rows]
    if config.state == PLAINEST:
        subjects = findings_alone(labels)
    else:
        findings = [images.findings[row] for row in rows]
        subjects = all_subjects(findings, labels, images.schema, data.phrases)
    if not subjects.questions:
        raise InputError("No training image has a label that is one of the 13 findings.")
    return rows, subjects, [images.patients[row] for row in rows]
