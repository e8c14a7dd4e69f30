"""The YAML file in which a user describes a table, and the table that is built from it."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from medcycle.errors import InputError, unknown_name
from medcycle.results import store
from medcycle.results.published import paper_tables
from medcycle.results.recorded.readers import Reader, Run
from medcycle.results.recorded.sweeps import all_sweeps, choose_sweeps, named_sweep
from medcycle.results.tables import captions
from medcycle.results.tables.headings import Gloss, setting_gloss
from medcycle.results.tables.measurements import Measurements, Seeds, is_on
from medcycle.results.tables.paper_views import measured_row, measured_views, published_view
from medcycle.results.tables.summary import best_on_validation
from medcycle.results.tables.sweep_tables import label_columns, sweep_tables, typed
from medcycle.results.tables.table import Column, Label, Row, Table
from medcycle.yaml_text import YamlSection

FOLDER = "own"
MAX_NAMES = 100  # rows, or columns


def _as_mapping(given: object) -> object:
    """Converts a name, a list or a mapping to a mapping from each key to its printed name, or "".

    An item of a list may itself rename its key, as in `- full: Ours`.
    """
    if given is None:
        return {}
    if isinstance(given, dict):
        return {key: "" if name is None else name for key, name in given.items()}
    pairs: list[tuple[str, object]] = []
    for item in given if isinstance(given, list) else [given]:
        if isinstance(item, dict):
            pairs += [(str(key), name) for key, name in item.items()]
        else:
            pairs.append((str(item), ""))
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise ValueError(f"{max(keys, key=keys.count)} is listed twice.")
    return {key: name or "" for key, name in pairs}


Names = Annotated[dict[str, str], BeforeValidator(_as_mapping), Field(max_length=MAX_NAMES)]


class TableFile(YamlSection):
    """A user's description of one table: its rows, columns, controls and look.

    In `rows`, `columns` and `controls`, each key maps to the name to print, or to "" for its usual
    name.
    """

    sweep: str = ""
    paper: str = ""
    test_set: Names = {}
    rows: Names = {}
    columns: Names = {}
    controls: Names | None = None  # None shows them all
    caption: str = Field(default="", max_length=1000)
    label: str = ""
    digits: int | None = Field(default=None, ge=0, le=6)
    intervals: bool = True
    tabular: bool = False
    page: Literal["", "acl", "lncs"] = ""

    @field_validator("controls", mode="before")
    @classmethod
    def _all_or_none(cls, given: object) -> object:
        """Reads `controls: true` as all the controls, and `controls: false` as none."""
        return {"true": None, "yes": None, "false": {}, "no": {}}.get(str(given).lower(), given)

    @field_validator("sweep", "paper", "caption", "label", mode="before")
    @classmethod
    def _left_blank(cls, given: object) -> object:
        """Reads a key without a value as empty text."""
        return "" if given is None else given

    @field_validator("page", mode="before")
    @classmethod
    def _any_case(cls, given: object) -> str:
        return str(given or "").lower()

    @model_validator(mode="after")
    def _sound(self) -> Self:
        """Refuses a file that names no rows, has an unsafe label, or renames a test set."""
        if not (self.sweep or self.paper or self.rows):
            raise ValueError("Name a 'sweep' or a 'paper', or give 'rows' as SWEEP/ARM.")
        if not re.fullmatch(r"[A-Za-z0-9:._-]*", self.label):
            raise ValueError("A label may hold only letters, digits and : . _ -")
        if any(self.test_set.values()):
            raise ValueError("A test set keeps its name, which marks synthetic data.")
        return self


class NamedSweeps:
    """Finds the sweeps that table files name, and measures each only once."""

    def __init__(self, open_reader: Callable[[], Reader]) -> None:
        self._open = cache(open_reader)  # a published table needs no store
        self._known: dict[str, Measurements] = {}

    def find(self, name: str) -> Measurements:
        """Returns the measurements of the sweep with this name.

        The name of a search space stands for its latest finished sweep.
        """
        if name not in self._known:
            sweeps = all_sweeps(self._open())
            latest = [sweep for sweep in choose_sweeps(self._open()) if sweep.space == name]
            is_own = any(sweep.name == name for sweep in sweeps)
            sweep = latest[0] if latest and not is_own else named_sweep(sweeps, name)
            same = (one for one in self._known.values() if one.sweep.run.id == sweep.run.id)
            self._known[name] = next(same, Measurements(sweep))
        return self._known[name]


def own_table(file: TableFile, stem: str, sweeps: NamedSweeps) -> Table:
    """Builds the table that a table file describes. `stem` names its output files."""
    if file.paper:
        table = _picked(_papers_view(file, sweeps), file)
    elif file.sweep and not _is_tested(sweeps.find(file.sweep)):
        table = _picked(sweep_tables(sweeps.find(file.sweep))[0], file)
    else:
        table = _measured(file, sweeps)
    rows = [row for row in table.rows if row.kind != "control"] + _controls(table, file.controls)
    return replace(
        table,
        stem=f"{FOLDER}/{stem}",
        title=file.caption or table.title,
        caption="" if file.caption else table.caption,
        rows=rows if file.intervals else list(map(_without_intervals, rows)),
        decimals=table.decimals if file.digits is None else file.digits,
    )


def _is_tested(measurements: Measurements) -> bool:
    """Returns whether the sweep has any trial that was meant to be scored on a test set."""
    sweep = measurements.sweep
    return bool(sweep.definition.test_sets) and any(map(sweep.tested, sweep.arms))


def _papers_view(file: TableFile, sweeps: NamedSweeps) -> Table:
    """Returns the paper's table that the file names, with the sweep's figures if it names one."""
    papers = {paper.stem: paper for paper in paper_tables()}
    paper = papers.get(file.paper.lower())
    if not paper:
        raise unknown_name("paper's table", file.paper, papers)
    if not file.sweep:
        return published_view(paper)
    measurements = sweeps.find(file.sweep)
    if measurements.sweep.space not in paper.spaces or not _is_tested(measurements):
        spaces = " or ".join(paper.spaces) or "no space"
        raise InputError(f"{paper.stem} is filled by a tested sweep of {spaces}, not {file.sweep}.")
    return measured_views(paper, measurements)[1]


def _picked(table: Table, file: TableFile) -> Table:
    """Returns a table with only the rows and columns that the file lists, under its names."""
    named = [row for row in table.rows if row.kind != "control"]
    metrics = dict.fromkeys(column.metric for column in table.columns)
    groups = dict.fromkeys(column.group for column in table.columns)
    _check("row", file.rows, {row.name for row in named})
    _check("column", file.columns, [*metrics, *table.labels])
    _check("test set", file.test_set, groups)
    rows = [
        replace(row, name=name or key)
        for key, name in file.rows.items()
        for row in named
        if row.name == key
    ]
    wanted = file.columns or dict.fromkeys([*table.labels, *metrics], "")
    shown = [key for key in wanted if key in metrics]
    if not shown:
        raise InputError("'columns' names no metric.")
    labels = {k: _renamed(table.labels[k], name) for k, name in wanted.items() if k in table.labels}
    needs_names = any(file.rows.values()) or len(labels) < len(table.labels)
    columns = [Column(group, metric) for group in file.test_set or groups for metric in shown]
    return replace(
        table,
        rows=(rows or named) + [row for row in table.rows if row.kind == "control"],
        columns=columns,
        labels=labels,
        headings=dict(table.headings) | {key: wanted[key] for key in shown if wanted[key]},
        name_heading=(table.name_heading or "") if needs_names else table.name_heading,
        shown=None if rows else table.shown,
        screen_only=() if file.columns else table.screen_only,
    )


def _measured(file: TableFile, sweeps: NamedSweeps) -> Table:
    """Builds a table of test scores from the file's rows, which may come from several sweeps.

    Every row is tested against the first, whose sweep gives the controls.
    """
    keys = list(file.rows) or list(_row_names(sweeps.find(file.sweep)))
    found = [_find_row(key, file.sweep, sweeps) for key in keys]
    home = found[0][0]
    definition = home.sweep.definition
    sets = list(file.test_set or definition.test_sets)
    _check("test set", sets, definition.test_sets)
    names = [file.rows.get(key) or key for key in keys]
    seeds = [{key: one.of(arm, key, finalist) for key in sets} for one, arm, finalist in found]
    everything = [one for by_set in seeds for one in by_set.values()]
    if not all(one.runs for one in seeds[0].values()):
        why = " ".join(dict.fromkeys(note for one in seeds[0].values() for note in one.notes))
        raise InputError(f"The first row, {keys[0]}, has no test scores. {why}")
    for key, own in zip(keys, seeds, strict=True):
        for test_set in sets:
            _check_comparable(key, own[test_set], keys[0], seeds[0][test_set])

    usual = label_columns(home.sweep)
    wanted = file.columns or dict.fromkeys(
        [*(k for k in usual if k != "arm"), *definition.metrics], ""
    )
    runs = [run for one in everything for run in one.runs]
    settings = {name for run in runs for name in run.params}
    _check("column", file.columns, _recorded_metrics(runs, sets) | settings)
    labels = [key for key in wanted if key in settings or key in usual]
    metrics = [key for key in wanted if key not in labels]
    if not metrics:
        raise InputError("'columns' names no metric.")
    columns = [Column(key, metric) for key in sets for metric in metrics]
    ticks = {key for key in definition.ticks if key not in (*definition.rows, *definition.search)}
    rows = [
        measured_row(Row(name, {}, _settings(own[sets[0]], labels, ticks)), columns, own, seeds[0])
        for name, own in zip(names, seeds, strict=True)
    ]
    best = best_on_validation(home, [own[sets[0]] for own in seeds])
    used = {one.sweep.name: one for one, _, _ in found}
    runs_of = {
        name: [run for one in everything if one.sweep.name == name for run in one.runs]
        for name in used
    }
    return Table(
        stem="",
        title=definition.title if len(used) == 1 else "Comparison",
        caption="Test scores.",
        columns=columns,
        rows=rows + home.controls(names[best], seeds[best], metrics),
        labels={key: _renamed(usual.get(key, setting_gloss(key)), wanted[key]) for key in labels},
        headings={key: wanted[key] for key in metrics if wanted[key]},
        caveats=captions.caveats([one.sweep for one in used.values()], runs),
        notes=home.remarks(everything),
        provenance=" ".join(
            f"{name}: {captions.measured(one.sweep, runs_of[name])}" for name, one in used.items()
        ),
        synthetic=any(one.sweep.synthetic for one in used.values()),
        baseline=names[0],
        sweep=", ".join(used),
        signature=" ".join(dict.fromkeys(one.signature for one in seeds[0].values())),
        signs={k: v for one in used.values() for k, v in one.sweep.definition.signs.items()},
    )


def _recorded_metrics(runs: Sequence[Run], test_sets: Sequence[str]) -> set[str]:
    """Returns the metrics that any of the runs has, named as a table file's columns are."""
    prefixes = {store.CHOSEN: "val/"} | {store.test_prefix(key): "" for key in test_sets}
    return {
        shown + name.removeprefix(prefix)
        for prefix, shown in prefixes.items()
        for run in runs
        for name in run.metrics
        if name.startswith(prefix)
    }


