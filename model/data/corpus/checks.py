"""Refuses data sets that leak into one another, or that cannot play their roles in a corpus."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import polars as pl

from medcycle.columns import same_id
from medcycle.errors import InputError, examples
from medcycle.model.data.corpus.identity import same_files
from medcycle.model.data.readers.data_set import ON_DISK, REPORTED, DataSet, left_out
from medcycle.model.labels.language import is_english

SPLIT_WORDS = {"val": "validation", "test": "test"}
FOREIGN_SHARE = 0.01  # of reports, since a terse English one may be taken for foreign


@dataclass(frozen=True)
class Part:
    """Some rows of a data set that play one role, such as training images or test cases."""

    name: str
    role: str  # parts with one role, such as two test sets, may overlap
    source: DataSet
    rows: pl.DataFrame


def refuse_leaks(parts: Sequence[Part], cache: Path) -> None:
    """Raises InputError if two parts with different roles share a study, a patient or an image."""
    for one, other in combinations(parts, 2):
        if one.role == other.role:
            continue
        both = f"in both {one.name} and {other.name}"
        hint = ""
        if {one.role, other.role} == {"images", "reports"}:
            hint = " Training must be unpaired: --data cuts one paired set into halves that are."
        for column in ("study", "patient"):
            if shared := _shared_ids(one, other, column):
                raise InputError(f"The same {column} is {both}: {examples(shared)}.{hint}")
        public = not (one.source.own or other.source.own)
        if same := same_files(one.rows, other.rows, cache, public=public):
            copies = examples((f"{a} = {b}" if a != b else a for a, b in same), 3)
            raise InputError(f"The same image is {both}: {copies}.{hint}")


def _shared_ids(one: Part, other: Part, column: str) -> list[str]:
    """Returns the ids that two parts share in a column, if their ids can be compared at all."""
    has_ids = column in one.source.identifiers and column in other.source.identifiers
    if not has_ids or one.source.family != other.source.family:
        return []
    key = pl.col(column)
    if one.source.own:  # a spreadsheet may have changed one table's spelling
        key = same_id(key)
    return one.rows.join(other.rows, on=key, how="semi")[column].unique().sort().to_list()


def complete_cases(source: DataSet, split: str) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Returns a split's cases that have an image and a report, and notes on those left out.

    A test split must be whole, so there a case that lacks either raises InputError.
    """
    cases = source.cases(split)
    word = SPLIT_WORDS[split]
    wanted = cases.filter(source.scored)
    whole = wanted.filter(ON_DISK & REPORTED)
    image = "a frontal image" if source.frontal_only else "an image"
    if split == "test":
        for what, present in {image: ON_DISK, "a report": REPORTED}.items():
            lacking = wanted.filter(~present)
            if len(lacking):
                raise incomplete_test(source, what, lacking)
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
    """Returns the error for test studies that are `lacking` an image or a report."""
    studies = examples(rows["study"].unique(maintain_order=True))
    return InputError(
        f"Test studies of {source.title} lack {lacking}: {studies}. Leaving them out would change "
        "the scores, so restore them."
    )


def require_english(source: DataSet) -> None:
    """Raises InputError if a user's reports are not in English, since no score could read them."""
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


def require_reports(source: DataSet, flag: str) -> None:
    """Raises InputError unless the data set has English reports that are safe to use for `flag`."""
    if source.name == "mimic_cxr" and not source.split_kind:
        raise InputError(
            "MIMIC-CXR's reports came without mimic-cxr-2.0.0-split.csv.gz, so test reports would "
            "enter training. It is in MIMIC-CXR-JPG: give that folder as --test or --val too, or "
            "copy the file beside the reports."
        )
    if not source.table.select(REPORTED.any()).item():
        hints = {
            "mimic_cxr": " They are in MIMIC-CXR, not in MIMIC-CXR-JPG: give that folder, or "
            "mimic-cxr-reports.zip, as --reports or as a further --test.",
            "padchest": " Its Spanish excerpts serve as pseudo-reports: give it as --images.",
        }
        raise InputError(
            f"{flag} needs reports, and {source.title} ({source.layout}) has none."
            + hints.get(source.name, "")
        )
    require_english(source)


def require_distinct(sources: Sequence[DataSet], flag: str) -> None:
    """Raises InputError if two of the data sets that one flag gives have the same name."""
    names = [source.name for source in sources]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{flag} gives two data sets named {repeated[0]}. Give one of them.")
