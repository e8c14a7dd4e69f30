"""The global vector of MedCycle and MedRAT, which stands before the local ones.

Shapes: B batch, N local vectors, D width.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.layers import linear


class SelfAttentivePooling(nn.Module):
    """MedCycle's Section 3.2: a learned weighted sum of the locals, of length 1."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.importance = nn.Sequential(linear(width, width), nn.Tanh(), linear(width, 1))

    def shares(self, local: Vectors) -> Tensor:
        """[B, N, 1]."""
        scores = self.importance(local.values).masked_fill(~local.mask[..., None], -torch.inf)
        return scores.softmax(dim=1)

    def forward(self, local: Vectors) -> Vectors:
        pooled = (self.shares(local) * local.values).sum(dim=1, keepdim=True)  # [B, 1, D]
        values = torch.cat([F.normalize(pooled, dim=-1), local.values], dim=1)
        lengths = tuple(1 + length for length in local.lengths)
        return Vectors(values, F.pad(local.mask, (1, 0), value=True), lengths)


def with_kinds(values: Tensor, kinds: Tensor) -> Tensor:
    """[B, 1 + N, D], each vector marked as global or local by its row of kinds [2, D]."""
    is_global = torch.arange(values.shape[1], device=values.device) == 0
    return values + torch.where(is_global[:, None], kinds[0], kinds[1])
