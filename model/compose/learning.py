"""Fits `compose`. The classifier sees images and their labels, and the editor sees reports."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from medcycle.errors import InputError
from medcycle.model.compose import classifier
from medcycle.model.compose.composer import Composer
from medcycle.model.compose.config import PLAINEST, ComposeConfig
from medcycle.model.compose.features import Floats, sigmoid, vectors
from medcycle.model.compose.sentences import MOST_REPORTS, learn_editor
from medcycle.model.compose.subjects import Question, Subjects, all_subjects, findings_alone
from medcycle.model.data.arrays import Prepared
from medcycle.model.networks.backbone import Backbone

# A size, side or site must be told from the image, not only by how common it is. This gain in
# log-likelihood is what a likelihood-ratio test asks at 5%.
LEAST_GAIN = 1.92


@dataclass(frozen=True)
class Learned:
    """The fitted classifier and editor, with the training points and cross-validation results.

    Shapes: N images, F features, K components, Q questions.
    """

    weights: Floats  # [F + 1, Q], the biases last
    composer: Composer
    chosen: dict[str, float]  # by cross-validation
    rows: NDArray[np.int64]  # [N], of the training images
    projection: classifier.Projection
    points: Floats  # [N, K]
    answers: Floats  # [N, Q]
    held_out: NDArray  # [N, Q] probabilities, each from the other folds


def learn(data: Prepared, config: ComposeConfig, backbone: Backbone | None) -> Learned:
    """Fits the classifier on the labelled images, and the editor on the reports."""
    rows, subjects, patients = _labelled(data, config)
    read = partial(vectors, data.images.inputs, backbone=backbone, config=config)
    projection, points = classifier.projected(read, rows, config.seed)
    folds = classifier.patient_folds(patients, config.seed)
    answers = subjects.answers
    # The 13 findings come first, and choose the penalty, the gate and their threshold.
    count = sum(one.is_finding for one in subjects.questions)
    inverse, fits = classifier.regressions(points, answers[:, : count or None], folds)
    fits += [classifier.regression(points, one, folds, inverse) for one in answers.T[len(fits) :]]
    held_out = sigmoid(np.column_stack([fit.held_out for fit in fits]))
    gate, threshold, f1 = classifier.best_rule(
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
        answers=answers,
        held_out=held_out,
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
