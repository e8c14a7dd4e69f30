"""The learned memory that patches and words share, in R2Gen-CMN and MedRAT.

Shapes: Q querying vectors, M memory vectors, D width, H heads, d = D / H.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from medcycle.errors import InputError
from medcycle.model.config.settings import Settings, setting
from medcycle.model.config.trial import NetworkSettings
from medcycle.model.networks.layers import KeysValues, WordEmbedding, linear


class MemorySettings(Settings):
    size: int = setting(2048, "Number of vectors in the memory of patches and words", least=1)
    top: int = setting(32, "Number of best-matching memory vectors that each head reads", least=1)

    def __post_init__(self) -> None:
        if self.top > self.size:
            raise InputError(f"memory.top ({self.top}) exceeds memory.size ({self.size}).")


class SharedMemory(nn.Module):
    """A matrix of learned vectors, which each patch or word queries by top-k attention.

    Call `project` once for each batch. All the batch's queries then read that projection.
    """

    projected: KeysValues  # each [H, M, d]

    def __init__(self, size: NetworkSettings, own: MemorySettings, *, normalise: bool) -> None:
        super().__init__()
        width = size.width
        self.heads = size.heads
        self.top = own.top
        self.normalise = normalise
        self.matrix = nn.Parameter(torch.randn(own.size, width) / width)
        self.query, self.key, self.value, self.output = (linear(width, width) for _ in range(4))
        self.dropout = nn.Dropout(size.dropout)

    def project(self) -> None:
        """Projects the matrix to keys and values, and keeps them for the calls that follow."""
        keys, values = (self._split(layer(self.matrix)) for layer in (self.key, self.value))
        self.projected = KeysValues(self._scaled(keys), values)

    def forward(self, x: Tensor) -> Tensor:
        """Adds to each vector of x [..., D] what it reads from the memory."""
        keys, values = self.projected
        queries = self._scaled(self._split(self.query(x.flatten(0, -2))))
        # The authors' code divides by the root of d after normalising too.
        best, places = (queries / math.sqrt(keys.shape[-1]) @ keys.mT).topk(self.top)
        shares = self.dropout(best.softmax(dim=-1)).to(values.dtype)  # [H, Q, top]
        # A product with zeros in it: gathering each query's values would take as much memory.
        weights = shares.new_zeros(*places.shape[:2], keys.shape[1]).scatter(-1, places, shares)
        return x + self.output((weights @ values).transpose(0, 1).flatten(1)).reshape(x.shape)

    def _split(self, x: Tensor) -> Tensor:
        """Splits [Q, D] into heads, [H, Q, d]."""
        return x.unflatten(-1, (self.heads, -1)).transpose(0, 1)

    def _scaled(self, x: Tensor) -> Tensor:
        return F.normalize(x, dim=-1) if self.normalise else x


class RememberingWords(WordEmbedding):
    """A word embedding whose vectors then pass through a `SharedMemory`."""

    def __init__(self, count: int, width: int, memory: SharedMemory) -> None:
        super().__init__(count, width)
        self.memory = memory

    def forward(self, input: Tensor) -> Tensor:
        return self.memory(super().forward(input))
