"""`compose`'s classifier, as a part that tells a decoder which findings to state, and where.

Shapes: B images, F features, D = len(DETAILS).
"""

import math
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from medcycle.errors import InputError
from medcycle.model.compose.config import ClassifierSettings, ComposeConfig
from medcycle.model.compose.features import pooled, vector_size
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.arrays import Prepared
from medcycle.model.labels.schema import FINDINGS
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.devices import full_precision

# Checkpoints hold a column for each, in this order.
DETAILS = (
    *(("size", size) for size in ("mild", "moderate", "severe", "small", "large")),
    *(("side", side) for side in ("left", "right", "bilateral")),
    *(("site", site) for site in ("basilar", "apical", "rib", "clavicle")),
    *(("site", f"{lobe} lobe") for lobe in ("upper", "middle", "lower")),
)


class LinearCues(nn.Module):
    """Predicts the findings to cue, with their size, side and site, by `compose`'s classifier."""

    weights: Tensor  # [F + 1, 13], the biases last
    rule: Tensor  # the gate, then the threshold
    detail_weights: Tensor  # [F + 1, 13, D], the biases last. A detail is stated above 0

    def __init__(self, trial: TrialConfig, settings: ClassifierSettings, shared: Backbone) -> None:
        super().__init__()
        image = trial.image
        self.config = ComposeConfig(seed=trial.seed, image=image, classifier=settings)
        # A backbone that is being trained would drift away from what was fitted to it.
        drifts = not image.frozen and image.backbone != "small"
        self.backbone = deepcopy(shared).requires_grad_(False) if drifts else None
        size = vector_size(shared, self.config)
        self.register_buffer("weights", torch.zeros(size + 1, len(FINDINGS)))
        self.register_buffer("rule", torch.ones(2))
        self.register_buffer("detail_weights", torch.zeros(size + 1, len(FINDINGS), len(DETAILS)))
        self.register_load_state_dict_pre_hook(_without_details_if_none_were_stored)

    def fit(self, data: Prepared, pretrained: Backbone) -> None:
        """Fits the classifier on the pretrained backbone's features, and stores its weights."""
        from medcycle.model.compose.classifier import learn  # a served model has no scikit-learn

        if self.backbone:
            self.backbone.load_state_dict(pretrained.state_dict())
        learned = learn(data, self.config, self.backbone)
        questions = learned.composer.questions
        thresholds = learned.composer.thresholds
        if not any(question.is_finding for question in questions):
            raise InputError("No training image has a label that is one of the 13 findings.")
        columns = torch.from_numpy(learned.weights).to(self.weights.device).T
        self.weights[-1] = -torch.inf  # what the labels never record is never cued
        for question, threshold, weights in zip(questions, thresholds, columns, strict=True):
            subject, group, value = question
            if question.is_finding:
                self.weights[:, FINDINGS.index(subject)] = weights
            elif subject in FINDINGS and (group, value) in DETAILS and threshold < 1:
                detail = DETAILS.index((group, value))
                column = self.detail_weights[:, FINDINGS.index(subject), detail]
                column.copy_(weights)
                column[-1] -= math.log(threshold / (1 - threshold))
        self.rule.copy_(torch.tensor([learned.chosen["gate"], learned.chosen["threshold"]]))

    def forward(self, images: Tensor, features: Tensor) -> list[dict[str, dict[str, str]]]:
        """Returns each image's findings and details. `features` are the shared backbone's."""
        with full_precision(images.device):
            x = pooled(features if self.config.image.frozen else images, self.backbone, self.config)
            probabilities = (x @ self.weights[:-1] + self.weights[-1]).sigmoid()
            margins = torch.tensordot(x, self.detail_weights[:-1], 1) + self.detail_weights[-1]
        gate, threshold = self.rule
        wanted = (probabilities.sum(dim=1, keepdim=True) > gate) & (probabilities > threshold)
        return [
            {name: _details(own[i]) for i, name in enumerate(FINDINGS) if is_wanted[i]}
            for is_wanted, own in zip(wanted.tolist(), margins.tolist(), strict=True)
        ]


def _details(margins: list[float]) -> dict[str, str]:
    """Returns the likeliest value of each group of DETAILS, among those with a margin above 0."""
    ascending = sorted(zip(margins, DETAILS, strict=True))
    return dict(detail for margin, detail in ascending if margin > 0)


def _without_details_if_none_were_stored(
    cues: LinearCues, state: dict[str, Tensor], prefix: str, *_: Any
) -> None:
    """Gives a checkpoint of format 1 zero weights for the details, so that it states none."""
    state.setdefault(f"{prefix}detail_weights", torch.zeros_like(cues.detail_weights))
