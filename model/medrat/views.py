"""The two views of each image and report that the contrastive loss compares.

Shapes: B batch, S = image.resize, C = image.crop, T tokens.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from medcycle.model.config.trial import ImageSettings
from medcycle.model.data.arrays import PaddedTokens
from medcycle.model.networks.augmentation import random_view

BLUR = (0.1, 2.0)  # the least and the greatest deviation, in pixels


def first_view(pixels: Tensor, settings: ImageSettings) -> Tensor:
    """Crops images at random and does no more: uint8 [B, S, S] to [B, 1, C, C] in 0..1."""
    return random_view(pixels, replace(settings, rotation=0, shear=0, jitter=0))


def second_view(first: Tensor, settings: ImageSettings) -> Tensor:
    """Enlarges the first view, crops and augments it, and blurs it with a probability of 0.5."""
    view = random_view(255 * first[:, 0], settings)
    coin, strength = torch.rand(2, len(view), 1, 1, 1, device=view.device)
    deviation = BLUR[0] + strength * (BLUR[1] - BLUR[0])
    return torch.where(coin > 0.5, blurred(view, deviation), view)


def blurred(views: Tensor, deviation: Tensor) -> Tensor:
    """Applies a 3 by 3 Gaussian to [B, 1, C, C], with each image's own deviation [B, 1, 1, 1]."""
    neighbour = (-0.5 / deviation**2).exp()
    x = F.pad(views, (1, 1, 1, 1), mode="reflect")
    x = x[..., 1:-1] + neighbour * (x[..., :-2] + x[..., 2:])
    x = x[..., 1:-1, :] + neighbour * (x[..., :-2, :] + x[..., 2:, :])
    return x / (1 + 2 * neighbour) ** 2


@dataclass(frozen=True)
class ShuffledSentences:
    """A column of reports with their sentences shuffled, which is each report's second view."""

    reports: PaddedTokens
    stop: int  # the full stop's token

    def __len__(self) -> int:
        return len(self.reports)

    def __getitem__(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Returns these reports with their sentences shuffled. An unfinished one stays last.

        The batch's rows seed the order, so it varies between epochs, and a resumed trial sees the
        same.
        """
        tokens = self.reports[rows]
        stops = tokens == self.stop
        sentence = stops.cumsum(axis=1) - stops  # [B, T]: the number of each token's sentence
        drawn = np.random.default_rng(rows).random(tokens.shape)
        place = np.take_along_axis(drawn, sentence, axis=1)
        place[sentence == stops.sum(axis=1, keepdims=True)] = 1
        return np.take_along_axis(tokens, place.argsort(axis=1, kind="stable"), axis=1)
