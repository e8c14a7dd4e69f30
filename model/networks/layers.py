"""The layers that the methods share: a pre-norm Transformer's, word embedding and pooling.

Shapes: B batch, N and M sequence lengths, D width, H heads, d = D / H. A mask is True where real.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from medcycle.model.config.trial import NetworkSettings, TrialConfig
from medcycle.model.networks.buckets import Vectors, by_bucket
from medcycle.model.networks.devices import upload
from medcycle.model.networks.tokens import PAD


class KeysValues(NamedTuple):
    """The projected keys and values that an attention layer attends over."""

    keys: Tensor  # [B, H, M, d]
    values: Tensor  # [B, H, M, d]


def linear(inputs: int, outputs: int) -> nn.Linear:
    """Builds a linear layer with Xavier weights and zero biases."""
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def patch_projection(channels: int, config: TrialConfig) -> nn.Sequential:
    """Builds the layer that projects a backbone's patch features to the Transformers' width."""
    return nn.Sequential(
        linear(channels, config.network.width), nn.ReLU(), nn.Dropout(config.image.dropout)
    )


def with_positions(x: Tensor, start: int = 0) -> Tensor:
    """Adds sinusoidal position encodings to x [B, N, D], counting from position `start`."""
    _, length, width = x.shape
    end = start + length
    return x + _sinusoids(max(256, 1 << end.bit_length()), width, x.device)[start:end]


@cache
def _sinusoids(count: int, width: int, device: torch.device) -> Tensor:
    """Returns position encodings [count, D]. They are cached to save eight kernel launches."""
    rates = torch.exp(torch.arange(0, width, 2, device=device) * (-math.log(10_000) / width))
    angles = torch.arange(count, device=device)[:, None] * rates  # [count, D / 2]
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


class Attention(nn.Module):
    """Multi-head attention. Keys are projected in a step of their own so they can be cached."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.dropout = dropout
        self.query, self.key, self.value, self.output = (linear(width, width) for _ in range(4))

    def project(self, x: Tensor) -> KeysValues:
        """Projects x [B, M, D] to the keys and values of each head."""
        return KeysValues(self._split(self.key(x)), self._split(self.value(x)))

    def forward(
        self, x: Tensor, source: KeysValues, mask: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        """Lets x [B, N, D] attend over the source's positions, or those that mask [B, M] marks."""
        attended = F.scaled_dot_product_attention(
            self._split(self.query(x)),
            *source,
            attn_mask=None if mask is None else mask[:, None, None],
            dropout_p=self.dropout if self.training else 0.0,
            is_causal=causal,
        )
        return self.output(attended.transpose(1, 2).flatten(2))

    def weights(self, x: Tensor, source: KeysValues) -> Tensor:
        """Returns the attention weights [B, H, N, M] of x over a source that has no padding."""
        queries = self._split(self.query(x))
        return (queries @ source.keys.mT / math.sqrt(queries.shape[-1])).softmax(dim=-1)

    def _split(self, x: Tensor) -> Tensor:
        """Splits [B, N, D] into heads, [B, H, N, d]."""
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)


def feed_forward(size: NetworkSettings) -> nn.Sequential:
    """Builds the feed-forward branch of a Transformer layer, with its norm and dropout."""
    return nn.Sequential(
        nn.LayerNorm(size.width),
        linear(size.width, size.feed_forward),
        nn.ReLU(),
        nn.Dropout(size.dropout),
        linear(size.feed_forward, size.width),
        nn.Dropout(size.dropout),
    )


class EncoderLayer(nn.Module):
    """One Transformer encoder layer: self-attention, then the feed-forward branch."""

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
    """A Transformer encoder over words or patches.

    An encoder that follows another is built with `positions=False`, so that position encodings are
    added only once.
    """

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


class DecoderLayer(nn.Module):
    """One Transformer decoder layer: causal self-attention, cross-attention and feed-forward."""

    def __init__(self, size: NetworkSettings) -> None:
        super().__init__()
        self.self_norm = nn.LayerNorm(size.width)
        self.memory_norm = nn.LayerNorm(size.width)
        self.self_attention = Attention(size.width, size.heads, size.dropout)
        self.memory_attention = Attention(size.width, size.heads, size.dropout)
        self.dropout = nn.Dropout(size.dropout)
        self.feed_forward = feed_forward(size)

    def forward(
        self, x: Tensor, memory: KeysValues, mask: Tensor, past: KeysValues | None
    ) -> tuple[Tensor, KeysValues]:
        """Returns the layer's output for x, and the keys and values of all the tokens so far."""
        normed = self.self_norm(x)
        seen = self.self_attention.project(normed)
        if past is not None:
            seen = KeysValues(*(torch.cat(pair, dim=2) for pair in zip(past, seen, strict=True)))
        # Padding follows the words, so the causal mask already hides it from them.
        x = x + self.dropout(self.self_attention(normed, seen, causal=past is None))
        queries = self.memory_norm(x).reshape(len(mask), -1, x.shape[-1])  # [B, beams * N, D]
        x = x + self.dropout(self.memory_attention(queries, memory, mask)).reshape(x.shape)
        return x + self.feed_forward(x), seen


class WordEmbedding(nn.Embedding):
    """A table of word vectors, scaled by the root of their width.

    They start smaller than the position encodings, as in MedCycle's released code. The model then
    learns word order early, which it needs in order to tell what a negation covers.
    """

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.3 / math.sqrt(self.embedding_dim))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) * math.sqrt(self.embedding_dim)

    def text(self, tokens: Tensor) -> Vectors:
        """Embeds padded tokens [B, N], with their mask and lengths. Pass the tokens on the host."""
        ids = upload(tokens, self.weight.device)
        return Vectors(self(ids), ids != PAD, text_lengths(tokens))


def text_lengths(tokens: Tensor) -> tuple[int, ...]:
    """Counts the tokens in each row of [B, N] that are not padding."""
    return tuple((tokens != PAD).sum(dim=1).tolist())


class SelfAttentivePooling(nn.Module):
    """Makes a global vector of length 1 as a learned weighted sum of N local vectors."""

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
