"""Less padding with the same maths: a batch's rows are cut into buckets, each only as long as its
longest row. Every loss still sees the whole batch.

Shapes: B batch, N sequence length, D width. Lengths are read on the host, never from the device.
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
    lengths: tuple[int, ...] = ()  # if the rows differ: each one's end, after which is padding

    def buckets(self, rows: int) -> list["Vectors"]:
        values, masks = (cut(x, self.lengths, rows) for x in (self.values, self.mask))
        # A compiled layer would be compiled again for a mask that is a view of another.
        return [Vectors(part, mask.clone()) for part, mask in zip(values, masks, strict=True)]

    def unpadded(self) -> Tensor:
        """[real vectors, D]. Indexing by the mask would wait for the device to count them."""
        flat = self.values.flatten(0, 1)
        if not self.lengths:
            return flat
        return flat.index_select(0, upload(self._within().flatten().nonzero()[:, 0], flat.device))

    def only(self, kept: Tensor) -> "Vectors":
        """Of each row, the vectors that kept [B, N] on the host marks, moved to the front."""
        kept = kept & self._within() if self.lengths else kept
        lengths = kept.sum(dim=1).clamp(min=1).tolist()
        order = (~kept).argsort(dim=1, stable=True)[:, : max(lengths)]
        real, order = (upload(x, self.mask.device) for x in (kept.gather(1, order), order))
        values = self.values.take_along_dim(order[..., None], dim=1)
        return Vectors(values, self.mask.gather(1, order) & real, tuple(lengths))

    def _within(self) -> Tensor:
        return torch.arange(self.mask.shape[1]) < torch.tensor(self.lengths)[:, None]


def all_real(values: Tensor) -> Vectors:
    return Vectors(values, torch.ones(values.shape[:2], dtype=torch.bool, device=values.device))


def cut(x: Tensor, lengths: Sequence[int], rows: int) -> Iterator[Tensor]:
    """x [B, N, ...] as buckets of so many rows. It pays if the rows are in order of length."""
    for number, bucket in enumerate(x.split(rows) if len(x) > rows else [x]):
        longest = max(lengths[number * rows : (number + 1) * rows], default=x.shape[1])
        yield bucket[:, :longest] if longest < x.shape[1] else bucket


def by_bucket(function: Callable[[Vectors], Tensor], x: Vectors, rows: int) -> Vectors:
    """The function's [B, N, D] for x. It must treat each row alone, and pass over padding."""
    if len(x.lengths) <= rows:
        return x._replace(values=function(x))
    parts, longest = map(function, x.buckets(rows)), x.mask.shape[1]
    padded = [F.pad(part, (0, 0, 0, longest - part.shape[1])) for part in parts]
    return x._replace(values=torch.cat(padded))
