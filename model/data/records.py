"""What training and evaluation see of the data. Training images and training reports are different
types with no link between them; only pairs and evaluation cases hold both."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar, overload

import polars as pl

Record = TypeVar("Record")


@dataclass(frozen=True, order=True)
class Finding:
    """One label of an image, in any schema: ("pleural effusion", ("left", "small"))."""

    name: str
    qualifiers: tuple[str, ...] = ()


def pack(findings: Iterable[Finding] | None) -> str | None:
    """As one cell of a table: a line for each finding, with tabs before its qualifiers.

    "" is a normal image, and None one that was never labelled.
    """
    if findings is None:
        return None
    return "\n".join("\t".join([f.name, *f.qualifiers]) for f in sorted(set(findings)))


@lru_cache(maxsize=2**17)
def unpack(cell: str) -> tuple[Finding, ...]:
    lines = (line.split("\t") for line in cell.split("\n") if line)
    return tuple(Finding(name, tuple(qualifiers)) for name, *qualifiers in lines)


@dataclass(frozen=True, kw_only=True)
class ImageRecord:
    study: str
    path: Path
    findings: tuple[Finding, ...]

    @classmethod
    def rows(cls, table: pl.DataFrame) -> Iterator[Self]:
        for study, path, labels in table.select("study", "path", "labels").iter_rows():
            yield cls(study=study, path=Path(path), findings=unpack(labels or ""))


@dataclass(frozen=True, kw_only=True)
class ReportRecord:
    study: str
    text: str
    findings: tuple[Finding, ...] | None = None  # the data set's own labels, if it has any
    source: str = ""  # the data set's name

    @classmethod
    def rows(cls, table: pl.DataFrame) -> Iterator[Self]:
        columns = table.select("study", "report", "labels", "source")
        for study, text, labels, source in columns.iter_rows():
            findings = None if labels is None else unpack(labels)
            yield cls(study=study, text=text, findings=findings, source=source)


@dataclass(frozen=True, kw_only=True)
class PairRecord:
    """A training study's first image with its report. Only `pairs.share` lets a method see it."""

    study: str
    path: Path
    text: str

    @classmethod
    def rows(cls, table: pl.DataFrame) -> Iterator[Self]:
        for study, path, text in table.select("study", "path", "report").iter_rows():
            yield cls(study=study, path=Path(path), text=text)


class Rows(Sequence[Record]):
    """A table as records, made as they are asked for: a table pickles at once, and objects not."""

    def __init__(
        self, table: pl.DataFrame, records: Callable[[pl.DataFrame], Iterator[Record]]
    ) -> None:
        self._table, self._records = table, records

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Iterator[Record]:
        return self._records(self._table)

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Record]: ...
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


@dataclass(frozen=True, kw_only=True)
class Case:
    """An image with its true report, for validation or test."""

    id: str
    patient: str  # the study again, where patients are not known
    path: Path
    reference: str
    digest: str = ""  # of the file's bytes


@dataclass(frozen=True, kw_only=True)
class EvaluationSet:
    name: str  # as in the metric names: test/<name>/bleu_4
    cases: tuple[Case, ...]  # in order of id
    zero_shot: bool = False  # nothing of its data set was trained on or chosen by
    papers: bool = False  # the standard test split, on which the papers give their figures
    conventions: str = ""  # the settings that chose its references and images
    contrast: float = 1.0  # applied to its images

    @property
    def references(self) -> list[str]:
        return [case.reference for case in self.cases]
