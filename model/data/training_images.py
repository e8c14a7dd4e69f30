"""A table of training images with their pixels, which always agree row for row."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from medcycle.model.data.caches import CORRUPT_SHARE, PixelCache


@dataclass(frozen=True, eq=False)
class TrainingImages:
    """Only decoding shows which images are skipped, so no row is given out before it."""

    _listed: pl.DataFrame
    _digest: str
    _skipped: dict[str, list[tuple[int, str]]]  # see Corpus.skipped
    _size: int
    _cache: Path
    _whole: bool = False  # see `decode`

    @property
    def noted(self) -> list[tuple[int, str]]:
        """The rows that are known to be skipped, and why. It decodes nothing."""
        return self._skipped.get(self._digest, [])

    @property
    def count(self) -> int:
        return len(self._listed) - len(self.noted)

    @cached_property
    def listed(self) -> PixelCache:
        """Of all the rows. Naming it decodes nothing."""
        paths, keys = self._listed["path"].to_list(), self._listed["key"].to_list()
        tolerated = int(CORRUPT_SHARE * len(paths))
        return PixelCache(
            paths, keys, self._size, self._cache, tolerated=tolerated, whole=self._whole
        )

    @cached_property
    def pixels(self) -> PixelCache:
        pixels = self.listed
        if self._digest not in self._skipped:
            self._skipped[self._digest] = list(pixels.skipped().items())
        return replace(pixels, without={row for row, _ in self.noted})

    @cached_property
    def table(self) -> pl.DataFrame:
        without = list(self.pixels.without or ())
        return self._listed.filter(~pl.int_range(pl.len()).is_in(without))
