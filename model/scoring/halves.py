"""What each half of a model gets right alone: `image_f1` and `text_f1`.

A model that writes from a representation can lose a finding twice. Its image encoder may not keep
it, and its decoder may not say it.

Shapes: N images, D width, 14 observations.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from medcycle.model.scoring.clinical import Flags

HALF_METRICS = ("image_f1", "text_f1")
PENALTY = 0.01  # of the ridge regressions, as a share of the vectors' summed variance
THRESHOLDS = np.arange(5, 65, 5) / 100


@dataclass(frozen=True)
class Probe:
    """A linear classifier of the observations, on the vectors that a model makes of images."""

    weights: NDArray  # [D, 14]
    biases: NDArray  # [14]

    @classmethod
    def fit(cls, vectors: NDArray, labels: NDArray) -> Self:
        """Fits a ridge regression for each finding, and the one threshold with the best micro-F1.

        `labels` [N, 14] are 1, 0, or NaN for unknown. A finding that is never known is never found.
        """
        weights = np.zeros((vectors.shape[1], labels.shape[1]))
        biases = np.zeros(labels.shape[1])
        for column in range(1, labels.shape[1]):  # column 0 is No Finding
            known = ~np.isnan(labels[:, column])
            if known.any():
                weights[:, column], biases[column] = _ridge(vectors[known], labels[known, column])
        scores = np.where(np.isnan(labels), 0, vectors @ weights + biases)[:, 1:]
        present = labels[:, 1:] == 1

        def f1(threshold: float) -> float:
            found = scores > threshold
            return 2 * (found & present).sum() / max(found.sum() + present.sum(), 1)

        # Of equally good thresholds, the highest.
        return cls(weights, biases - max(THRESHOLDS[::-1], key=f1))

    def __call__(self, vectors: NDArray) -> Flags:
        """Returns the findings that it sees in vectors [N, D], as [N, 14]."""
        return vectors @ self.weights + self.biases > 0


def _ridge(vectors: NDArray, answers: NDArray) -> tuple[NDArray, float]:
    """Returns the weights and the bias of a ridge regression."""
    mean = vectors.mean(axis=0, dtype=float)
    centred = vectors - mean
    scatter = centred.T @ centred
    penalty = PENALTY * np.trace(scatter) or 1
    weights = np.linalg.solve(scatter + penalty * np.eye(len(mean)), centred.T @ answers)
    return weights, answers.mean() - mean @ weights


@dataclass(frozen=True)
class Halves:
    """The observations that each half of a model gives for some cases, as [N, 14].

    They are plain lists, so that a trial can store them as JSON.
    """

    probed: list[list[bool]] | None = None  # by the probe, from each image
    rewritten: list[list[bool]] | None = None  # by the decoder, from each reference
    probabilities: list[list[float | None]] | None = None  # [N, 13], by any classifier that it has
