"""Refuses data in which two parts that must be strangers share a patient, a study or a file."""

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
    name: str
    role: str  # parts with one role, such as two test sets, may overlap
    source: DataSet
    rows: pl.DataFrame


def refuse_leaks(parts: Sequence[Part], cache: Path) -> None:
    for one, other in combinations(parts, 2):
        if one.role == other.role:
            continue
        both = f"in both {one.name} and {other.name}"
        hint = ""
        if {one.role, other.role} == {"images", "reports"}:
            hint = " Training must be unpaired: --data cuts one paired set into halves that are."
        related = one.source.family == other.source.family
        for column in ("study", "patient") if related else ():
            if column in one.source.identifiers and column in other.source.identifiers:
                key = pl.col(column)
                if one.source.own:  # a spreadsheet may have changed one table's spelling
                    key = same_id(key)
                shared = one.rows.join(other.rows, on=key, how="semi")[column].unique().sort()
                if len(shared):
                    raise InputError(f"The same {column} is {both}: {examples(shared)}.{hint}")
        public = not (one.source.own or other.source.own)
        if same := same_files(one.rows, other.rows, cache, public=public):
            copies = examples((f"{a} = {b}" if a != b else a for a, b in same), 3)
            raise InputError(f"The same image is {both}: {copies}.{hint}")
