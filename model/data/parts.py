"""The parts of a corpus, each made from some rows of a data set."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Self

import polars as pl

from medcycle.errors import InputError, examples
from medcycle.model.data.data_set import ON_DISK, REPORTED, DataSet, first_of, left_out
from medcycle.model.data.identity import file_digests, identified, remembered
from medcycle.model.data.records import Case, EvaluationSet
from medcycle.model.data.rows import table_digest
from medcycle.model.files import digest, file_digest
from medcycle.model.labels.language import is_english
from medcycle.model.scoring.cleaning import clean_report

SPLIT_WORDS = {"val": "validation", "test": "test"}
FOREIGN_SHARE = 0.01  # of reports, since a terse English one may be taken for foreign


@cache
def code_digest(*modules: str) -> str:
    """Of these modules' source. In a cache's key, it retires what other code computed."""
    files = (getattr(find_spec(name), "origin", name) for name in modules)
    return digest([file_digest(Path(file)) for file in files])


@dataclass(frozen=True, eq=False)
class _Source:
    name: str
    schema: str
    table: pl.DataFrame
    digest: str
    own: bool  # a user's table

    @classmethod
    def _from(cls, source: DataSet, table: pl.DataFrame, content: pl.DataFrame) -> Self:
        return cls(source.name, source.schema, table, table_digest(content), source.own)


class ImageSource(_Source):
    @classmethod
    def of(cls, source: DataSet, rows: pl.DataFrame, cache: Path) -> Self:
        require_two(len(rows), "training images", source)
        rows = identified(rows, cache)
        table = rows.select("study", "patient", "path", "labels", "foreign", "key")
        return cls._from(source, table, rows.select("study", "content", "labels"))


class ReportSource(_Source):
    @classmethod
    def of(cls, source: DataSet, rows: pl.DataFrame) -> Self:
        require_two(len(rows), "training reports", source)
        rows = rows.select("study", "report", "labels")
        return cls._from(source, rows.with_columns(source=pl.lit(source.name)), rows)

    def word_counts(self, cache: Path) -> Counter[str]:
        def count() -> Counter[str]:
            texts = self.table["report"]
            return Counter(word for text in texts for word in clean_report(text).split())

        markup = (f"medcycle.model.labels.{name}" for name in ("lines", "markup", "structures"))
        key = digest([self.digest, code_digest(__name__, clean_report.__module__, *markup)])
        return Counter(remembered(cache, "words", key, count))


def pairs_of(source: DataSet, rows: pl.DataFrame, reports: ReportSource) -> pl.DataFrame:
    """Each study's first image. A report that `reports` holds is left null, not held twice."""
    pairs = first_of(rows.filter(source.imaged & REPORTED), "study")
    elsewhere = pl.col("study").is_in(reports.table["study"].implode())
    report = pl.when(~elsewhere).then("report").alias("report")
    return pairs.select("study", "image", "path", "size", "mtime", report)


def complete_cases(source: DataSet, split: str) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """The split's cases, and notes on those left out. A test split must be whole."""
    cases, word = source.cases(split), SPLIT_WORDS[split]
    wanted = cases.filter(source.scored)
    whole = wanted.filter(ON_DISK & REPORTED)
    image = "a frontal image" if source.frontal_only else "an image"
    if split == "test" and len(whole) < len(wanted):
        lacking = {image: ~ON_DISK, "a report": ~REPORTED}
        what, rows = next((k, r) for k, v in lacking.items() if len(r := wanted.filter(v)))
        raise incomplete_test(source, what, rows)
    listed = source.table.filter(split=split)["id"].n_unique()
    counts = {
        f"{word} studies with only a lateral view": listed - len(cases),
        f"{word} cases whose report lacks the section": len(cases) - len(wanted),
        f"{word} studies without {image} or findings": len(wanted) - len(whole),
    }
    hint = " Give a set with images and reports as --val." if split == "val" else ""
    require_two(len(whole), f"{word} studies", source, hint)
    return whole, left_out(counts)


def incomplete_test(source: DataSet, lacking: str, rows: pl.DataFrame) -> InputError:
    studies = examples(rows["study"].unique(maintain_order=True))
    return InputError(
        f"Test studies of {source.title} lack {lacking}: {studies}. Leaving them out would change "
        "the scores, so restore them."
    )


def evaluation_set(source: DataSet, cases: pl.DataFrame, cache: Path) -> EvaluationSet:
    rows = cases.select("id", "patient", "path", "report", file_digests(cases, cache)).iter_rows()
    return EvaluationSet(
        name=source.name,
        cases=tuple(
            Case(id=name, patient=patient, path=Path(path), reference=report, digest=content)
            for name, patient, path, report, content in rows
        ),
        conventions=source.choices,
    )


def require_english(source: DataSet) -> None:
    """Refuses a user's reports in another language, in which no score would see a finding."""
    if not source.own:
        return
    texts = source.table.filter(REPORTED)["report"]
    foreign = {text for text in texts.unique() if not is_english(text)}
    rows = source.table.filter(pl.col("report").is_in(list(foreign)))
    if len(rows) > FOREIGN_SHARE * len(texts):
        raise InputError(
            f"{len(rows):,} of {len(texts):,} reports in {source.title} are not in English, such "
            f"as {rows['report'][0][:60]!r}. Translate or remove them. To use them as "
            "pseudo-reports, call their column 'foreign_report'."
        )


def require_two(count: int, what: str, source: DataSet, hint: str = "") -> None:
    if count < 2:
        raise InputError(f"Too few {what} in {source.title}: {count}, and 2 are the least.{hint}")
