"""The labels of an image or a report, and how a table stores them in one cell."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import polars as pl


@dataclass(frozen=True, order=True)
class Finding:
    """One label in any schema, such as Finding("pleural effusion", ("left", "small"))."""

    name: str
    qualifiers: tuple[str, ...] = ()


Findings = tuple[Finding, ...] | None  # () for a normal study, and None for one never labelled


def pack(findings: Iterable[Finding] | None) -> str | None:
    """Joins findings into one cell: a line for each, with a tab before each of its qualifiers.

    A normal study gives "", and one that was never labelled gives None.
    """
    if findings is None:
        return None
    return "\n".join("\t".join([f.name, *f.qualifiers]) for f in sorted(set(findings)))


@lru_cache(maxsize=2**17)
def unpack(cell: str) -> tuple[Finding, ...]:
    """Splits a cell that `pack` made into its findings."""
    lines = (line.split("\t") for line in cell.split("\n") if line)
    return tuple(Finding(name, tuple(qualifiers)) for name, *qualifiers in lines)


def unpack_column(cells: Iterable[str | None]) -> list[Findings]:
    """Returns the findings of each cell, with None for a row that was never labelled."""
    return [None if cell is None else unpack(cell) for cell in cells]


def finding_names(cells: pl.Series) -> set[str]:
    """Returns the name of every finding that occurs in a column of packed labels."""
    return {finding.name for cell in cells.drop_nulls().unique() for finding in unpack(cell)}
