"""What an import took, and what it left out."""

from dataclasses import dataclass, field

import polars as pl

from medcycle.errors import examples


@dataclass
class Account:
    taken: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    headers: set[str] = field(default_factory=set)  # the names of all the tables' columns

    def count(self, names: pl.Series, what: str) -> None:
        if len(names := names.unique().sort()):
            shown = examples(names, 1 if len(names[0]) > 60 else 3)
            self.left_out.append(f"{len(names):,} {what}: {shown}")

    def without(self, rows: pl.DataFrame, bad: pl.Expr, name: str, what: str) -> pl.DataFrame:
        """The other rows. The bad ones are counted by their column `name`."""
        self.count(rows.filter(bad)[name], what)
        return rows.filter(~bad)

    @property
    def so_far(self) -> str:
        """For the end of an error."""
        return "".join(f"\nLeft out: {line}" for line in self.left_out)
