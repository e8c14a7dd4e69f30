"""Training data as independent streams of rows. Nothing links a row of one to a row of another."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count, islice
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from medcycle.model.tokens import PAD


class Column(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, rows: NDArray[np.int64], /) -> NDArray: ...


@dataclass(frozen=True)
class PaddedTokens:
    """Token rows, of which a batch keeps only as much padding as its longest row needs."""

    tokens: NDArray[np.int32]  # [rows, wordings, tokens]

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        # The wording follows from the batch's rows, so it varies with the shuffle, statelessly.
        batch = self.tokens[rows, (rows + rows.sum()) % self.tokens.shape[1]]
        return batch[:, : (batch != PAD).sum(axis=1).max()].astype(np.int64)


@dataclass(frozen=True)
class Stream:
    """Named columns of equal length."""

    columns: Mapping[str, Column]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def batches(self, size: int, seed: list[int], skip: int = 0) -> Iterator[dict[str, Tensor]]:
        """Shuffled batches without end. None holds a row twice: it would be its own negative."""
        generator = np.random.default_rng(seed)
        size = min(size, len(self))
        orders = (generator.permutation(len(self))[: len(self) // size * size] for _ in count())
        for rows in islice((r for order in orders for r in order.reshape(-1, size)), skip, None):
            yield {name: torch.from_numpy(data[rows]) for name, data in self.columns.items()}


def steps_per_epoch(streams: Mapping[str, Stream], batch_size: int) -> int:
    """An epoch covers the largest stream, in full batches."""
    return max(1, max(map(len, streams.values())) // batch_size)


def epoch_batches(
    streams: Mapping[str, Stream], batch_size: int, seed: int, epoch: int, skip: int = 0
) -> Iterator[dict[str, Tensor]]:
    """One epoch's batches but the first `skip`, in an order set by the seed and the epoch."""
    sources = [
        stream.batches(batch_size, [seed, epoch, zlib.crc32(name.encode())], skip)
        for name, stream in streams.items()
    ]
    for _ in range(skip, steps_per_epoch(streams, batch_size)):
        yield {name: column for source in sources for name, column in next(source).items()}
