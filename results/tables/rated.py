"""The tables of filled rating sheets: wins, ties and losses, errors, and the raters' agreement."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from medcycle.errors import InputError, examples
from medcycle.results.tables.headings import Gloss
from medcycle.results.tables.ratings import COUNTS, QUESTIONS, SEVERITIES, read_key
from medcycle.results.tables.table import Cell, Column, Label, Row, Table
from medcycle.tabular import read_table

OUTCOMES = ("Loss", "Tie", "Win")
ANSWERS = ("a", "b", "tie")
AGREEMENT = Gloss("Agreement", "Krippendorff's alpha between the raters: 1 is full, 0 is chance")


class Rating(NamedTuple):
    """One rater's answer on one item."""

    group: str  # the two runs that are compared
    question: str  # one of QUESTIONS or SEVERITIES
    item: str
    answer: Any  # one of OUTCOMES, or a count of errors
    system: str = ""  # whose errors were counted


def rating_tables(sheets: Sequence[Path], key_files: Sequence[Path], stem: str) -> list[Table]:
    """Builds the table of losses, ties and wins and, if any were counted, that of errors.

    Each key gets a group of columns. The sheets of several raters are pooled.
    """
    for given in (sheets, key_files):
        if len({path.resolve() for path in given}) < len(given):
            raise InputError("A file is named twice, which would count its ratings twice.")
    keys = [read_key(path) for path in key_files]
    every = [rating for path in sheets for rating in _read_sheet(path, keys)]
    ratings = [rating for rating in every if rating.answer is not None]
    blanks = sum(one.answer is None and one.question in QUESTIONS for one in every)
    data = "; ".join(dict.fromkeys(key["data"] for key in keys))
    shares = sorted({key["abnormal"] for key in keys if key.get("abnormal") is not None})
    drawn = "".join(f" Drawn so that {share:.0%} of the cases are abnormal." for share in shares)
    about = f"{data}.{drawn} Sheets: {len(sheets)}."
    wins = _table(
        [rating for rating in ratings if rating.question in QUESTIONS],
        stem=stem,
        title="Blind human comparison (as KGAE's Table 3)",
        caption="Percentages of the ratings, with a win for the run named first.",
        caveats=[f"{about} Blank answers, which are not counted: {blanks}."],
        synthetic="synthetic" in data.lower(),
        name_heading="Metrics",
        decimals=0,
    )
    errors = _table(
        [rating for rating in ratings if rating.question in SEVERITIES],
        stem=f"{stem}.errors",
        title="Errors that the raters counted",
        caption="The mean number in a report.",
        caveats=[about],
        synthetic=wins.synthetic,
        name_heading="Errors",
        decimals=2,
    )
    return [table for table in (wins, errors) if table.columns]


def _read_sheet(path: Path, keys: Sequence[Mapping[str, Any]]) -> Iterator[Rating]:
    """Yields one rater's answers, with None for each that is blank."""
    key_of = {item: key for key in keys for item in key["items"]}
    sheet = read_table(path, ["item", *QUESTIONS], COUNTS)
    if unknown := [item for item in sheet["item"] if item not in key_of]:
        raise InputError(f"No key knows the items {examples(map(repr, unknown))} of {path}.")
    if repeated := sheet.filter(sheet["item"].is_duplicated())["item"].to_list():
        raise InputError(f"{path} repeats the item {repeated[0]}. Give each rater a file.")
    if not any(sheet[column].ne("").any() for column in sheet.columns if column != "item"):
        raise InputError(f"{path} holds no rating. Fill in A, B or tie for each question.")
    several_sets = len({key["test_set"] for key in keys}) > 1
    for row in sheet.iter_rows(named=True):
        item = row["item"]
        key = key_of[item]
        first = key["items"][item]["first"]
        group = " vs. ".join(key["names"]) + (f", {key['test_set']}" if several_sets else "")
        for question in QUESTIONS:
            answer = row[question].lower()
            if answer not in ("", *ANSWERS):
                raise InputError(f"{path}: {question} of {item} is '{answer}', not A, B or tie.")
            outcome = "Tie" if answer == "tie" else "Win" if answer == first else "Loss"
            yield Rating(group, question, item, outcome if answer else None)
        for column in sorted(COUNTS, key=lambda column: not column.endswith(first)):
            count = row.get(column, "").removesuffix(".0")
            if count and not count.isdecimal():
                raise InputError(f"{path}: {column} of {item} is '{count}', not a whole number.")
            severity, _, side = column.partition("_")
            system = key["names"][side != first]
            yield Rating(group, severity, item, int(count) if count else None, system)


