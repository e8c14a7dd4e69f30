"""Tables that stand in for long lists of records."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import polars as pl

R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class Rows(Generic[R]):
    """A table as records, made as they are asked for: a table pickles at once, and objects not."""

    table: pl.DataFrame
    records: Callable[[pl.DataFrame], Iterator[R]]

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[R]:
        return self.records(self.table)


def table_digest(table: pl.DataFrame) -> str:
    """A short hash of the cells and their order. Polars' own hashes change with its version."""
    hashed = hashlib.sha256()
    for rows in table.iter_slices(20_000):
        hashed.update(rows.write_csv().encode())
    return hashed.hexdigest()[:16]
