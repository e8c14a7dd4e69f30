"""What a loss is given: one batch of training, with its labels and its encodings.

Shapes: B batch, N local vectors, D width. An encoding z is [B, 1 + N, D], its global vector first.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from medcycle.model.config.settings import Value
from medcycle.model.labels.schema import OBSERVATIONS
from medcycle.model.networks.buckets import Vectors, all_real
from medcycle.model.training.stages import Batch

if TYPE_CHECKING:
    from medcycle.model.interface.method import DecoderMethod

# The batch's columns of labels. They are there only if a plug-in's loss is in use.
IMAGE_LABELS = "image_observations"
REPORT_LABELS = "report_observations"


class Step:
    """The batch and its labels. Each method adds its encodings."""

    observations = OBSERVATIONS  # the columns of both kinds of labels

    def __init__(self, network: "DecoderMethod", batch: Batch) -> None:
        self.network = network
        self.batch = batch

    @property
    def image_labels(self) -> Tensor:
        """[B, 14]: 1, 0, or NaN for unknown."""
        return self.batch[IMAGE_LABELS]

    @property
    def report_labels(self) -> Tensor:
        """[B, 14]: 1 where the built-in labeller finds an observation stated, and else 0."""
        return self.batch[REPORT_LABELS].float()

    @cached_property
    def settings(self) -> dict[str, Value]:
        return self.network.config.flat()


class OneSpaceStep(Step):
    """A step of a method that encodes images in the space that its decoder reads."""

    def __init__(
        self, network: "DecoderMethod", batch: Batch, z_i: Vectors, z_r: Vectors | None = None
    ) -> None:
        super().__init__(network, batch)
        self.z_i = self.i2r_z_i = z_i
        if z_r is not None:
            self.z_r = z_r


def with_mean(local: Tensor) -> Vectors:
    """Puts the mean of vectors [B, N, D] before them, for a method that has no global vector."""
    return all_real(torch.cat([local.mean(dim=1, keepdim=True), local], dim=1))
