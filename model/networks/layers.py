"""Pre-norm Transformer pieces that the methods share.

Shapes: B batch, N and M sequence lengths, D width, H heads, d = D / H. A mask is True where real.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from medcycle.model.config.trial import NetworkSettings
from medcycle.model.networks.buckets import Vectors, by_bucket
from medcycle.model.networks.devices import upload
from medcycle.model.networks.tokens import PAD


class KeysValues(NamedTuple):
    keys: Tensor  # [B, H, M, d]
    values: Tensor  # [B, H, M, d]


def linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def with_positions(x: Tensor, start: int = 0) -> Tensor:
    """[B, N, D] plus the sinusoids of positions start, start + 1, ..."""
    _, length, width = x.shape
    end = start + length
    return x + _sinusoids(max(256, 1 << end.bit_length()), width, x.device)[start:end]


@cache
def _sinusoids(count: int, width: int, device: torch.device) -> Tensor:
    """[count, D]. Kept, since making them costs the host eight launches."""
    rates = torch.exp(torch.arange(0, width, 2, device=device) * (-math.log(10_000) / width))
    angles = torch.arange(count, device=device)[:, None] * rates  # [count, D / 2]
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


class Attention(nn.Module):
    """Multi-head attention. Keys are projected in a step of their own so they can be cached."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.query, self.key, self.value, self.output = (linear(width, width) for _ in range(4))

    def project(self, x: Tensor) -> KeysValues:
        return KeysValues(self._split(self.key(x)), self._split(self.value(x)))

    def forward(
        self, x: Tensor, source: KeysValues, mask: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        """x [B, N, D] attends over the source's M positions, those of mask [B, M] if given."""
        attended = F.scaled_dot_product_attention(
            self._split(self.query(x)),
            *source,
            attn_mask=None if mask is None else mask[:, None, None],
            dropout_p=self.dropout if self.training else 0.0,
            is_causal=causal,
        )
        return self.output(attended.transpose(1, 2).flatten(2))

    def weights(self, x: Tensor, source: KeysValues) -> Tensor:
        """[B, H, N, M]: how much x attends to each position of an unmasked source."""
        queries = self._split(self.query(x))
        return (queries @ source.keys.mT / math.sqrt(queries.shape[-1])).softmax(dim=-1)

    def _split(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)


def feed_forward(size: NetworkSettings) -> nn.Sequential:
    """The position-wise branch of a layer, from its norm to its dropout."""
    return nn.Sequential(
        nn.LayerNorm(size.width),
        linear(size.width, size.feed_forward),
        nn.ReLU(),
        nn.Dropout(size.dropout),
        linear(size.feed_forward, size.width),
        nn.Dropout(size.dropout),
    )


class EncoderLayer(nn.Module):
    def __init__(self, size: NetworkSettings) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size.width)
        self.attention = Attention(size.width, size.heads, size.dropout)
        self.dropout = nn.Dropout(size.dropout)
        self.feed_forward = feed_forward(size)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        normed = self.norm(x)
        x = x + self.dropout(self.attention(normed, self.attention.project(normed), mask))
        return x + self.feed_forward(x)


class Encoder(nn.Module):
    """Positions, then Transformer layers, over words or patches. One that follows another encoder
    adds no `positions`."""

    def __init__(self, size: NetworkSettings, layers: int, *, positions: bool = True) -> None:
        super().__init__()
        self.positions = positions
        self.dropout = nn.Dropout(size.dropout)
        self.layers = nn.ModuleList(EncoderLayer(size) for _ in range(layers))
        self.norm = nn.LayerNorm(size.width)
        self.bucket_rows = size.bucket_rows

    def forward(self, x: Vectors) -> Vectors:
        return by_bucket(self._encode, x, self.bucket_rows)

    def _encode(self, x: Vectors) -> Tensor:
        values = self.dropout(with_positions(x.values)) if self.positions else x.values
        for layer in self.layers:
            values = layer(values, x.mask)
        return self.norm(values)


class WordEmbedding(nn.Embedding):
    """A look-up table whose vectors start smaller than the positions added to them, as in the
    authors' code. Word order then shows early, and a denial's reach depends on it."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.3 / math.sqrt(self.embedding_dim))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) * math.sqrt(self.embedding_dim)

    def text(self, tokens: Tensor) -> Vectors:
        """Of padded tokens [B, N], which are best left on the host."""
        ids = upload(tokens, self.weight.device)
        return Vectors(self(ids), ids != PAD, text_lengths(tokens))


def text_lengths(tokens: Tensor) -> tuple[int, ...]:
    return tuple((tokens != PAD).sum(dim=1).tolist())
