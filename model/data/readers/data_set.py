"""The DataSet that every reader returns: one table, with a row for each image."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from medcycle.errors import InputError, examples
from medcycle.model.files import digest

MAX_REPORT_CHARACTERS = 20_000  # ROUGE-L and METEOR take time quadratic in a report's length
SPLITS = ("train", "val", "test")
SEEDED = "seeded 70/10/20 split (not the standard one)"
OWN = "own"  # the family of users' own tables

# A study with no image has one row. Rows are in an order that the files' own order does not change.
COLUMNS = {
    "study": pl.lit(""),
    "id": pl.col("study"),  # of the evaluation case, which takes the first image with this id
    "patient": pl.col("study"),
    "split": pl.lit(""),  # of SPLITS; "extra" is in none and joins training; "" is not known
    "view": pl.lit(""),  # frontal, lateral, other, or "" if not known
    "image": pl.lit(""),  # its name in the data set
    "path": pl.lit(""),  # "" if it is not on disk
    "labels": pl.lit(None, pl.String),  # see findings.pack
    "report": pl.lit(""),  # null if its file is missing
    "foreign": pl.lit(""),  # a report in another language, for translation
}
ON_DISK = pl.col("path") != ""
REPORTED = pl.col("report").fill_null("") != ""
LABELLED = pl.col("labels").is_not_null()
TRAINING = pl.col("split").is_in(["train", "extra", ""])


@dataclass(frozen=True, kw_only=True, eq=False)
class DataSet:
    """A data set as one table with a row for each image, and what its reader knows about it."""

    name: str  # as in settings and metric names
    title: str
    layout: str  # the form in which it was found, for messages
    table: pl.DataFrame  # COLUMNS, then each file's `size` and `mtime`
    schema: str = ""  # of the labels
    labelled_by: str = ""  # the labeller, if they were read from each image's own report
    split_kind: str = ""  # for captions
    papers: bool = False  # its test split is the standard one
    conventions: str = ""  # the settings that chose its reports and cases
    section: str = "findings"  # of its reports, if it has them in sections
    own: bool = False  # a user's table
    identifiers: tuple[str, ...] = ("patient", "study")  # the columns that hold real ids
    frontal_only: bool = False  # lateral views are left out
    sparse_reports: bool = False  # studies without the wanted section are left out, even in test
    synthetic: bool = False
    notes: tuple[str, ...] = ()

    @property
    def family(self) -> str:
        """A name that data sets share if their patient and study ids can be compared."""
        return OWN if self.own else self.name

    @property
    def choices(self) -> str:
        """The settings that chose its reports and cases, as a phrase for captions."""
        section = "" if self.section == "findings" else f"section={self.section}"
        return ", ".join(filter(None, (self.conventions, section)))

    @property
    def in_view(self) -> pl.Expr:
        """A filter for the rows whose view is used: all but the laterals, if `frontal_only`."""
        return pl.col("view") != "lateral" if self.frontal_only else pl.lit(True)

    @property
    def imaged(self) -> pl.Expr:
        """A filter for the rows whose image is on disk and has a view that is used."""
        return ON_DISK & self.in_view

    @property
    def scored(self) -> pl.Expr:
        """A filter for the cases that are scored: all, but those that `sparse_reports` drops."""
        return pl.col("report").ne_missing("") if self.sparse_reports else pl.lit(True)

    def reports(self, rows: pl.Expr) -> pl.DataFrame:
        """Returns one row for each study that passes the filter `rows` and has a report."""
        return first_of(self.table.filter(rows & REPORTED), "study")

    def cases(self, split: str) -> pl.DataFrame:
        """Returns one row for each case of a split, complete or not, in order of id."""
        rows = self.table.filter(pl.col("split") == split)
        if self.own:  # no standard test split is cut short by leaving out a lone lateral
            rows = rows.filter(self.in_view)
        # A case takes its first row. Only another frontal view may stand in for a missing file.
        replaceable = ~ON_DISK & (self.frontal_only and not self.own)
        rows = rows.sort(~self.in_view | (pl.col("image") == ""), replaceable, maintain_order=True)
        path = pl.when(self.in_view).then("path").otherwise(pl.lit(""))
        return first_of(rows, "id").with_columns(path=path).sort("id")

    def image_notes(self, rows: pl.Expr) -> tuple[str, ...]:
        """Returns notes that count the lateral views and the absent files among these rows."""
        listed = self.table.filter(rows & (pl.col("image") != ""))
        used = listed.filter(self.in_view)
        kind = "frontal images" if self.frontal_only else "images"
        absent = len(used.filter(~ON_DISK))
        return left_out(
            {
                "lateral views": len(listed) - len(used),
                f"{kind} that are listed but not on disk": absent,
            }
        )


def index_table(rows: pl.DataFrame, **columns: pl.Expr) -> pl.DataFrame:
    """Completes a reader's rows to a DataSet's table: all of COLUMNS, then `size` and `mtime`.

    `columns` are computed first. A report that is too long raises InputError.
    """
    rows = rows.with_columns(**columns)
    rows = rows.with_columns(**{name: cell for name, cell in COLUMNS.items() if name not in rows})
    rows = rows.select(pl.col(*COLUMNS).cast(pl.String))
    rows = rows.with_columns(pl.exclude("labels", "report").fill_null(""))
    length = pl.max_horizontal(pl.col("report", "foreign").str.len_chars())
    long = rows.filter(length > MAX_REPORT_CHARACTERS)
    if len(long):
        raise too_long(long["study"].unique(maintain_order=True))
    stamps = (stamp(path) if path else (0, 0) for path in rows["path"])
    return rows.hstack(pl.DataFrame(stamps, {"size": pl.Int64, "mtime": pl.Int64}, orient="row"))


def too_long(studies: Iterable[str]) -> InputError:
    return InputError(
        f"Reports are longer than {MAX_REPORT_CHARACTERS:,} characters: {examples(studies)}."
    )


def stamp(path: str) -> tuple[int, int]:
    """Returns a file's size and time of change, or zeros if it is not there."""
    try:
        status = os.stat(path)  # noqa: PTH116, as a Path for each of 400,000 files doubles the time
    except OSError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


def first_of(table: pl.DataFrame, column: str) -> pl.DataFrame:
    """Keeps the first row for each value of a column."""
    return table.filter(pl.col(column).is_first_distinct())


def shuffled(table: pl.DataFrame, column: str, purpose: str) -> pl.DataFrame:
    """Sorts rows by a hash of a column, so that the order is the same for every seed and input.

    Each `purpose` gives another order.
    """
    keys = pl.Series([digest([purpose, value]) for value in table[column]], dtype=pl.String)
    return table.sort(keys, maintain_order=True)


def seeded_split(units: Iterable[object]) -> dict[object, str]:
    """Assigns patients or studies to splits by a hash: 70% to train, 10% to val, 20% to test."""
    order = sorted(units, key=lambda unit: digest(["split", unit]))
    val_start = len(order) * 7 // 10
    test_start = len(order) * 8 // 10
    return {unit: SPLITS[(i >= val_start) + (i >= test_start)] for i, unit in enumerate(order)}


def left_out(counts: dict[str, int]) -> tuple[str, ...]:
    """Returns a note such as "Left out: 3 lateral views." for each count above zero."""
    return tuple(f"Left out: {count} {what}." for what, count in counts.items() if count)


def section_text(findings: str, impression: str, section: str) -> str:
    """Returns a report's findings, its impression or, for `both`, as much of the two as it has."""
    whole = f"{findings} {impression}".strip()
    return {"findings": findings, "impression": impression, "both": whole}[section]
