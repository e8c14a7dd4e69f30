"""The Transformer decoder, for whole reports in training and for one token at a time with a cache.

Shapes: B reports, K beams, T tokens, M memory vectors, D width, V vocabulary.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from medcycle.model.config.trial import NetworkSettings
from medcycle.model.networks.buckets import Vectors, cut
from medcycle.model.networks.devices import upload
from medcycle.model.networks.layers import (
    Attention,
    KeysValues,
    feed_forward,
    linear,
    text_lengths,
    with_positions,
)
from medcycle.model.networks.tokens import PAD, START


@dataclass
class Cache:
    """What each layer has already projected. The memory's part is shared by a report's beams."""

    memory: list[KeysValues]  # per layer, B rows
    mask: Tensor  # [B, M]
    past: list[KeysValues | None]  # per layer, B * K rows
    length: int = 0

    def keep_beams(self, rows: Tensor) -> None:
        self.past = [past and KeysValues(past.keys[rows], past.values[rows]) for past in self.past]

    def keep_reports(self, rows: Tensor) -> None:
        self.memory = [KeysValues(keys[rows], values[rows]) for keys, values in self.memory]
        self.mask = self.mask[rows]


class DecoderLayer(nn.Module):
    def __init__(self, size: NetworkSettings) -> None:
        super().__init__()
        self.self_norm, self.memory_norm = nn.LayerNorm(size.width), nn.LayerNorm(size.width)
        self.self_attention = Attention(size.width, size.heads, size.dropout)
        self.memory_attention = Attention(size.width, size.heads, size.dropout)
        self.dropout = nn.Dropout(size.dropout)
        self.feed_forward = feed_forward(size)

    def forward(
        self, x: Tensor, memory: KeysValues, mask: Tensor, past: KeysValues | None
    ) -> tuple[Tensor, KeysValues]:
        normed = self.self_norm(x)
        seen = self.self_attention.project(normed)
        if past is not None:
            seen = KeysValues(*(torch.cat(pair, dim=2) for pair in zip(past, seen, strict=True)))
        # Padding follows the words, so the causal mask already hides it from them.
        x = x + self.dropout(self.self_attention(normed, seen, causal=past is None))
        queries = self.memory_norm(x).reshape(len(mask), -1, x.shape[-1])  # [B, K * T, D]
        x = x + self.dropout(self.memory_attention(queries, memory, mask)).reshape(x.shape)
        return x + self.feed_forward(x), seen


class Decoder(nn.Module):
    def __init__(self, size: NetworkSettings, words: nn.Embedding) -> None:
        super().__init__()
        self.words, self.bucket_rows = words, size.bucket_rows
        self.dropout = nn.Dropout(size.dropout)
        self.layers = nn.ModuleList(DecoderLayer(size) for _ in range(size.decoder_layers))
        self.norm = nn.LayerNorm(size.width)
        self.output = linear(size.width, words.num_embeddings)

    def start(self, memory: Vectors) -> Cache:
        projected = [
            layer.memory_attention.project(memory.values)  # type: ignore[union-attr, operator]
            for layer in self.layers
        ]
        return Cache(projected, memory.mask, [None] * len(projected))

    def forward(self, tokens: Tensor, cache: Cache) -> Tensor:
        """Next-token logits [B * K, T, V]. After the first call on a cache, T must be 1."""
        x = self.dropout(with_positions(self.words(tokens), cache.length))
        for i, layer in enumerate(self.layers):
            x, cache.past[i] = layer(x, cache.memory[i], cache.mask, cache.past[i])
        cache.length += tokens.shape[1]
        return self.output(self.norm(x))

    def surprise(self, memory: Vectors, reports: Tensor) -> Tensor:
        """-log p of each real token of reports [B, T], given those before it, all summed."""
        rows, ids = self.bucket_rows, upload(reports, memory.values.device)
        texts = cut(ids, text_lengths(reports), rows)
        return torch.stack(list(map(self._surprise, memory.buckets(rows), texts))).sum()

    def _surprise(self, memory: Vectors, reports: Tensor) -> Tensor:
        previous = F.pad(reports[:, :-1], (1, 0), value=START)
        logits = self(previous, self.start(memory))
        return F.cross_entropy(
            logits.flatten(0, 1).float(), reports.flatten(), ignore_index=PAD, reduction="sum"
        )