def _row_names(measurements: Measurements) -> dict[str, tuple[str, str | None]]:
    """Returns the (arm, finalist) of each row in a sweep's own table, by the row's name."""
    return {finalist or arm: (arm, finalist) for arm, finalist in measurements.sweep.rows}


def _find_row(key: str, default: str, sweeps: NamedSweeps) -> tuple[Measurements, str, str | None]:
    """Resolves ROW or SWEEP/ROW to its sweep's measurements, its arm and its finalist.

    A bare ROW belongs to the sweep `default`. The arm of a search stands for its best finalist.
    """
    name = default
    row = key
    if not (default and key in _row_names(sweeps.find(default))) and "/" in key:
        name, _, row = key.partition("/")
    if not name:
        raise InputError(f"Write the row {key} as SWEEP/{key}, or name a 'sweep'.")
    measurements = sweeps.find(name)
    if not _is_tested(measurements):
        raise InputError(f"{name} has no test scores, so its rows cannot stand beside others.")
    rows = {arm: (arm, None) for arm in measurements.sweep.arms} | _row_names(measurements)
    _check(f"row of {name}", [row], rows)
    arm, finalist = rows[row]
    return measurements, arm, finalist


def _check_comparable(name: str, seeds: Seeds, first_name: str, first: Seeds) -> None:
    """Raises InputError if a row differs from the first in protocol, signature or test cases."""
    if not seeds.runs:
        return
    ours, theirs = (one.runs[0].params["score.protocol"] for one in (seeds, first))
    if ours != theirs:
        difference = f"the protocols {ours} and {theirs}"
    elif seeds.signature != first.signature:
        difference = f"the signatures {seeds.signature} and {first.signature}"
    elif seeds.scale != first.scale:
        difference = f"different cases or references of {seeds.set_name}"
    else:
        return
    raise InputError(f"{name} and {first_name} cannot share a table: they have {difference}.")


def _settings(seeds: Seeds, names: Sequence[str], ticks: Collection[str]) -> dict[str, Label]:
    """Returns a row's values of the named settings, with those in `ticks` as on or off."""
    values = seeds.runs[0].params if seeds.runs else {}
    return {n: (is_on if n in ticks else typed)(values[n]) for n in names if n in values}


def _controls(table: Table, wanted: Mapping[str, str] | None) -> list[Row]:
    """Returns the table's control rows that `wanted` lists, renamed, or all if it is None."""
    rows = {row.key: row for row in table.rows if row.kind == "control"}
    if wanted is None:
        return list(rows.values())
    _check("control", wanted, rows)
    return [replace(rows[key], name=name or rows[key].name) for key, name in wanted.items()]


def _renamed(usual: Gloss, heading: str) -> Gloss:
    return Gloss(heading or usual.heading, usual.meaning)


def _without_intervals(row: Row) -> Row:
    cells = {column: cell and replace(cell, interval=None) for column, cell in row.cells.items()}
    return replace(row, cells=cells)


def _check(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    """Raises InputError for the first name that is not known, and suggests the nearest one."""
    for name in names:
        if name not in known:
            raise unknown_name(kind, name, known)
