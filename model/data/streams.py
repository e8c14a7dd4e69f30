"""Training data as independent streams of rows. Nothing links a row of one to a row of another."""

import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.arrays import DataColumn, PaddedTokens
from medcycle.model.networks.tokens import PAD


@dataclass(frozen=True)
class Stream:
    """Named columns of equal length."""

    columns: Mapping[str, DataColumn]
    probabilities: NDArray[np.float64] | None = None  # of each row; else an epoch shows each once

    def __post_init__(self) -> None:
        lengths = {name: len(column) for name, column in self.columns.items()}
        if self.probabilities is not None:
            lengths["probabilities"] = len(self.probabilities)
        if len(set(lengths.values())) != 1:
            raise ValueError(f"A stream's columns must be equally long, and they are {lengths}.")

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def draws(self, size: int, seed: list[int]) -> Iterator[NDArray[np.int64]]:
        """Batches of rows without end. None holds a row twice: it would be its own negative."""
        generator, size = np.random.default_rng(seed), min(size, len(self))
        while True:
            if self.probabilities is None:
                order = generator.permutation(len(self))
                yield from order[: len(self) // size * size].reshape(-1, size)
            else:
                yield generator.choice(len(self), size, replace=False, p=self.probabilities)

    def batch(self, rows: NDArray[np.int64], bucket_rows: int) -> dict[str, Tensor]:
        """If there are several buckets, in order of the first text's length."""
        texts = [data for data in self.columns.values() if isinstance(data, PaddedTokens)]
        if texts and len(rows) > bucket_rows:
            rows = rows[np.argsort((texts[0][rows] != PAD).sum(axis=1), kind="stable")]
        return {name: torch.from_numpy(read(data, rows)) for name, data in self.columns.items()}


def read(column: DataColumn, rows: NDArray[np.int64]) -> NDArray:
    """Of a mapped file, all the rows are asked for at once. Left to page faults, they would come
    one after another, each with several times its size of neighbours."""
    if isinstance(column, np.memmap) and column.filename and hasattr(os, "posix_fadvise"):
        # Only a hint, so it may fail. Unlike mmap.madvise, it lets the training thread run.
        with suppress(OSError), Path(column.filename).open("rb", buffering=0) as file:
            size = column.strides[0]
            for start in (column.offset + rows * size).tolist():
                os.posix_fadvise(file.fileno(), start, size, os.POSIX_FADV_WILLNEED)
    return column[rows]


def steps_per_epoch(streams: Mapping[str, Stream], batch_size: int) -> int:
    """An epoch covers the largest stream, in full batches."""
    return max(1, max(map(len, streams.values())) // batch_size)


def epoch_batches(
    streams: Mapping[str, Stream], config: TrialConfig, epoch: int, skip: int = 0
) -> Iterator[dict[str, Tensor]]:
    """One epoch's batches but the first `skip`, in an order set by the seed and the epoch."""
    size, bucket_rows = config.train.batch_size, config.network.bucket_rows
    draws = [
        stream.draws(size, [config.seed, epoch, zlib.crc32(name.encode())])
        for name, stream in streams.items()
    ]
    for drawn in islice(zip(*draws, strict=True), skip, steps_per_epoch(streams, size)):
        rows_of = zip(streams.values(), drawn, strict=True)
        parts = (stream.batch(rows, bucket_rows) for stream, rows in rows_of)
        yield {name: column for part in parts for name, column in part.items()}
