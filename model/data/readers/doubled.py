"""Kaggle's downloads may hold their files twice: in sample/, and again in sample/sample/."""

from functools import cached_property
from pathlib import Path

import polars as pl

from medcycle.model.data.readers.data_set import stamp
from medcycle.model.data.readers.disk import Disk


class UndoubledDisk(Disk):
    @cached_property
    def files(self) -> pl.DataFrame:
        """Less each file of an inner folder that the outer one has too, with the same size."""
        files = super().files
        for inner in filter(_named_as_parent, self.walked):
            outer, listed = str(Path(inner).parent), set(files["path"])
            inside = files.filter(pl.col("path").str.starts_with(f"{inner}/"))["path"]
            twins = ((path, outer + path.removeprefix(inner)) for path in inside)
            copies = [a for a, b in twins if b in listed and stamp(a)[0] == stamp(b)[0]]
            files = files.filter(~pl.col("path").is_in(copies))
        return files


def _named_as_parent(folder: str) -> bool:
    above, _, name = folder.rpartition("/")
    return above.endswith(f"/{name}")
