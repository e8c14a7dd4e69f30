"""Turns other tools' scores, from CSV files or radeval, into metrics for one command."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from medcycle.columns import EMPTY, PATIENT, PREDICTION, REFERENCE, REPORT, REPORT_ID, STUDY
from medcycle.errors import InputError, examples, unknown_name
from medcycle.harness.scoring.radeval_bridge import radeval_metrics
from medcycle.harness.scoring.report_files import in_order_of
from medcycle.harness.scoring.report_pairs import Aligned
from medcycle.model.scoring.corpus import Floats
from medcycle.model.scoring.scorer import metric_names
from medcycle.registry import Addition, also_using
from medcycle.tabular import column_key, header_names, read_table, read_text

NO_SCORES = (*REPORT_ID, *PREDICTION, *REPORT, *REFERENCE, *PATIENT, *STUDY, "index", "unnamed: 0")
FOOTER = r"(?i)^((grand )?totals?|sum|mean|average)?:?$"  # a spreadsheet's row of totals
Pair = tuple[str, str]  # a prediction and its reference


@contextmanager
def other_tools(
    scorers: Sequence[str] | None,
    radeval: Path | None,
    files: Sequence[Path] | None,
    costs: Sequence[str] | None,
    aligned: Aligned | None = None,
) -> Iterator[None]:
    """Registers radeval's scorers and the files' score columns as metrics until the block ends."""
    imported = _imported_metrics(files or (), costs or (), aligned)
    with radeval_metrics(scorers or (), radeval) as bridged:
        names = [*metric_names(), *(one.name for one in (*bridged, *imported))]
        for name in (name for name in names if names.count(name) > 1):
            raise InputError(f"Two metrics would be named {name}. Rename your column or metric.")
        with also_using([*bridged, *imported]):
            yield


def _imported_metrics(
    files: Sequence[Path], costs: Sequence[str], aligned: Aligned | None
) -> list[Addition]:
    """Makes a metric of each numeric column. It has values only for its file's reports."""
    systems: dict[str, list[tuple[list[Pair], Floats]]] = defaultdict(list)
    for file in files:
        pairs, table = _read(file, aligned)
        for name, values in _numbers(file, table).items():
            for other, earlier in systems[name]:
                if sorted(other) == sorted(pairs) and sorted(earlier) != sorted(values):
                    raise InputError(
                        f"{file} gives {name} for reports that an earlier file scored."
                    )
            systems[name].append((pairs, values))
    lower = {_metric_name(name) for name in costs}
    for name in sorted(lower - systems.keys()):
        raise unknown_name("column of --scores for --cost:", name, systems)
    return [
        Addition(
            kind="metric",
            name=name,
            target=partial(_look_up, systems[name]),
            lower_is_better=name in lower or name.startswith("radcliq"),
            version="imported",
        )
        for name in sorted(systems)
    ]


def _read(file: Path, aligned: Aligned | None) -> tuple[list[Pair], pl.DataFrame]:
    """Reads a file of scores, and finds the prediction and reference that each row is about."""
    ids = aligned.ids if aligned else None
    text = read_text(file.expanduser())
    header = header_names(file, text)
    first = next((name for name in NO_SCORES if column_key(name) in header), "id")
    table = read_table(file, [first], [n for n in NO_SCORES if n != first], rest=True, text=text)
    key, report, reference = (
        next((name for name in names if name in table), None)
        for names in (REPORT_ID, (*PREDICTION, *REPORT), REFERENCE)
    )
    if naming := [name for name in (key, report, reference) if name]:
        is_footer = pl.all_horizontal(pl.col(naming).fill_null("").str.contains(FOOTER))
        is_known = pl.col(key).is_in(ids) if ids and key else pl.lit(False)
        table = table.filter(~is_footer | is_known)
    if report and reference:
        table = table.sort(key) if key else table
        return _pairs(table[report].to_list(), table[reference].to_list()), table
    if not (aligned and ids and key):
        either = "id, or else " if ids else ""
        why = ", since the scored reports have no ids" if aligned and not ids else ""
        raise InputError(f"{file} needs the columns {either}report and reference{why}.")
    if len(repeated := table[key].filter(table[key].is_duplicated()).unique().sort()):
        raise InputError(f"{file} repeats the id {examples(repeated)}.")
    table = table[in_order_of(ids, table.select(id=key, report=pl.row_index()), file)]
    pairs = _pairs(aligned.reports, aligned.references)
    if report and _pairs(table[report].to_list(), aligned.references) != pairs:
        raise InputError(f"{file} scores other reports than the predictions.")
    return pairs, table


def _numbers(file: Path, table: pl.DataFrame) -> dict[str, Floats]:
    """Returns a table's numeric columns by their metric names. Each must be complete."""
    found = {}
    for cells in table.drop(NO_SCORES, strict=False):
        values = cells.str.replace(r"^(-?[0-9]+),([0-9]+)$", "$1.$2").cast(pl.Float64, strict=False)
        lacking = ~values.is_finite().fill_null(False)
        if lacking.all():  # a column of text
            continue
        if lacking.any():
            cell = cells.filter(lacking)[0]
            what = "an empty cell" if cell.lower() in EMPTY else repr(cell[:40])
            raise InputError(f"{file} has {what} under {cells.name}. Each report needs a number.")
        if (name := _metric_name(cells.name)) in found or not re.fullmatch("[a-z].{0,49}", name):
            raise InputError(f"{file}: give the column {cells.name!r} a short name of its own.")
        found[name] = values.to_numpy()
    if not found:
        raise InputError(f"{file} has no column of numbers.")
    return found


def _look_up(
    systems: Sequence[tuple[list[Pair], Floats]],
    predictions: Sequence[str],
    references: Sequence[str],
) -> Floats | None:
    """Returns the scores of the file that holds exactly these reports, or None if none does."""
    asked = _pairs(predictions, references)
    for pairs, values in systems:
        if sorted(pairs) == sorted(asked):
            found = np.empty(len(asked))
            found[_order(asked)] = values[_order(pairs)]
            return found
    return None


def _order(pairs: list[Pair]) -> list[int]:
    return sorted(range(len(pairs)), key=pairs.__getitem__)


def _pairs(predictions: Sequence[str], references: Sequence[str]) -> list[Pair]:
    """Pairs predictions with references, with white space normalised."""
    both = zip(predictions, references, strict=True)
    return [(" ".join(ours.split()), " ".join(theirs.split())) for ours, theirs in both]


def _metric_name(column: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", column.lower()).strip("_")
