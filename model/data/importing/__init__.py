"""Turns a hospital's export into a table that readers/own.py can read.

`assembly.own_table` calls the steps in this order:

    labels.py     reads a table of labels, whose columns tables.py finds
    reports.py    reads the table of reports; report_text.py finds each report's sections, and
                  cleaning.py removes signatures and names
    headers.py    finds the chest radiographs among the DICOM files
    joining.py    joins the three by study, and settles each study's patient and split

Each step writes what it took and what it left out to the ImportLog below.
"""

from dataclasses import dataclass, field

import polars as pl

from medcycle.errors import examples


@dataclass
class ImportLog:
    """Lines for the user on what an import took, left out and warns of."""

    taken: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    headers: set[str] = field(default_factory=set)  # the names of all the tables' columns

    def count(self, names: pl.Series, what: str) -> None:
        """Logs how many distinct `names` were left out as `what`, with examples, if any were."""
        names = names.unique().sort()
        if len(names):
            shown = examples(names, 1 if len(names[0]) > 60 else 3)
            self.left_out.append(f"{len(names):,} {what}: {shown}")

    def without(self, rows: pl.DataFrame, bad: pl.Expr, name: str, what: str) -> pl.DataFrame:
        """Returns the rows that are not `bad`, and logs the bad ones by their column `name`."""
        self.count(rows.filter(bad)[name], what)
        return rows.filter(~bad)

    @property
    def so_far(self) -> str:
        """The lines on what has been left out so far, to end an error message with."""
        return "".join(f"\nLeft out: {line}" for line in self.left_out)
