"""The parts that are MedCycle's own: the global vector, the mappings and the discriminator.

Shapes: B batch, N local vectors, D width. A representation z is [B, 1 + N, D], its global first.
"""

import torch
from torch import nn
from torch.nn import functional as F

from medcycle.model.layers import Attention, Vectors, linear


class SelfAttentivePooling(nn.Module):
    """Section 3.2: the global vector is a learned weighted sum of the locals, of length 1."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.importance = nn.Sequential(linear(width, width), nn.Tanh(), linear(width, 1))

    def forward(self, local: Vectors) -> Vectors:
        scores = self.importance(local.values).masked_fill(~local.mask[..., None], -torch.inf)
        pooled = (scores.softmax(dim=1) * local.values).sum(dim=1, keepdim=True)  # [B, 1, D]
        values = torch.cat([F.normalize(pooled, dim=-1), local.values], dim=1)
        return Vectors(values, F.pad(local.mask, (1, 0), value=True))


class SpaceMapping(nn.Module):
    """I2R or R2I: one self-attention layer over the global and local vectors, with no residual."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention = Attention(width, heads, dropout)

    def forward(self, z: Vectors, global_only: bool = False) -> Vectors:
        """With `global_only`, the mapped locals are not computed."""
        wanted = slice(1 if global_only else None)
        mapped = self.attention(z.values[:, wanted], self.attention.project(z.values), z.mask)
        return Vectors(mapped, z.mask[:, wanted])


class Discriminator(nn.Sequential):
    """[any, D] to [any, 1]: the logit that a vector has been through a mapping."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        for _ in range(2):
            self.extend(
                [linear(width, width), nn.BatchNorm1d(width), nn.LeakyReLU(), nn.Dropout(dropout)]
            )
        self.append(linear(width, 1))
