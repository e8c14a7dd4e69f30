"""Rescales an image's global vector, so that it lies where the reports' do. Not in the paper.

L_cm asks only that an image be nearer to its own pseudo-report than to others. It leaves free the
vector's offset, and its extent in every direction in which pseudo-reports do not differ. The
decoder has seen reports alone, and would read both as content.

Shapes: N vectors, D width.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from medcycle.model.networks.devices import full_precision


class Spread(nn.Module):
    """An affine map of global vectors. It is measured from three sets of them, and not learned."""

    image_mean: Tensor  # [D]
    report_mean: Tensor  # [D]
    scales: Tensor  # [D, D]

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("image_mean", torch.zeros(width))
        self.register_buffer("report_mean", torch.zeros(width))
        self.register_buffer("scales", torch.eye(width))

    def measure(self, images: Tensor, pseudo_reports: Tensor, reports: Tensor) -> None:
        """Sets the map from three sets of global vectors [N, D]. Their rows need no link.

        The images then have the reports' mean and total variance. Each direction counts by the
        pseudo-reports' standard deviation in it.
        """
        images = F.normalize(images.double(), dim=-1)
        pseudo_reports = pseudo_reports.double()
        variances, axes = torch.linalg.eigh(torch.cov(pseudo_reports.T, correction=0))
        scales = axes * variances.clamp(min=0).sqrt() @ axes.T
        have, want = (x.var(dim=0, correction=0).sum() for x in (images @ scales, reports))
        self.image_mean.copy_(images.mean(dim=0))
        self.report_mean.copy_(reports.mean(dim=0))
        self.scales.copy_(scales * (want / have.clamp(min=1e-12)).sqrt())

    def forward(self, vectors: Tensor) -> Tensor:
        """Maps images' global vectors [N, D]."""
        with full_precision(vectors.device):
            centred = F.normalize(vectors.float(), dim=-1) - self.image_mean
            return centred @ self.scales + self.report_mean
