"""The simplest thing that reads the image: a linear classifier on frozen features, whose findings
are said in sentences of the training reports. It is as unpaired as the models that it rivals.

Shapes: N images, G cells a side, F channels, 13 findings.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from medcycle.errors import InputError
from medcycle.model.data.inputs import Inputs
from medcycle.model.data.real_sentences import SentenceBank
from medcycle.model.data.records import EvaluationSet
from medcycle.model.data.streams import DataColumn
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.devices import default_device
from medcycle.model.networks.pretrained import weights_file
from medcycle.model.scoring.scorer import Scorer

MOST_IMAGES = 10_000  # evenly spaced, of a larger set
BATCH = 16
PIXEL_GRID = 16  # for a backbone with no pretrained weights
# What validation chooses among.
GRIDS = (1, 3)
PENALTIES = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)
THRESHOLDS = np.arange(0.05, 0.55, 0.025)
WORDINGS = 12


@dataclass(frozen=True)
class Choice:
    grid: int
    penalty: float
    threshold: float
    validation_f1: float


class LinearRival:
    """Its grid, penalty and threshold give the best `findings_f1` on validation, and its wording
    the best BLEU-4 there."""

    def __init__(self, inputs: Inputs, scorer: Scorer) -> None:
        self._inputs, self._embed = inputs, _embedding(inputs)
        val, images = inputs.corpus.val, inputs.image_column()
        rows = np.flatnonzero(~np.isnan(inputs.image_labels[:, 1:]).all(axis=1))
        if not len(rows):
            raise InputError("No training image has a label that is one of the 13 findings.")
        rows = rows[:: len(rows) // MOST_IMAGES + 1]
        # Each finding is fitted apart, so one that the labels never record is just never said.
        features, labels = self._features(images, rows), inputs.image_labels[rows, 1:] == 1
        val_features = self._features_of(val)
        expected = scorer.observations(val.references)[:, 1:]
        fits = []
        for grid in GRIDS if inputs.config.image.backbone != "small" else (PIXEL_GRID,):
            for penalty, chances in fit_logistic(_pooled(features, grid), torch.tensor(labels)):
                found = chances(_pooled(val_features, grid)).numpy()
                for threshold in THRESHOLDS.tolist():
                    f1 = _micro_f1(found > threshold, expected)
                    fits.append((Choice(grid, penalty, round(threshold, 3), f1), chances))
        self.choice, self._chances = max(fits, key=lambda fit: fit[0].validation_f1)
        self._bank = SentenceBank([report.text for report in inputs.reports], inputs.phrases)

        def bleu(wording: int) -> float:
            return scorer.quick(self._said(val_features, wording), val.references)["bleu_4"]

        self._wording = max(range(WORDINGS), key=bleu)

    @property
    def description(self) -> str:
        image, origin = self._inputs.config.image, self._inputs.origin
        features = "pixels" if image.backbone == "small" else f"frozen {Path(image.weights).name}"
        return f"On {features}, from {origin['images']} images and {origin['reports']} sentences."

    def reports(self, part: EvaluationSet) -> list[str]:
        return self._said(self._features_of(part), self._wording)

    def _said(self, features: Tensor, wording: int) -> list[str]:
        chances = self._chances(_pooled(features, self.choice.grid)).numpy()
        flags = np.pad(chances > self.choice.threshold, ((0, 0), (1, 0)))
        kinds, rows = np.unique(flags, axis=0, return_inverse=True)
        texts = [self._bank.say(kind, str(wording)) for kind in kinds]
        return [texts[row] for row in rows]

    def _features_of(self, part: EvaluationSet) -> Tensor:
        return self._features(self._inputs.case_column(part), np.arange(len(part.cases)))

    @torch.no_grad()
    def _features(self, images: DataColumn, rows: np.ndarray) -> Tensor:
        batches = np.split(rows, range(BATCH, len(rows), BATCH))
        return torch.cat([self._embed(torch.from_numpy(images[batch])) for batch in batches])


def fit_logistic(x: Tensor, labels: Tensor) -> list[tuple[float, Callable[[Tensor], Tensor]]]:
    """For each penalty, the chances that L2-penalised logistic regression gives new rows.

    It minimises the mean over rows of the summed cross-entropy, plus penalty * |W|^2 / 2, on
    standardised columns.
    """
    mean, spread = x.mean(dim=0), x.std(dim=0).clamp(min=1e-6)
    x, y = (x - mean) / spread, labels.to(x.dtype)
    weights = x.new_zeros(x.shape[1], y.shape[1], requires_grad=True)
    bias = y.mean(dim=0).logit(eps=1e-4).requires_grad_()

    def fit(penalty: float) -> Callable[[Tensor], Tensor]:
        """Goes on from the fit before, which had a higher penalty."""
        solver = torch.optim.LBFGS([weights, bias], max_iter=100, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            solver.zero_grad()
            misfit = F.binary_cross_entropy_with_logits(x @ weights + bias, y, reduction="sum")
            total = misfit / len(x) + penalty * weights.square().sum() / 2
            total.backward()
            return total.detach()

        solver.step(loss)
        w, b = weights.detach().clone(), bias.detach().clone()
        return lambda rows: ((rows - mean) / spread @ w + b).sigmoid()

    return [(penalty, fit(penalty)) for penalty in PENALTIES]


def _embedding(inputs: Inputs) -> Callable[[Tensor], Tensor]:
    """From a batch of the trials' own image column to [N, F, G, G]."""
    settings = inputs.config.image
    if not (weights := weights_file(settings)):
        return lambda pixels: F.adaptive_avg_pool2d(pixels[:, None] / 255, PIXEL_GRID)
    backbone, device = None, default_device()
    if not settings.frozen:  # else the column holds its features already
        backbone = Backbone(replace(settings, frozen=True))
        backbone.load_pretrained(weights)
        backbone.to(device)

    def embed(images: Tensor) -> Tensor:
        patches = backbone(images.to(device)).cpu() if backbone else images.float()
        side = math.isqrt(patches.shape[1])
        return F.adaptive_avg_pool2d(patches.mT.unflatten(2, (side, side)), max(GRIDS))

    return embed


def _pooled(features: Tensor, grid: int) -> Tensor:
    return F.adaptive_avg_pool2d(features, grid).flatten(1)


def _micro_f1(found: np.ndarray, expected: np.ndarray) -> float:
    return float(2 * (found & expected).sum() / max(1, found.sum() + expected.sum()))
