"""Makes one feature vector per image, for the linear classifier. The backbone is not trained.

Shapes: B images, S pixels a side, P patches, F channels.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from medcycle.model.compose.config import ComposeConfig
from medcycle.model.data.arrays import DataColumn
from medcycle.model.interface.classifier import FindingClassifier
from medcycle.model.networks.backbone import Backbone, as_cells

BATCH = 16
PIXEL_GRID = 16
Floats = NDArray[np.float32]


def vectors(
    images: DataColumn, rows: NDArray[np.int64], backbone: Backbone | None, config: ComposeConfig
) -> Floats:
    """Returns the feature vectors of these rows of pixels or cached features.

    Only one batch of patches is in memory at a time.
    """
    batches = (torch.from_numpy(images[rows[i : i + BATCH]]) for i in range(0, len(rows), BATCH))
    return torch.cat([pooled(batch, backbone, config).cpu() for batch in batches]).numpy()


@torch.no_grad()
def pooled(batch: Tensor, backbone: Backbone | None, config: ComposeConfig) -> Tensor:
    """Turns a batch of pixels or patch features into vectors [B, vector_size]."""
    return _pool(_cells(batch, backbone, config), config)


def _cells(batch: Tensor, backbone: Backbone | None, config: ComposeConfig) -> Tensor:
    """Turns a batch of pixels or patch features into a grid [B, F, G, G]."""
    if config.image.backbone == "small":
        return _pixel_statistics(batch)
    if backbone and not batch.is_floating_point():
        batch = backbone.eval()(batch.to(backbone.mean.device))
    return as_cells(batch.float())


def _pool(cells: Tensor, config: ComposeConfig) -> Tensor:
    if config.image.backbone == "small":
        return cells.flatten(1)
    return F.adaptive_avg_pool2d(cells, config.classifier.grid).flatten(1)


def linear_classifier(
    weights: Tensor, backbone: Backbone | None, config: ComposeConfig
) -> FindingClassifier:
    """Makes a classifier of weights [vector_size + 1, 13], whose last row holds the biases.

    A bias that is not finite marks a finding that the labels never record.
    """
    biases = weights[-1].where(weights[-1].isfinite(), torch.nan)
    return FindingClassifier(
        cells=lambda images: _cells(images, backbone, config),
        logits=lambda cells: _pool(cells, config).to(weights) @ weights[:-1] + biases,
        device=weights.device,
        sees_uncropped=config.image.backbone == "small",
    )


def vector_size(backbone: Backbone, config: ComposeConfig) -> int:
    """Returns the length of the vectors that `pooled` makes."""
    small = config.image.backbone == "small"
    return 3 * PIXEL_GRID**2 if small else backbone.channels * config.classifier.grid**2


def sigmoid(log_odds: NDArray) -> NDArray:
    """Applies the logistic function, in a form that cannot overflow."""
    return (1 + np.tanh(log_odds.astype(np.float64) / 2)) / 2


def _pixel_statistics(pixels: Tensor) -> Tensor:
    """Describes each cell of uint8 [B, S, S] by its brightness, brightest blob and roughness.

    These stand in for the features of backbone `small`, which has no pretrained weights.
    """
    grey = pixels[:, None] / 255
    near, far = (F.avg_pool2d(grey, k, 1, k // 2, count_include_pad=False) for k in (5, 13))
    cells = (
        F.adaptive_avg_pool2d(grey, PIXEL_GRID),
        F.adaptive_max_pool2d(near - far, PIXEL_GRID),
        F.adaptive_avg_pool2d((grey - near).abs(), PIXEL_GRID),
    )
    return torch.cat(cells, dim=1)