def _table(ratings: Sequence[Rating], **fields: Any) -> Table:
    """Builds a table with a row for each question: the shares of outcomes, or the mean counts."""
    are_counts = any(rating.system for rating in ratings)
    groups = list(dict.fromkeys(rating.group for rating in ratings))
    columns = [Column(group, outcome) for group in groups for outcome in OUTCOMES]
    if are_counts:
        columns = list(dict.fromkeys(Column(rating.group, rating.system) for rating in ratings))
    rows = []
    for question in SEVERITIES if are_counts else QUESTIONS:
        own = {g: [r for r in ratings if (r.group, r.question) == (g, question)] for g in groups}
        cells = {column: _cell(own[column.group], column.metric) for column in columns}
        alphas = [agreement(_by_unit(found), are_counts) for found in own.values()]
        sizes = [
            max(Counter(r.system for r in found).values(), default=0) for found in own.values()
        ]
        labels = {"ratings": _of_groups(sizes)}
        if any(alpha is not None for alpha in alphas):
            labels["agreement"] = _of_groups([x if x is None else round(x, 2) for x in alphas])
        rows.append(Row(question.capitalize(), cells, labels))
    table = Table(columns=columns, rows=rows, labels={"ratings": Gloss("Ratings")}, **fields)
    if any("agreement" in row.labels for row in rows):
        return replace(table, labels={**table.labels, "agreement": AGREEMENT})
    return table


def _of_groups(values: Sequence[float | None]) -> Label:
    """Returns the only group's number, or else all the groups' as text."""
    if len(values) == 1:
        return values[0]
    return ", ".join("none" if value is None else str(value) for value in values)


def _cell(ratings: Sequence[Rating], heading: str) -> Cell | None:
    if counts := [rating.answer for rating in ratings if rating.system == heading]:
        return Cell(mean(counts))
    outcomes = [rating.answer for rating in ratings if not rating.system]
    return Cell(100 * outcomes.count(heading) / len(outcomes)) if outcomes else None


def _by_unit(ratings: Sequence[Rating]) -> Collection[list[Any]]:
    """Groups the raters' answers by what they rated: an item, or one report of it."""
    units = defaultdict(list)
    for rating in ratings:
        units[rating.item, rating.system].append(rating.answer)
    return units.values()


def agreement(units: Collection[Sequence[Hashable]], are_counts: bool) -> float | None:
    """Returns Krippendorff's alpha of the answers on each unit, which any raters may have given.

    Counts differ by their squared distance, and other answers by 0 or 1. It is None if no unit
    has two answers, or if all answers are the same.
    """

    def distance(a: Any, b: Any) -> float:
        return (a - b) ** 2 if are_counts else a != b

    shared = [unit for unit in units if len(unit) > 1]
    answers = Counter(answer for unit in shared for answer in unit)
    by_chance = sum(answers[a] * answers[b] * distance(a, b) for a, b in permutations(answers, 2))
    if not by_chance:
        return None
    within = (
        distance(*pair) / (len(unit) - 1) for unit in shared for pair in permutations(unit, 2)
    )
    return 1 - (answers.total() - 1) * sum(within) / by_chance
