"""Tables that stand in for long lists of records."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, overload

import polars as pl

R = TypeVar("R")


class Rows(Sequence[R]):
    """A table as records, made as they are asked for: a table pickles at once, and objects not."""

    def __init__(self, table: pl.DataFrame, records: Callable[[pl.DataFrame], Iterator[R]]) -> None:
        self._table, self._records = table, records

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Iterator[R]:
        return self._records(self._table)

    @overload
    def __getitem__(self, index: int) -> R: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[R]: ...
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Rows(self._table[index], self._records)
        return next(self._records(self._table.slice(range(len(self))[index], 1)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)


def table_digest(table: pl.DataFrame) -> str:
    """A short hash of the cells and their order. Polars' own hashes change with its version."""
    hashed = hashlib.sha256()
    for rows in table.iter_slices(20_000):
        hashed.update(rows.write_csv().encode())
    return hashed.hexdigest()[:16]
