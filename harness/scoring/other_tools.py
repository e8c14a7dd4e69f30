"""Turns other tools' scores into metrics for one command.

They come from CSV files, or from radeval, which runs the field's model-based scorers in an
environment of its own.
"""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from medcycle.columns import EMPTY, PATIENT, PREDICTION, REFERENCE, REPORT, REPORT_ID, STUDY
from medcycle.errors import InputError, examples, unknown_name
from medcycle.harness.scoring.report_files import in_order_of
from medcycle.harness.scoring.report_pairs import Aligned
from medcycle.model.scoring.corpus import Floats
from medcycle.model.scoring.scorer import metric_names
from medcycle.registry import Addition, also_using
from medcycle.tabular import column_key, header_names, read_table, read_text

NO_SCORES = (*REPORT_ID, *PREDICTION, *REPORT, *REFERENCE, *PATIENT, *STUDY, "index", "unnamed: 0")
FOOTER = r"(?i)^((grand )?totals?|sum|mean|average)?:?$"  # a spreadsheet's row of totals
Pair = tuple[str, str]  # a prediction and its reference


class RadevalMetric(NamedTuple):
    """How to ask radeval for one metric."""

    name: str  # as radeval takes it
    key: str  # in its result
    is_cost: bool = False


SCORERS = {
    # F1 of RadGraph-XL's entities, and of whether each has a relation.
    "radgraph_f1": RadevalMetric("radgraph", "radgraph_partial"),
    # The mean of the entities' F1 and the relations' F1, as inside RadCliQ.
    "radgraph_f1_radcliq": RadevalMetric("radgraph_radcliq", "radgraph_radcliq"),
    "radcliq": RadevalMetric("radcliq", "radcliq_v1", is_cost=True),
    "ratescore": RadevalMetric("ratescore", "ratescore"),
    "green": RadevalMetric("green", "green"),
    "radeval_bleu": RadevalMetric("bleu", "bleu"),  # it needs no weights, so it tests an install
}
# RaTEScore's spaCy cannot load under NumPy 2, nor the newest pyarrow, for GREEN, under NumPy 1.
INSTALL = "python -m venv DIR && DIR/bin/pip install radeval==2.2.1 'numpy<2' 'pyarrow<23'"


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
    with _radeval_metrics(scorers or (), radeval) as bridged:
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


@contextmanager
def _radeval_metrics(names: Sequence[str], environment: Path | None) -> Iterator[list[Addition]]:
    """Starts radeval with the named scorers, and yields them as metrics.

    One process loads their weights, and serves every call inside the block.
    """
    chosen = {}
    for name in sorted(name.strip().lower() for name in names):
        if name not in SCORERS:
            raise unknown_name("scorer", name, SCORERS)
        chosen[name] = SCORERS[name]
    if not chosen:
        yield []
        return
    if environment is None:
        raise InputError(f"--scorer needs --radeval DIR. To make that environment: {INSTALL}")
    # Not resolved, since it links to a Python that has none of the environment's packages.
    given = environment.expanduser().absolute()
    python = given / "bin/python" if given.is_dir() else given
    with ExitStack() as stack:
        child = _Child(python, [metric.name for metric in chosen.values()], stack)
        yield [
            Addition(
                kind="metric",
                name=name,
                target=partial(child.score, metric),
                lower_is_better=metric.is_cost,
                version=f"radeval-{child.version}",
            )
            for name, metric in chosen.items()
        ]


class _Child:
    """A radeval process, which takes questions and gives answers as lines of JSON."""

    def __init__(self, python: Path, metrics: list[str], stack: ExitStack) -> None:
        folder = Path(stack.enter_context(TemporaryDirectory()))  # GREEN writes where it runs
        self._python = python
        self._log = folder / "log"
        try:
            self._process = subprocess.Popen(
                [python, "-I", Path(__file__).with_name("radeval_child.py"), *metrics],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stack.enter_context(self._log.open("wb")),
                cwd=folder,
                text=True,
            )
        except OSError as error:
            raise InputError(f"--radeval: cannot run {python}: {error.strerror}.") from error
        stack.callback(self._process.communicate)
        stack.callback(self._process.kill)
        self.version = self._answer(f" It needs radeval and its scorers' weights: {INSTALL}")

    def score(
        self, metric: RadevalMetric, predictions: Sequence[str], references: Sequence[str]
    ) -> Floats:
        """Returns radeval's score of each report.

        All go at once, since RadCliQ weighs words by the whole set of references.
        """
        assert self._process.stdin
        question = json.dumps([metric.name, metric.key, [*predictions], [*references]])
        with suppress(BrokenPipeError):  # its log says why it ended
            print(question, file=self._process.stdin, flush=True)
        values = np.array(self._answer())
        if len(values) != len(references) or not np.isfinite(values).all():
            raise InputError(
                f"radeval's {metric.name} gave {np.isfinite(values).sum():,} finite numbers for "
                f"{len(references):,} reports."
            )
        return values

    def _answer(self, hint: str = "") -> Any:
        """Reads the process's next answer. If it has died, it raises with the end of its log."""
        assert self._process.stdout
        if line := self._process.stdout.readline():
            try:
                return json.loads(line)
            except ValueError as error:
                raise InputError(
                    f"--radeval: {self._python} printed {line[:60]!r}, which is no answer. Name "
                    "the environment's folder, not a script that starts it."
                ) from error
        status = self._process.wait()
        said = self._log.read_text(errors="replace").strip().splitlines()[-3:]
        raise InputError("\n".join([f"{self._python} ended with status {status}.{hint}", *said]))
