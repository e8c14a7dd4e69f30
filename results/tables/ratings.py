"""KGAE's Table 3, a blind human comparison: the sheet to rate, and the table of the filled one."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from medcycle.errors import InputError, examples
from medcycle.results import store
from medcycle.results.recorded.readers import Reader, Run
from medcycle.results.recorded.sweeps import Sweep, all_sweeps, find_trial
from medcycle.results.tables import captions
from medcycle.results.tables.headings import Gloss
from medcycle.results.tables.table import Cell, Column, Row, Table
from medcycle.tabular import csv_text, read_table, read_text

FORMAT = 1
QUESTIONS = ("faithfulness", "comprehensiveness")
OUTCOMES = ("Loss", "Tie", "Win")
ANSWERS = ("a", "b", "tie")


def find_run(reader: Reader, name: str) -> tuple[Sweep, Run]:
    """Returns the run that a name refers to, with a sweep through which to read it.

    The name is SWEEP/TRIAL, a sweep of one run, another system's recorded name, or a run id.
    """
    for sweep in all_sweeps(reader)[:1]:
        for run in (run for run in reversed(sweep.externals) if name in (run.name, run.id)):
            return sweep, run
    return find_trial(reader, name)


def blind_sheet(
    reader: Reader, names: Sequence[str], test_set: str | None, cases: int, seed: int
) -> tuple[str, str]:
    """Draws test cases for a blind comparison of two runs. Returns the sheet and its key.

    The sheet is CSV, with the two reports in random order. The key is JSON, and says whose report
    stands where.
    """
    found = [find_run(reader, name) for name in names]
    (_, first), (_, second) = found
    if first.id == second.id:
        raise InputError("Name two different runs.")
    prefix = store.references_tag("")
    shared = [
        tag.removeprefix(prefix)
        for tag, digest in sorted(first.tags.items())
        if tag.startswith(prefix) and second.tags.get(tag) == digest
    ]
    if not shared:
        raise InputError(f"{' and '.join(names)} were not scored on the same test references.")
    if test_set not in shared and (test_set or len(shared) > 1):
        raise InputError(f"Choose --test-set from those that both runs share: {examples(shared)}.")
    test_set = test_set or shared[0]
    ours, theirs = (sweep.reports(run, test_set) for sweep, run in found)
    if ours is None or theirs is None:
        raise InputError("The store holds no report text for these runs. An export never does.")

    rng = np.random.default_rng(seed)
    chosen = rng.permutation(len(ours))[:cases].tolist()
    first_is_a = (rng.permutation(len(chosen)) % 2 == rng.integers(2)).tolist()
    # Items of different sheets never share a name, so the wrong key cannot decode one.
    stamp = hashlib.sha256(repr([first.id, second.id, test_set, cases, seed]).encode()).hexdigest()
    lines = []
    items = {}
    for number, (row, is_a) in enumerate(zip(chosen, first_is_a, strict=True), 1):
        item = f"s{stamp[:6]}-{number:04}"
        reports = [_plain(table["report"][row]) for table in (ours, theirs)]
        a, b = reports if is_a else reversed(reports)
        line = {"item": item, "reference": ours["reference"][row], "report_a": a, "report_b": b}
        lines.append(line | dict.fromkeys(QUESTIONS))
        items[item] = {"case": ours["id"][row], "first": "a" if is_a else "b"}
    trained = [sweep for sweep, run in found if store.PARENT in run.tags]
    key = {
        "format": FORMAT,
        "names": list(names),
        "run_ids": [first.id, second.id],
        "data": captions.data_of(trained[0]) if trained else test_set,
        "test_set": test_set,
        "items": items,
    }
    return csv_text(pl.DataFrame(lines)), json.dumps(key, indent=1) + "\n"


def _plain(report: str) -> str:
    """Normalises a report's case and spacing, which would otherwise give its system away."""
    return re.sub(r" (?=[.,;:])", "", " ".join(report.lower().split()))


def rating_table(sheets: Sequence[Path], key_files: Sequence[Path], stem: str) -> Table:
    """Builds the table of losses, ties and wins from filled rating sheets and their keys.

    Each key gets a group of columns. The sheets of several raters are pooled.
    """
    for given in (sheets, key_files):
        if len({path.resolve() for path in given}) < len(given):
            raise InputError("A file is named twice, which would count its ratings twice.")
    keys = [_read_key(path) for path in key_files]
    firsts = {
        item: (" vs. ".join(key["names"]), key["test_set"], entry["first"])
        for key in keys
        for item, entry in key["items"].items()
    }
    several_sets = len({key["test_set"] for key in keys}) > 1
    counts: dict[str, dict[str, Counter[str]]] = {}
    blanks = 0
    for path in sheets:
        sheet = read_table(path, ["item", *QUESTIONS])
        if unknown := [item for item in sheet["item"] if item not in firsts]:
            raise InputError(f"No key knows the items {examples(map(repr, unknown))} of {path}.")
        if repeated := sheet.filter(pl.col("item").is_duplicated())["item"].to_list():
            raise InputError(f"{path} repeats the item {repeated[0]}. Give each rater a file.")
        if not any(sheet[question].ne("").any() for question in QUESTIONS):
            raise InputError(f"{path} holds no rating. Fill in A, B or tie for each question.")
        for item, *answers in sheet.iter_rows():
            names, test_set, first = firsts[item]
            group = f"{names}, {test_set}" if several_sets else names
            for question, answer in zip(QUESTIONS, map(str.lower, answers), strict=True):
                if not answer:
                    blanks += 1
                    continue
                if answer not in ANSWERS:
                    raise InputError(
                        f"{path}: {question} of {item} is '{answer}', not A, B or tie."
                    )
                outcome = "Tie" if answer == "tie" else "Win" if answer == first else "Loss"
                counts.setdefault(group, {}).setdefault(question, Counter())[outcome] += 1

    columns = [Column(group, outcome) for group in counts for outcome in OUTCOMES]
    rows = []
    for question in QUESTIONS:
        tallies = {group: found.get(question, Counter()) for group, found in counts.items()}
        cells: dict[Column, Cell | None] = {}
        for column in columns:
            tally = tallies[column.group]
            cells[column] = Cell(100 * tally[column.metric] / tally.total()) if tally else None
        totals = ", ".join(str(tally.total()) for tally in tallies.values())
        rows.append(Row(question.capitalize(), cells, {"ratings": totals}))
    data = "; ".join(dict.fromkeys(key["data"] for key in keys))
    return Table(
        stem=stem,
        title="Blind human comparison (as KGAE's Table 3)",
        caption="Percentages of the ratings, with a win for the run named first.",
        caveats=[f"{data}. Sheets: {len(sheets)}. Blank answers, which are not counted: {blanks}."],
        synthetic="synthetic" in data.lower(),
        columns=columns,
        rows=rows,
        name_heading="Metrics",
        labels={"ratings": Gloss("Ratings")},
        decimals=0,
    )


def _read_key(path: Path) -> dict[str, Any]:
    """Reads a rating sheet's key. Raises InputError if the file is not one."""
    try:
        key = json.loads(read_text(path))
        texts = [*key["names"], key["data"], key["test_set"]]
        sides = {entry["first"] for entry in key["items"].values()}
        if key["format"] == FORMAT and sides <= {"a", "b"} and {*map(type, texts)} == {str}:
            return key
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise InputError(f"{path} is not a key that this version of `medcycle rating-sheet` wrote.")
