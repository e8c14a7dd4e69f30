"""From a sweep's runs to cells: which runs a row may average, its tests, and the controls."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import mean, stdev

from medcycle.errors import examples
from medcycle.model.scoring.intervals import Comparison, Resampled
from medcycle.model.scoring.statistics import Statistics
from medcycle.results import store
from medcycle.results.recorded.readers import Run
from medcycle.results.recorded.sweeps import Sweep, as_file, finished
from medcycle.results.tables.faults import faults_note
from medcycle.results.tables.headings import set_name
from medcycle.results.tables.table import Cell, Column, Row

CONTROL_NAMES = {
    "constant": "best constant, per metric",
    "random": "random training report",
    "nearest": "nearest neighbour",
    "linear": "linear classifier",
}
CONTROLS, OTHER_SYSTEMS = "Controls", "Other systems"
NOT_RANKED = "The mean is of the other seeds, and is not ranked."
MAX_FOOTNOTES = 5  # about one row's lost runs


class Seeds:
    """The runs that one row averages on one test set, and why the others are left out."""

    def __init__(
        self,
        sweep: Sweep,
        trials: Sequence[Run],
        test_set: str,
        why_none: str,
        missing: Sequence[str] = (),
        name: str = "",
    ) -> None:
        self.name = name
        self.sweep, self.test_set, self.set_name = sweep, test_set, set_name(test_set)
        self._tests: dict[tuple[Seeds, str], Comparison | None] = {}
        # Deleting its worst seed must not win a row its bold type.
        self._is_whole = not missing
        self.notes = [*missing, *([NOT_RANKED] if trials else [])] if missing else []
        self.notes += [] if trials or missing else [why_none]
        scored = [run for run in finished(trials) if store.signature_tag(test_set) in run.tags]
        if finished(trials) and not scored:
            self.notes.append(f"Not scored on {self.set_name}.")
        alike: dict[tuple, dict[str, Run]] = defaultdict(dict)
        for run in scored:
            alike[tuple(self._identity(run).values())][run.params["seed"]] = run
        # The largest group, and the later of two.
        self.runs = list(max(reversed(alike.values()), key=len, default={}).values())
        lost = [
            f"{run.name} is left out. {self._why_left_out(run)}"
            for run in trials
            if run not in self.runs and (scored or run.status != "FINISHED")
        ]
        self.notes += lost[:MAX_FOOTNOTES]
        if more := lost[MAX_FOOTNOTES:]:
            self.notes.append(f"{len(more)} more runs are left out.")

    @property
    def signature(self) -> str:
        return self.runs[0].tags[store.signature_tag(self.test_set)] if self.runs else ""

    @property
    def scale(self) -> str:
        return scale_of(self.runs[0], self.test_set) if self.runs else ""

    def flag(self, tag: str) -> bool:
        return bool(self.runs) and all(run.tags.get(tag) == "true" for run in self.runs)

    def cell(self, metric: str, full: "Seeds | None" = None) -> Cell | None:
        scale = self.scale if self._is_whole else ""
        if metric.startswith("val/"):
            return mean_cell(self.runs, store.CHOSEN + metric.removeprefix("val/"), scale)
        if not (cell := mean_cell(self.runs, store.test_prefix(self.test_set) + metric)):
            return None
        interval = self._resampled.interval(metric) if self._resampled else None
        unbounded = ("findings_lift", *self.sweep.definition.plugin_metrics)
        if interval and metric not in unbounded:  # Student's t knows no bounds
            interval = max(interval[0], 0), min(interval[1], 10 if metric == "cider" else 1)
        separated = full is not None and side(self.against(full, metric)) != 0
        return Cell(cell.mean, cell.spread, interval, separated, scale, self.runs)

    def against(self, other: "Seeds", metric: str) -> Comparison | None:
        """This row minus the other. One run against several has no fair test, so gets none."""
        ours, theirs = self._resampled, other._resampled
        if not (ours and theirs and self._is_fair(other) and self.scale == other.scale):
            return None
        if (other, metric) not in self._tests:
            self._tests[other, metric] = ours.against(theirs, [metric]).get(metric)
        return self._tests[other, metric]

    def against_control(
        self, control: "ControlStatistics", metrics: Sequence[str]
    ) -> dict[str, Comparison]:
        if not self._resampled or control.statistics.signature != self.signature:
            return {}
        return self._resampled.against(control.resampled, metrics, seedless=True)

    def footnotes(self, full: "Seeds | None") -> list[str]:
        notes = list(self.notes)
        if self.flag(store.zero_shot_tag(self.test_set)):
            notes.append(f"Zero-shot on {self.set_name}.")
        if self.runs and not self._resampled:
            notes.append("No interval or test: no per-report statistics of two or more patients.")
        elif self.runs and full and full.runs and self.scale != full.scale:
            notes.append(f"Scored otherwise on {self.set_name}, so ranked apart: {self.signature}")
        elif self.runs and full and full.runs and full is not self and not self._is_fair(full):
            notes.append("Not tested: one seed cannot be held against several.")
        elif self.runs and full and not full._resampled:
            lacks = "per-report statistics" if full.runs else "run"
            notes.append(
                f"Not tested on {self.set_name}: the row to hold it against has no {lacks}."
            )
        return notes

    def _is_fair(self, other: "Seeds") -> bool:
        return other is not self and (len(self.runs) == 1) == (len(other.runs) == 1)

    @cached_property
    def warnings(self) -> dict[Run, list[str]]:
        cards = {run: self.sweep.json(run, store.scores_file(self.test_set)) for run in self.runs}
        return {run: card["warnings"] if card else [] for run, card in cards.items()}

    @cached_property
    def _resampled(self) -> Resampled | None:
        seeds = [read_statistics(self.sweep, run, self.test_set) for run in self.runs]
        usable = [statistics for statistics in seeds if statistics and statistics.groups.any()]
        return Resampled(usable) if usable and len(usable) == len(seeds) else None

    def _identity(self, run: Run) -> dict[str, object]:
        return {
            "settings": tuple(sorted(item for item in run.params.items() if item[0] != "seed")),
            "code": run.tags.get(store.CODE) or run.tags.get(store.COMMIT),
            "data": run.tags.get(store.FINGERPRINT),
            "scoring": scale_of(run, self.test_set),
        }

    def _why_left_out(self, run: Run) -> str:
        if run.status != "FINISHED":
            return cause_of(run)
        if store.signature_tag(self.test_set) not in run.tags:
            return f"It was not scored on {self.set_name}."
        kept, own = self._identity(self.runs[0]), self._identity(run)
        if differing := [part for part in own if own[part] != kept[part]]:
            return f"It differs from the others in its {' and '.join(differing)}."
        return "A later run has the same seed."


@dataclass(frozen=True)
class ControlStatistics:
    statistics: Statistics

    @cached_property
    def resampled(self) -> Resampled:
        return Resampled([self.statistics])


class Measurements:
    """A sweep's rows of runs. Each is resampled once, however many tables show it."""

    def __init__(self, sweep: Sweep) -> None:
        self.sweep = sweep
        self._known: dict[tuple[str, str | None, str], Seeds] = {}
        self._controls: dict[str, ControlStatistics | None] = {}  # by the path of their statistics

    def of(self, arm: str, test_set: str, finalist: str | None = None) -> Seeds:
        definition = self.sweep.definition
        finalist = finalist or next(iter(definition.finalists.get(arm, ())), None)
        if (key := (arm, finalist, test_set)) not in self._known:
            trials = self.sweep.reruns(arm, finalist) if finalist else self.sweep.tested(arm)
            why_none = f"Never ran. {definition.skipped.get(arm, '')}".strip()
            if self.sweep.searched(arm):
                why_none = "Its search has no finalist that was scored on test."
            elif self.sweep.is_evaluation and arm not in definition.skipped:
                why_none = "Not part of this evaluation."
            missing = self.sweep.missing(arm, finalist) if arm in definition.arms else []
            self._known[key] = Seeds(
                self.sweep, trials, test_set, why_none, missing, finalist or arm
            )
        return self._known[key]

    def controls(self, name: str, full: Mapping[str, Seeds], metrics: Sequence[str]) -> list[Row]:
        """What is scored without the image, and other systems. `full` is by test set."""
        run, rows = self.sweep.run, []
        columns = [Column(test_set, metric) for test_set in full for metric in metrics]
        stored = {key: self.sweep.json(run, store.controls_file(key)) or {} for key in full}
        for control, heading in CONTROL_NAMES.items():
            cells: dict[Column, Cell | None] = {}
            for column in columns:
                value = run.metrics.get(store.control_prefix(column.group, control) + column.metric)
                bounds = stored[column.group].get(control, {}).get("intervals", {})
                interval = tuple(bounds.get(column.metric, ())) or None
                cells[column] = None if value is None else Cell(value, None, interval, runs=[run])
            notes = {figures.get(control, {}).get("note") for figures in stored.values()} - {None}
            rows.append(
                Row(
                    heading, cells, kind="control", notes=sorted(notes), block=CONTROLS, key=control
                )
            )
        cells = {
            c: mean_cell(full[c.group].runs, store.control_prefix(c.group, "shuffled") + c.metric)
            for c in columns
        }
        n = max(len(seeds.runs) for seeds in full.values())
        why = _chance_note(name, full) if {"findings_f1", "findings_lift"} <= set(metrics) else []
        shuffled = f"{name}, shuffled images"
        rows.append(
            Row(shuffled, cells, kind="control", n=n, notes=why, block=CONTROLS, key="shuffled")
        )
        for external in self.sweep.externals:
            cells = {
                c: mean_cell([external], store.test_prefix(c.group) + c.metric)
                for c in columns
                if full[c.group].scale == scale_of(external, c.group)
            }
            named = f"{external.name} (external)"
            rows.append(Row(named, cells, kind="control", block=OTHER_SYSTEMS, key=external.name))
        return [row for row in rows if any(row.cells.values())]

    def against_controls(
        self, seeds: Seeds, metrics: Sequence[str]
    ) -> Iterator[tuple[str, str, Comparison]]:
        """Each control's name, a metric, and the row minus it. Of the constants, only the best for
        `findings_f1` is tested."""
        tests = {"constant": ["findings_f1"], "linear": metrics, "nearest": metrics}
        for control, tested in tests.items():
            wanted = [metric for metric in tested if metric in metrics]
            if wanted and (found := self.control_statistics(seeds.test_set, control)):
                for metric, test in seeds.against_control(found, wanted).items():
                    yield CONTROL_NAMES[control], metric, test

    def control_statistics(self, test_set: str, control: str) -> ControlStatistics | None:
        path = store.control_statistics_file(test_set, control)
        if path not in self._controls:
            statistics = _statistics_at(self.sweep, self.sweep.run, path)
            self._controls[path] = ControlStatistics(statistics) if statistics else None
        return self._controls[path]

    def remarks(self, rows: Sequence[Seeds]) -> list[str]:
        """The warnings about these rows, and the other systems that are not shown."""
        notes = []
        for test_set in dict.fromkeys(seeds.test_set for seeds in rows):
            own = [seeds for seeds in rows if seeds.test_set == test_set and seeds.runs]
            warned = defaultdict(list)
            for run, warnings in (item for seeds in own for item in seeds.warnings.items()):
                for warning in warnings:
                    warned[warning].append(run.name)
            several = any(seeds.runs and seeds.test_set != test_set for seeds in rows)
            where = f"On {set_name(test_set)}: " if several else ""
            everyone = sum(len(seeds.runs) for seeds in own)
            found = [
                f"{where}{'Every run' if len(names) == everyone > 1 else examples(names)}: {text}"
                for text, names in warned.items()
            ]
            notes += found[:MAX_FOOTNOTES]
            if more := found[MAX_FOOTNOTES:]:
                notes.append(f"{where}{len(more)} more warnings are in the runs' scores.json.")
            named = {seeds.name: seeds.runs for seeds in own}
            notes += [where + note for note in faults_note(named, store.test_prefix(test_set))]
            tag = store.references_tag(test_set)
            notes += [
                f"{external.name} (external) is left out: its signature differs."
                for external in self.sweep.externals
                if own and external.tags.get(tag) == own[0].runs[0].tags.get(tag)
                if scale_of(external, test_set) != own[0].scale
            ]
        return notes


