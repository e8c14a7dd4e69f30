"""What the readers produce. Training images and training reports are different types with no link
between them; only evaluation cases hold both."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, order=True)
class Finding:
    """One label of an image, in any schema: ("pleural effusion", ("left", "small"))."""

    name: str
    qualifiers: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Study:
    """One examination of a paired data set, before it is cut."""

    id: str
    alias: str = ""  # its id in published files of predictions, if that differs
    split: Literal["train", "val", "test", "extra"]  # "extra" is in no split, and joins training
    images: tuple[Path, ...]
    findings: tuple[Finding, ...] | None  # empty if normal, None if never labelled
    report: str
    pair_report: str = ""  # for a study that gives its report to pairs alone


@dataclass(frozen=True, kw_only=True)
class PairedSet:
    name: str
    description: str
    studies: tuple[Study, ...]
    synthetic: bool = False
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ImageRecord:
    study: str
    path: Path
    findings: tuple[Finding, ...]


@dataclass(frozen=True, kw_only=True)
class ReportRecord:
    study: str
    text: str
    findings: tuple[Finding, ...] | None = None  # the data set's own labels, if it has any
    source: str = ""  # the data set's name


@dataclass(frozen=True, kw_only=True)
class PairRecord:
    """A training study's first image with its report. Only `pairs.share` lets a method see it."""

    study: str
    path: Path
    text: str


@dataclass(frozen=True, kw_only=True)
class Case:
    """An image with its true report, for validation or test."""

    id: str
    patient: str  # the study again, where patients are not known
    path: Path
    reference: str


@dataclass(frozen=True, kw_only=True)
class EvaluationSet:
    name: str  # as in the metric names: test/<name>/bleu_4
    cases: tuple[Case, ...]  # in order of id
    zero_shot: bool = False  # nothing of its data set was trained on or chosen by
    papers: bool = False  # the standard test split, on which the papers give their figures
    conventions: str = ""  # the settings that chose its references and images

    @property
    def references(self) -> list[str]:
        return [case.reference for case in self.cases]


@dataclass(frozen=True, kw_only=True)
class Corpus:
    """All the data of a sweep."""

    description: str  # for the plan and for captions
    synthetic: bool
    images: tuple[ImageRecord, ...]
    reports: tuple[ReportRecord, ...]
    pairs: tuple[PairRecord, ...]  # in a fixed, shuffled order
    val: EvaluationSet
    tests: tuple[EvaluationSet, ...]
    notes: tuple[str, ...]  # what was left out, and why
    digests: dict[Path, str]  # of each image file's bytes
    fingerprint: str  # of all the content above, wherever it lies

    @property
    def parts(self) -> dict[str, str]:
        """Each part's count and digest, to show what changed."""
        return {"data": f"{self.sizes} ({self.fingerprint})"}

    @property
    def image_count(self) -> int:
        """Of the largest source of training images."""
        return len(self.images)

    @property
    def sizes(self) -> str:
        """For the plan."""
        tests = " + ".join(f"{len(test.cases):,}" for test in self.tests)
        return (
            f"{len(self.images):,} images and {len(self.reports):,} reports to train on; "
            f"{len(self.val.cases):,} validation and {tests} test studies"
        )
