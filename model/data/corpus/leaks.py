"""Refuses data in which parts with different roles share a patient, a study or an image file."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import polars as pl

from medcycle.columns import same_id
from medcycle.errors import InputError, examples
from medcycle.model.data.corpus.identity import same_files
from medcycle.model.data.readers.data_set import DataSet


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