def _chance_note(name: str, full: Mapping[str, Seeds]) -> list[str]:
    """Why Lift is not the row's Findings F1 minus that of the row with shuffled images."""
    levels = [
        f"{f1.mean - lift.mean:.3f}" + f" on {seeds.set_name}" * (len(full) > 1)
        for seeds in full.values()
        if (f1 := seeds.cell("findings_f1")) and (lift := seeds.cell("findings_lift"))
    ]
    note = "This row is one shuffle. Lift subtracts the mean Findings F1 of all shuffles"
    return [f"{note}, which for {name} is {' and '.join(levels)}."] if levels else []


def side(test: Comparison | None) -> int:
    """1 or -1 where the interval lies wholly above or below 0.

    A difference that prints as 0.000 has none: two BLEU scores without a match differ by smoothing.
    """
    if test is None or round(test.difference, 3) == 0:
        return 0
    return (test.interval[0] > 0) - (test.interval[1] < 0)


def mean_cell(runs: Sequence[Run], key: str, scale: str = "") -> Cell | None:
    """None if any of the runs lacks the metric, since the mean would be over fewer."""
    values = [run.metrics[key] for run in runs if key in run.metrics]
    if not runs or len(values) < len(runs):
        return None
    if len(values) == 1:
        return Cell(values[0], scale=scale, runs=runs)
    return Cell(mean(values), stdev(values), scale=scale, runs=runs)


def scale_of(run: Run, test_set: str) -> str:
    tags = (store.signature_tag(test_set), store.references_tag(test_set))
    return "@".join(run.tags.get(tag, "") for tag in tags)


def cause_of(run: Run) -> str:
    """A sentence on why a run has no scores. It never quotes an exception's message."""
    unexplained = {"RUNNING": "It is running.", "FAILED": "It failed."}
    return run.tags.get(store.FAILURE, unexplained.get(run.status, "It did not finish."))[:300]


def is_on(parameter: str) -> bool:
    return parameter not in ("false", "0", "0.0", "-0.0", "")


def read_statistics(sweep: Sweep, run: Run, test_set: str) -> Statistics | None:
    return _statistics_at(sweep, run, store.test_prefix(test_set) + store.STATISTICS)


def _statistics_at(sweep: Sweep, run: Run, file: str) -> Statistics | None:
    content = sweep.reader.read(run, file)
    if content is None:
        return None
    with as_file(content, f"{run.id}.{store.STATISTICS}") as path:
        return Statistics.load(path)
