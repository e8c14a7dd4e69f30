"""A corpus and its parts.

Training images and training reports are different types, with no link between them. Only pairs and
evaluation cases hold both.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from medcycle.model.data.caching import table_digest
from medcycle.model.data.readers.data_set import OWN
from medcycle.model.files import digest


class _OfADataSet:
    name: str
    own: bool

    @property
    def family(self) -> str:
        """A name that data sets share if their patient and study ids can be compared."""
        return OWN if self.own else self.name


def _marks() -> Any:
    """Declares a field for the study and patient ids of some rows, as `identity.id_marks` gives."""
    return field(default_factory=lambda: pl.Series([], dtype=pl.String), compare=False, repr=False)


@dataclass(frozen=True, kw_only=True, eq=False)
class ImageSource(_OfADataSet):
    """The training images of one data set."""

    name: str
    schema: str  # of the labels, or "" if there are none
    own: bool  # it is a user's own table
    table: pl.DataFrame  # study, patient, path, labels, foreign, and `identity.with_identities`
    digest: str  # of the content, wherever the files lie
    # Why each unreadable row cannot be read. It is None until the images have been decoded.
    unreadable: Mapping[int, str] | None = None
    marks: pl.Series = _marks()  # noqa: RUF009

    @property
    def readable(self) -> pl.DataFrame:
        """The table without the rows that are known to be unreadable."""
        return self.table.filter(~pl.int_range(pl.len()).is_in(list(self.unreadable or ())))


@dataclass(frozen=True, kw_only=True, eq=False)
class ReportSource(_OfADataSet):
    """The training reports of one data set."""

    name: str
    schema: str  # of the labels, or "" if there are none
    own: bool  # it is a user's own table
    table: pl.DataFrame  # study, report, labels
    digest: str
    marks: pl.Series = _marks()  # noqa: RUF009

    @property
    def texts(self) -> list[str]:
        return self.table["report"].to_list()


@dataclass(frozen=True, kw_only=True)
class Case:
    """An image with its true report, for validation or test."""

    id: str
    patient: str  # the study again, where patients are not known
    path: Path
    reference: str
    digest: str = ""  # of the file's bytes


@dataclass(frozen=True, kw_only=True)
class EvaluationSet(_OfADataSet):
    """The validation or test cases of one data set."""

    name: str  # as in the metric names: test/<name>/bleu_4
    cases: tuple[Case, ...]  # in order of id
    zero_shot: bool = False  # nothing of its data set was trained or validated on
    papers: bool = False  # the standard test split, on which the papers give their figures
    conventions: str = ""  # the settings that chose its references and images
    contrast: float = 1.0  # applied to its images
    own: bool = False  # it is a user's own table
    marks: pl.Series = _marks()  # noqa: RUF009

    @property
    def references(self) -> list[str]:
        return [case.reference for case in self.cases]

    @property
    def patients(self) -> list[str]:
        return [case.patient for case in self.cases]

    @property
    def summary(self) -> str:
        """The number of cases and a hash of their content, as "590 (1a2b...)"."""
        content = [(case.id, case.patient, case.digest, case.reference) for case in self.cases]
        return f"{len(self.cases):,} ({digest([content, self.contrast])})"


@dataclass(frozen=True, kw_only=True, eq=False)
class Corpus:
    """All the data of a sweep. It is pickled to every trial, so its large parts are tables."""

    description: str  # for the plan and for captions
    synthetic: bool  # all of it is, test sets too, so its text may go to any server
    image_sources: dict[str, ImageSource]
    # The first is that of --reports. The others are there for `data.reports` to ask for.
    report_sources: dict[str, ReportSource]
    pair_rows: pl.DataFrame  # each training study's first image; see `assembly._pair_rows`
    val: EvaluationSet
    tests: tuple[EvaluationSet, ...]
    notes: tuple[str, ...]  # what was left out, and why
    cache: Path
    pair_marks: pl.Series = _marks()  # noqa: RUF009
    halves: bool = False  # one data set gave both the images and the reports
    warnings: tuple[str, ...] = ()  # they quote users' reports, so they are for the terminal alone
    refused_reports: dict[str, str] = field(default_factory=dict)  # by name, how each would leak

    @property
    def main_reports(self) -> ReportSource:
        """The training reports that --reports or --data gave."""
        return next(iter(self.report_sources.values()))

    @property
    def parts(self) -> dict[str, str]:
        """Each part's row count and hash, by a name that tells a user which part has changed."""
        parts = {}
        for name, images in self.image_sources.items():
            parts[f"images {name}"] = f"{len(images.table):,} ({images.digest})"
        for name, reports in self.report_sources.items():
            title = "reports" if reports is self.main_reports else f"spare reports {name}"
            parts[title] = f"{len(reports.table):,} ({reports.digest})"
        parts["validation"] = self.val.summary
        for test in self.tests:
            parts[f"test {test.name}"] = test.summary
        pairs = self.pair_rows.select("study", "image", "size", "report")
        parts["pairs"] = f"{len(pairs):,} ({table_digest(pairs)})"
        return parts

    @property
    def fingerprint(self) -> str:
        """Three hashes joined by dashes: of the training data, the test sets and the pairs.

        They depend on the content alone, and not on where the files lie.
        """
        training = self.parts
        pairs = training.pop("pairs")
        test_names = [name for name in training if name.startswith(("test", "spare"))]
        tests = {name: training.pop(name) for name in test_names}
        return f"{digest(training)}-{digest(tests)}-{digest(pairs)}"

    @property
    def image_count(self) -> int:
        """The number of training images in the largest source."""
        return max(len(source.table) for source in self.image_sources.values())

    @property
    def sizes(self) -> str:
        """A line for the plan that says how many images, reports and cases there are."""
        images = " or ".join(f"{len(source.table):,}" for source in self.image_sources.values())
        tests = " + ".join(f"{len(test.cases):,}" for test in self.tests)
        return (
            f"{images} images and {len(self.main_reports.table):,} reports to train on; "
            f"{len(self.val.cases):,} validation and {tests} test cases"
        )
