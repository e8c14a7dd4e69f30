"""The learned memory that patches and words share, in R2Gen-CMN and MedRAT.

Shapes: Q querying vectors, M memory vectors, D width, H heads, d = D / H.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from medcycle.model.config.memory import MemorySettings
from medcycle.model.config.trial import NetworkSettings
from medcycle.model.networks.layers import KeysValues, WordEmbedding, linear


class SharedMemory(nn.Module):
    """Call `project` once for each batch. All the batch's queries then read that projection."""

    projected: KeysValues  # each [H, M, d]

    def __init__(self, size: NetworkSettings, own: MemorySettings, *, normalise: bool) -> None:
        super().__init__()
        self.heads, self.top, self.normalise, width = size.heads, own.top, normalise, size.width
        self.matrix = nn.Parameter(torch.randn(own.size, width) / width)
        self.query, self.key, self.value, self.output = (linear(width, width) for _ in range(4))
        self.dropout = nn.Dropout(size.dropout)

    def project(self) -> None:
        keys, values = (self._split(layer(self.matrix)) for layer in (self.key, self.value))
        self.projected = KeysValues(self._scaled(keys), values)

    def forward(self, x: Tensor) -> Tensor:
        """[..., D]: each vector plus the memory's answer to it."""
        keys, values = self.projected
        queries = self._scaled(self._split(self.query(x.flatten(0, -2))))
        # The authors' code divides by the root of d after normalising too.
        best, places = (queries / math.sqrt(keys.shape[-1]) @ keys.mT).topk(self.top)
        shares = self.dropout(best.softmax(dim=-1)).to(values.dtype)  # [H, Q, top]
        # A product with zeros in it: gathering each query's values would take as much memory.
        weights = shares.new_zeros(*places.shape[:2], keys.shape[1]).scatter(-1, places, shares)
        return x + self.output((weights @ values).transpose(0, 1).flatten(1)).reshape(x.shape)

    def _split(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(0, 1)

    def _scaled(self, x: Tensor) -> Tensor:
        return F.normalize(x, dim=-1) if self.normalise else x


class RememberingWords(WordEmbedding):
    """Word vectors that have passed the memory."""

    def __init__(self, count: int, width: int, memory: SharedMemory) -> None:
        super().__init__(count, width)
        self.memory = memory

    def forward(self, input: Tensor) -> Tensor:
        return self.memory(super().forward(input))
