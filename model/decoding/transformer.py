"""Our own decoder: a Transformer that writes the words of the training reports' vocabulary.

Shapes: B reports, K beams, T tokens, M memory vectors, D width, H heads, V token ids.
"""

from contextlib import ExitStack
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from medcycle.model.config.trial import GenerateSettings, NetworkSettings
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.decoding.decoder import Constraint, WordDecoder
from medcycle.model.decoding.search import beam_search, most_typical, sample, token_bans
from medcycle.model.networks.buckets import Vectors, cut
from medcycle.model.networks.devices import upload
from medcycle.model.networks.layers import (
    Attention,
    DecoderLayer,
    KeysValues,
    linear,
    text_lengths,
    with_positions,
)
from medcycle.model.networks.tokens import END, PAD, START


@dataclass
class Cache:
    """The keys and values that each layer has already projected, for writing token by token."""

    memory: list[KeysValues]  # per layer, B rows. A report's beams share them
    mask: Tensor  # [B, M]
    past: list[KeysValues | None]  # per layer, B * K rows
    length: int = 0

    def keep_beams(self, rows: Tensor) -> None:
        """Keeps the past of these beams, in this order."""
        self.past = [past and KeysValues(past.keys[rows], past.values[rows]) for past in self.past]

    def keep_reports(self, rows: Tensor) -> None:
        """Keeps the memory of only these reports, once the others have ended."""
        self.memory = [KeysValues(keys[rows], values[rows]) for keys, values in self.memory]
        self.mask = self.mask[rows]


class TransformerDecoder(WordDecoder):
    """A Transformer decoder with one token for each word of the vocabulary.

    Its caller makes the embedding `words`, so that a report encoder can share it. Any rows that it
    has beyond the vocabulary are spare tokens.
    """

    def __init__(
        self, size: NetworkSettings, words: nn.Embedding, vocabulary: Vocabulary, max_tokens: int
    ) -> None:
        super().__init__(vocabulary, max_tokens)
        self.bucket_rows = size.bucket_rows
        self.words = words
        self.dropout = nn.Dropout(size.dropout)
        self.layers = nn.ModuleList(DecoderLayer(size) for _ in range(size.decoder_layers))
        self.norm = nn.LayerNorm(size.width)
        self.output = linear(size.width, words.num_embeddings)

    def start(self, memory: Vectors) -> Cache:
        """Projects the memory for each layer, and returns the cache that `forward` takes."""
        projected = [attention.project(memory.values) for attention in self._memory_attentions()]
        return Cache(projected, memory.mask, [None] * len(projected))

    def forward(self, tokens: Tensor, cache: Cache) -> Tensor:
        """Returns next-token logits [B * K, T, V]. After a cache's first call, T must be 1."""
        x = self.dropout(with_positions(self.words(tokens), cache.length))
        for i, layer in enumerate(self.layers):
            x, cache.past[i] = layer(x, cache.memory[i], cache.mask, cache.past[i])
        cache.length += tokens.shape[1]
        return self.output(self.norm(x))

    @property
    def max_steps(self) -> int:
        return self.max_tokens - 1  # as in training, where END follows

    def lengths(self, tokens: Tensor) -> Tensor:
        return (tokens != END).sum(dim=-1)

    def negative_log_likelihood(self, memory: Vectors, targets: Tensor) -> Tensor:
        ids = upload(targets, memory.values.device)
        buckets = cut(ids, text_lengths(targets), self.bucket_rows)
        sums = []
        for vectors, tokens in zip(memory.buckets(self.bucket_rows), buckets, strict=True):
            previous = F.pad(tokens[:, :-1], (1, 0), value=START)
            logits = self(previous, self.start(vectors)).flatten(0, 1).float()
            sums.append(
                F.cross_entropy(logits, tokens.flatten(), ignore_index=PAD, reduction="sum")
            )
        return torch.stack(sums).sum()

    def search(
        self, memory: Vectors, settings: GenerateSettings, constraint: Constraint | None = None
    ) -> list[list[int]]:
        """Runs a beam search or, with `generate.draws`, takes the most typical of many samples."""
        bans = token_bans(self.vocabulary, settings, memory.mask.device)
        if not settings.draws:
            return beam_search(
                self, memory, settings.beam_size, settings.length_penalty, constraint, bans
            )
        samples = sample(self, memory, settings.draws, settings.min_tokens, constraint, bans)
        return [most_typical(own, self.vocabulary, settings.min_tokens) for own in samples]

    def attention(self, memory: Vectors, tokens: list[int]) -> Tensor:
        """Returns each word's attention over the memory, as a mean over layers and heads."""
        weights: list[Tensor] = []  # per layer, [1, H, T, M]

        def record(attention: Attention, inputs: tuple) -> None:
            weights.append(attention.weights(*inputs[:2]))

        ids = torch.tensor([START, *tokens], device=memory.mask.device)
        with ExitStack() as hooks:
            for attention in self._memory_attentions():
                hooks.enter_context(attention.register_forward_pre_hook(record))
            self(ids[None, :-1], self.start(memory))
        return torch.cat(weights).mean(dim=(0, 1))[ids[1:] < self.first_spare_token]

    def _memory_attentions(self) -> list[Attention]:
        return [layer.memory_attention for layer in self.layers if isinstance(layer, DecoderLayer)]
