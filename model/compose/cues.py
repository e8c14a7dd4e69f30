"""`compose`'s classifier of the 13 findings, as a part that tells a decoder which to state."""

from copy import deepcopy
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from medcycle.model.compose.config import PLAINEST, ClassifierSettings, ComposeConfig
from medcycle.model.compose.features import pooled, vector_size
from medcycle.model.config.trial import TrialConfig
from medcycle.model.labels.schema import FINDINGS
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.devices import full_precision

if TYPE_CHECKING:
    from medcycle.model.data.inputs import Inputs


class LinearCues(nn.Module):
    weights: Tensor  # [features + 1, 13], the biases last
    rule: Tensor  # the gate, then the threshold

    def __init__(self, trial: TrialConfig, settings: ClassifierSettings, shared: Backbone) -> None:
        super().__init__()
        image = trial.image
        self.config = ComposeConfig(
            seed=trial.seed, image=image, classifier=settings, state=PLAINEST
        )
        # A backbone that is being trained would drift away from what was fitted to it.
        drifts = not image.frozen and image.backbone != "small"
        self.backbone = deepcopy(shared).requires_grad_(False) if drifts else None
        size = vector_size(shared, self.config)
        self.register_buffer("weights", torch.zeros(size + 1, len(FINDINGS)))
        self.register_buffer("rule", torch.ones(2))

    def fit(self, inputs: "Inputs", pretrained: Backbone) -> None:
        from medcycle.model.compose.learning import learn  # a served model has no scikit-learn

        if self.backbone:
            self.backbone.load_state_dict(pretrained.state_dict())
        learned = learn(inputs, self.config, self.backbone)
        columns = [FINDINGS.index(question.subject) for question in learned.composer.questions]
        self.weights[-1] = -torch.inf  # what the labels never record is never cued
        self.weights[:, columns] = torch.from_numpy(learned.weights).to(self.weights.device)
        self.rule.copy_(torch.tensor([learned.chosen["gate"], learned.chosen["threshold"]]))

    def forward(self, images: Tensor, features: Tensor) -> Tensor:
        """[B, 13], True for the findings to state. `features` are the shared backbone's."""
        with full_precision(images.device):
            x = pooled(features if self.config.image.frozen else images, self.backbone, self.config)
            chances = (x @ self.weights[:-1] + self.weights[-1]).sigmoid()
        return (chances.sum(dim=1, keepdim=True) > self.rule[0]) & (chances > self.rule[1])
