"""What training and evaluation see of the data. Training images and training reports are different
types with no link between them; only pairs and evaluation cases hold both."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

import polars as pl

from medcycle.model.data.data_set import shuffled
from medcycle.model.data.review import Review
from medcycle.model.data.rows import Rows, table_digest
from medcycle.model.files import digest

if TYPE_CHECKING:
    from medcycle.model.data.parts import ImageSource, ReportSource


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
    findings: tuple[Finding, ...] | None  # None if it was never labelled

    @classmethod
    def rows(cls, table: pl.DataFrame) -> Iterator[Self]:
        for study, path, labels in table.select("study", "path", "labels").iter_rows():
            findings = None if labels is None else unpack(labels)
            yield cls(study=study, path=Path(path), findings=findings)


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

    @property
    def patients(self) -> list[str]:
        return [case.patient for case in self.cases]


@dataclass(frozen=True, kw_only=True, eq=False)
class Corpus:
    """All the data of a sweep. It is pickled to every trial, so its large parts are tables."""

    description: str  # for the plan and for captions
    synthetic: bool  # all of it, test sets too, so that its text may go to any server
    image_sources: dict[str, "ImageSource"]
    # The first is that of --reports. The others are there for `data.reports` to ask for.
    report_sources: dict[str, "ReportSource"]
    pair_rows: pl.DataFrame  # see parts.pairs_of
    val: EvaluationSet
    tests: tuple[EvaluationSet, ...]
    notes: tuple[str, ...]  # what was left out, and why
    cache: Path
    halves: bool = False  # one data set gave both the images and the reports
    review: Review = field(default_factory=Review)  # of the reports in users' own tables
    refused_reports: dict[str, str] = field(default_factory=dict)  # those that would leak, and how
    # The rows of unreadable images and their faults, by a digest of their table. Inputs notes them
    # when it first decodes that table, so all trials of a sweep train on the same rows.
    skipped: dict[str, list[tuple[int, str]]] = field(default_factory=dict)

    @property
    def main_reports(self) -> "ReportSource":
        return next(iter(self.report_sources.values()))

    @property
    def reports(self) -> Rows[ReportRecord]:
        return Rows(self.main_reports.table, ReportRecord.rows)

    @property
    def pair_table(self) -> pl.DataFrame:
        """In a fixed, shuffled order."""
        texts = self.main_reports.table.select("study", known="report")
        rows = self.pair_rows.join(texts, on="study", how="left", maintain_order="left")
        return shuffled(rows.with_columns(report=pl.coalesce("report", "known")), "study", "pairs")

    @property
    def parts(self) -> dict[str, str]:
        """Each part's count and digest, to show what changed."""
        sized = {f"images {name}": source for name, source in self.image_sources.items()}
        parts = {name: f"{len(s.table):,} ({s.digest})" for name, s in sized.items()}
        for name, source in self.report_sources.items():
            title = "reports" if source is self.main_reports else f"spare reports {name}"
            parts[title] = f"{len(source.table):,} ({source.digest})"
        evaluated = {"validation": self.val, **{f"test {test.name}": test for test in self.tests}}
        for title, part in evaluated.items():
            content = [(c.id, c.patient, c.digest, c.reference) for c in part.cases]
            parts[title] = f"{len(part.cases):,} ({digest([content, part.contrast])})"
        pairs = self.pair_rows.select("study", "image", "size", "report")
        return parts | {"pairs": f"{len(pairs):,} ({table_digest(pairs)})"}

    @property
    def fingerprint(self) -> str:
        """Of all the content, wherever it lies: of training, test sets and pairs, with dashes."""
        parts = self.parts
        tested = {name: parts.pop(name) for name in [*parts] if name.startswith(("test", "spare"))}
        pairs = parts.pop("pairs")
        return "-".join(map(digest, (parts, tested, pairs)))

    @property
    def image_count(self) -> int:
        """Of the largest source of training images."""
        return max(len(source.table) for source in self.image_sources.values())

    @property
    def sizes(self) -> str:
        """For the plan."""
        images = " or ".join(f"{len(source.table):,}" for source in self.image_sources.values())
        tests = " + ".join(f"{len(test.cases):,}" for test in self.tests)
        return (
            f"{images} images and {len(self.reports):,} reports to train on; "
            f"{len(self.val.cases):,} validation and {tests} test cases"
        )
