"""A method's classifier of the findings: its probabilities, and where it looked.

Shapes: B images, F channels, G cells a side, 13 findings.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

TYPICAL_IMAGES = 64


@dataclass(frozen=True)
class Typical:
    """The cells of an average training image. A map shows how an image departs from it."""

    cells: NDArray[np.float32]  # [F, G, G]


@dataclass(frozen=True)
class FindingClassifier:
    """A classifier in two steps, between which an image is a grid of cells."""

    cells: Callable[[Tensor], Tensor]  # pixels or cached features to [B, F, G, G]
    logits: Callable[[Tensor], Tensor]  # cells to [B, 13], with NaN for a finding that it lacks
    device: torch.device
    sees_uncropped: bool = False  # its cells cover the resized image, and not the backbone's crop

    def _cells_of(self, images: NDArray) -> Tensor:
        with torch.no_grad():
            return self.cells(torch.tensor(images, device=self.device))

    @torch.no_grad()
    def probabilities(self, batches: Iterable[NDArray]) -> NDArray:
        """Returns each finding's probability in each image, as [images, 13]."""
        found = [self.logits(self._cells_of(batch)).float().sigmoid().cpu() for batch in batches]
        return torch.cat(found).numpy()

    def typical(self, batches: Iterable[NDArray]) -> Typical:
        cells = torch.cat([self._cells_of(batch).cpu() for batch in batches])
        return Typical(cells.mean(dim=0).contiguous().numpy())

    def evidence(self, image: NDArray, typical: Typical, finding: int) -> NDArray:
        """Returns [G, G]: how much each cell raises a finding's logit above the typical image's.

        It is the gradient times the difference from that image, which for a linear classifier is
        exact.
        """
        cells = self._cells_of(image[None]).requires_grad_()
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad(self.logits(cells)[0, finding], cells)
        return (gradient[0].cpu().numpy() * (cells[0].detach().cpu().numpy() - typical.cells)).sum(
            0
        )
