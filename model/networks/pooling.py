"""Pools local vectors into one global vector, which is put in front of them.

Shapes: B batch, N local vectors, D width.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.layers import linear


class SelfAttentivePooling(nn.Module):
    """Makes a global vector of length 1 as a learned weighted sum of the local vectors."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.importance = nn.Sequential(linear(width, width), nn.Tanh(), linear(width, 1))

    def shares(self, local: Vectors) -> Tensor:
        """Returns each local vector's weight in the sum, as [B, N, 1]."""
        scores = self.importance(local.values).masked_fill(~local.mask[..., None], -torch.inf)
        return scores.softmax(dim=1)

    def forward(self, local: Vectors) -> Vectors:
        """Returns [B, 1 + N, D]: the global vector, then the local ones."""
        pooled = (self.shares(local) * local.values).sum(dim=1, keepdim=True)  # [B, 1, D]
        values = torch.cat([F.normalize(pooled, dim=-1), local.values], dim=1)
        lengths = tuple(1 + length for length in local.lengths)
        return Vectors(values, F.pad(local.mask, (1, 0), value=True), lengths)


def kind_embedding(width: int) -> nn.Parameter:
    """Builds the learned vectors [2, D] that mark a vector as global or as local."""
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(2, width)))


def with_kinds(values: Tensor, kinds: Tensor) -> Tensor:
    """Adds kinds[0] to the global vector of [B, 1 + N, D], and kinds[1] to the local ones."""
    is_global = torch.arange(values.shape[1], device=values.device) == 0
    return values + torch.where(is_global[:, None], kinds[0], kinds[1])
