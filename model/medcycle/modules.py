"""The parts that are MedCycle's own: the mappings and the discriminator.

Shapes: B batch, N local vectors, D width. A representation z is [B, 1 + N, D], its global first.
"""

import torch
from torch import Tensor, nn

from medcycle.model.config.trial import NetworkSettings
from medcycle.model.networks.buckets import Vectors, by_bucket
from medcycle.model.networks.layers import Attention, linear


class SpaceMapping(nn.Module):
    """I2R or R2I: one self-attention layer over the global and local vectors, with no residual."""

    def __init__(self, size: NetworkSettings) -> None:
        super().__init__()
        self.attention = Attention(size.width, size.heads, size.dropout)
        self.bucket_rows = size.bucket_rows

    def forward(self, z: Vectors, global_only: bool = False) -> Vectors:
        """Maps z to the other space. With `global_only`, it computes only the global vector."""
        if not global_only:
            return by_bucket(self._map, z, self.bucket_rows)
        buckets = z.buckets(self.bucket_rows) if z.lengths else [z]
        return Vectors(torch.cat([self._map(bucket, 1) for bucket in buckets]), z.mask[:, :1])

    def _map(self, z: Vectors, wanted: int | None = None) -> Tensor:
        """Lets the first `wanted` vectors of z, or all of them, attend over z."""
        return self.attention(z.values[:, :wanted], self.attention.project(z.values), z.mask)


class Discriminator(nn.Sequential):
    """An MLP that gives each vector of [rows, D] the logit that it has been through a mapping."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        for _ in range(2):
            self.extend(
                [linear(width, width), nn.BatchNorm1d(width), nn.LeakyReLU(), nn.Dropout(dropout)]
            )
        self.append(linear(width, 1))
