"""Draws batches from a method's streams of training rows.

The streams are independent: nothing links a row of one to a row of another.
"""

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


def epoch_batches(
    streams: Mapping[str, "Stream"], config: TrialConfig, epoch: int, skip: int = 0
) -> Iterator[dict[str, Tensor]]:
    """Yields one epoch's batches after the first `skip`, in an order set by the seed and the epoch.

    A batch holds every column of every stream, by the column's name.
    """
    size = config.train.batch_size
    draws = [
        stream.draws(size, [config.seed, epoch, zlib.crc32(name.encode())])
        for name, stream in streams.items()
    ]
    for drawn in islice(zip(*draws, strict=True), skip, steps_per_epoch(streams, size)):
        batch = {}
        for stream, rows in zip(streams.values(), drawn, strict=True):
            batch.update(stream.batch(rows, config.network.bucket_rows))
        yield batch


def steps_per_epoch(streams: Mapping[str, "Stream"], batch_size: int) -> int:
    """Returns the number of full batches in the largest stream, and at least 1."""
    return max(
        1, max(stream.epoch_rows or len(stream) for stream in streams.values()) // batch_size
    )


@dataclass(frozen=True)
class Stream:
    """Named columns of equal length, whose rows are drawn together."""

    columns: Mapping[str, DataColumn]
    probabilities: NDArray[np.float64] | None = None  # of each row; else all are drawn in turn
    epoch_rows: int = 0  # how many rows an epoch draws, if not as many as there are

    def __post_init__(self) -> None:
        lengths = {name: len(column) for name, column in self.columns.items()}
        if self.probabilities is not None:
            lengths["probabilities"] = len(self.probabilities)
        if len(set(lengths.values())) != 1:
            raise ValueError(f"A stream's columns must be equally long, and they are {lengths}.")

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def draws(self, size: int, seed: list[int]) -> Iterator[NDArray[np.int64]]:
        """Yields the row numbers of one random batch after another, without end.

        No batch holds a row twice, since a contrastive loss would make it its own negative.
        """
        generator = np.random.default_rng(seed)
        size = min(size, len(self))
        while True:
            if self.probabilities is None:
                order = generator.permutation(len(self))
                yield from order[: len(self) // size * size].reshape(-1, size)
            else:
                yield generator.choice(len(self), size, replace=False, p=self.probabilities)

    def batch(self, rows: NDArray[np.int64], bucket_rows: int) -> dict[str, Tensor]:
        """Returns these rows of each column as tensors.

        More than `bucket_rows` rows are sorted by the length of the first column of texts, so that
        the network can pad texts of like length together.
        """
        texts = [data for data in self.columns.values() if isinstance(data, PaddedTokens)]
        if texts and len(rows) > bucket_rows:
            rows = rows[np.argsort((texts[0][rows] != PAD).sum(axis=1), kind="stable")]
        return {name: torch.from_numpy(read(data, rows)) for name, data in self.columns.items()}


def read(column: DataColumn, rows: NDArray[np.int64]) -> NDArray:
    """Returns these rows of a column. If it is a mapped file, the kernel fetches them all at once.

    Left to page faults, the rows would come one after another, each with several times its size of
    neighbours.
    """
    if isinstance(column, np.memmap) and column.filename and hasattr(os, "posix_fadvise"):
        # It is only a hint, so it may fail. Unlike mmap.madvise, it lets the training thread run.
        with suppress(OSError), Path(column.filename).open("rb", buffering=0) as file:
            size = column.strides[0]
            for start in (column.offset + rows * size).tolist():
                os.posix_fadvise(file.fileno(), start, size, os.POSIX_FADV_WILLNEED)
    return column[rows]
