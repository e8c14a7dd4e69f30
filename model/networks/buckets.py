"""Padded batches of vectors, and buckets that save computation on their padding.

A batch's rows are split into buckets, each only as long as its longest row. The maths stays the
same, and every loss still sees the whole batch. Lengths are read on the host, never from the
device.

Shapes: B batch, N sequence length, D width.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from medcycle.model.networks.devices import upload


class Vectors(NamedTuple):
    """A padded batch of vector sequences."""

    values: Tensor  # [B, N, D]
    mask: Tensor  # [B, N], True where real
    lengths: tuple[int, ...] = ()  # where each row's padding starts; empty if there is none

    def buckets(self, rows: int) -> list["Vectors"]:
        """Splits the batch into buckets of `rows` rows, each cut to its longest row."""
        values, masks = (cut(x, self.lengths, rows) for x in (self.values, self.mask))
        # A compiled layer would be compiled again for a mask that is a view of another.
        return [Vectors(part, mask.clone()) for part, mask in zip(values, masks, strict=True)]

    def unpadded(self) -> Tensor:
        """Returns the vectors of all rows without their padding, as [vectors, D].

        It uses `lengths`, because indexing by the mask would wait for the device.
        """
        flat = self.values.flatten(0, 1)
        if not self.lengths:
            return flat
        return flat.index_select(0, upload(self._within().flatten().nonzero()[:, 0], flat.device))

    def only(self, kept: Tensor) -> "Vectors":
        """Keeps the vectors that `kept` [B, N] marks, and moves them to the front of their rows.

        `kept` must be on the host.
        """
        kept = kept & self._within() if self.lengths else kept
        lengths = kept.sum(dim=1).clamp(min=1).tolist()
        order = (~kept).argsort(dim=1, stable=True)[:, : max(lengths)]
        real = upload(kept.gather(1, order), self.mask.device)
        order = upload(order, self.mask.device)
        values = self.values.take_along_dim(order[..., None], dim=1)
        return Vectors(values, self.mask.gather(1, order) & real, tuple(lengths))

    def _within(self) -> Tensor:
        """Returns a mask [B, N] on the host that is True up to each row's length."""
        return torch.arange(self.mask.shape[1]) < torch.tensor(self.lengths)[:, None]


def all_real(values: Tensor) -> Vectors:
    """Wraps vectors [B, N, D] that have no padding."""
    return Vectors(values, torch.ones(values.shape[:2], dtype=torch.bool, device=values.device))


def cut(x: Tensor, lengths: Sequence[int], rows: int) -> Iterator[Tensor]:
    """Yields x [B, N, ...] in buckets of `rows` rows, each cut to the longest of its `lengths`.

    This saves most if the rows are sorted by length.
    """
    for number, bucket in enumerate(x.split(rows) if len(x) > rows else [x]):
        longest = max(lengths[number * rows : (number + 1) * rows], default=x.shape[1])
        yield bucket[:, :longest] if longest < x.shape[1] else bucket


def by_bucket(function: Callable[[Vectors], Tensor], x: Vectors, rows: int) -> Vectors:
    """Applies a function to x one bucket at a time, and joins the results as [B, N, D].

    The function must treat each row on its own, and ignore padding.
    """
    if len(x.lengths) <= rows:
        return x._replace(values=function(x))
    longest = x.mask.shape[1]
    parts = map(function, x.buckets(rows))
    padded = [F.pad(part, (0, 0, 0, longest - part.shape[1])) for part in parts]
    return x._replace(values=torch.cat(padded))
