"""A sweep's own tables, as its search space declares them."""

from collections.abc import Mapping, Sequence

from medcycle.errors import examples
from medcycle.results import store
from medcycle.results.recorded import searches
from medcycle.results.recorded.readers import Run
from medcycle.results.recorded.sweeps import Sweep, finished
from medcycle.results.tables import captions, headings
from medcycle.results.tables.faults import faults_note
from medcycle.results.tables.measurements import (
    NOT_RANKED,
    Measurements,
    Seeds,
    cause_of,
    is_on,
    mean_cell,
)
from medcycle.results.tables.summary import best_on_validation, winner_name
from medcycle.results.tables.table import Column, Difference, Label, Row, Table

TRIALS_SHOWN = 20


def sweep_tables(measurements: Measurements) -> list[Table]:
    """The arms on each test set; or a search's finalists on each, then its ranking."""
    definition = measurements.sweep.definition
    if not definition.test_sets:
        return [_validation_table(measurements)]
    is_tested = not definition.search or any(definition.finalists.values())
    tables = [_test_table(measurements, key) for key in definition.test_sets if is_tested]
    return tables + ([_ranking(measurements)] if definition.search else [])


def tested_rows(
    measurements: Measurements, test_set: str
) -> list[tuple[str, Seeds, dict[str, Label]]]:
    """Each arm, or each finalist, with the values that label it."""
    sweep, rows = measurements.sweep, []
    for arm, finalist in sweep.rows:
        seeds = measurements.of(arm, test_set, finalist)
        labels = _labels(sweep, arm, [*seeds.runs, *sweep.tested(arm)])
        for trial in (run for run in sweep.searched(arm) if run.name == finalist):
            labels |= _drawn(sweep, trial)
        rows.append((finalist or arm, seeds, labels | {"arm": arm}))
    return rows


def _test_table(measurements: Measurements, test_set: str) -> Table:
    sweep, definition = measurements.sweep, measurements.sweep.definition
    metrics = list(dict.fromkeys([*definition.metrics, "distinct_share", "copied_share"]))
    entries = tested_rows(measurements, test_set)
    first, full, _ = next((entry for entry in entries if entry[1].runs), entries[0])
    rows = [
        Row(
            name,
            {Column(test_set, metric): seeds.cell(metric, full) for metric in metrics},
            labels,
            n=len(seeds.runs),
            notes=seeds.footnotes(full),
        )
        for name, seeds, labels in entries
    ]
    runs = [run for _, seeds, _ in entries for run in seeds.runs]
    leader, best, _ = entries[best_on_validation(measurements, [entry[1] for entry in entries])]
    stem, title, caption = sweep.stem, definition.title, "Test scores."
    if definition.search:
        stem, title = f"{stem}.finalists", f"Finalists: {title}"
        within = " within each arm" * (len(sweep.arms) > 1)
        caption = f"Test scores, with the best on validation first{within}."
    return Table(
        stem=stem if len(definition.test_sets) == 1 else f"{stem}.{test_set}",
        title=title,
        caption=caption,
        columns=[Column(test_set, metric) for metric in metrics],
        rows=rows + measurements.controls(leader, {test_set: best}, metrics),
        labels=label_headings(sweep),
        meanings=label_meanings(sweep),
        caveats=captions.caveats([sweep], runs),
        notes=measurements.remarks([seeds for _, seeds, _ in entries]),
        provenance=captions.measured(sweep, runs),
        synthetic=sweep.synthetic,
        winner=winner_name(measurements),
        baseline=first,
        screen_only=[Column(test_set, m) for m in metrics if m not in definition.metrics],
        sweep=sweep.name,
        signs=definition.signs,
        signature=full.signature,
        differences=[
            Difference(name, first, m, test.difference, *test.interval, test.p, len(seeds.runs) > 1)
            for name, seeds, _ in entries
            for m in metrics
            if (test := seeds.against(full, m))
        ]
        + [
            Difference(
                name, control, m, test.difference, *test.interval, test.p, len(seeds.runs) > 1
            )
            for name, seeds, _ in entries
            for control, m, test in measurements.against_controls(seeds, metrics)
        ],
    )


def _validation_table(measurements: Measurements) -> Table:
    """Of fixed arms that never see the test split."""
    sweep, definition, rows = measurements.sweep, measurements.sweep.definition, []
    columns = [
        Column("validation", m) for m in dict.fromkeys([*definition.metrics, "distinct_share"])
    ]
    for arm in sweep.arms:
        trials = sweep.searched(arm)
        runs, missing = finished(trials), sweep.missing(arm)
        scale = "" if missing else "validation"
        cells = {c: mean_cell(runs, store.CHOSEN + c.metric, scale) for c in columns}
        notes = [f"{run.name} is left out. {cause_of(run)}" for run in trials if run not in runs]
        notes += [*missing, NOT_RANKED] if missing and runs else missing
        if not (trials or missing):
            notes.append(f"Never ran. {definition.skipped.get(arm, '')}".strip())
        rows.append(Row(arm, cells, _labels(sweep, arm, trials), n=len(runs), notes=notes))
    runs = finished(sweep.trials)
    return Table(
        stem=sweep.stem,
        title=definition.title,
        caption="Validation scores. They picked each row's checkpoint, so they overstate it.",
        columns=columns,
        rows=rows,
        labels=label_headings(sweep),
        meanings=label_meanings(sweep),
        caveats=captions.caveats([sweep], runs),
        provenance=f"{captions.setup(sweep, runs)} {captions.seeds(runs)}",
        synthetic=sweep.synthetic,
        winner=winner_name(measurements),
        screen_only=[c for c in columns if c.metric not in definition.metrics],
        notes=faults_note({arm: finished(sweep.searched(arm)) for arm in sweep.arms}, store.CHOSEN),
        sweep=sweep.name,
        signs=definition.signs,
    )


def _ranking(measurements: Measurements) -> Table:
    sweep = measurements.sweep
    definition, goals = sweep.definition, searches.objectives(sweep)
    wanted = [metric.removeprefix("val/") for metric in definition.metrics]
    trials = [run for arm in sweep.arms for run in sweep.searched(arm)]
    # Validation leaves out the slow metrics, which the finalists' table may ask for.
    metrics = [
        metric
        for metric in dict.fromkeys([*wanted, *goals, "distinct_share"])
        if metric in goals or any(store.CHOSEN + metric in run.metrics for run in trials)
    ]
    places: list[tuple[int, Row]] = []
    for arm in sweep.arms:
        runs = searches.ranked(sweep, arm)
        front = (
            set(searches.pareto_front(runs, searches.ranking(sweep))) if len(goals) > 1 else set()
        )
        for place, run in enumerate(runs):
            cells = {
                Column("validation", m): mean_cell([run], store.CHOSEN + m, "validation")
                for m in metrics
            }
            labels = _labels(sweep, arm, [run]) | _drawn(sweep, run)
            labels |= {"arm": arm, "pareto": run in front}
            places.append((place, Row(run.name, cells, labels)))
    stopped = [run for run in trials if store.STOPPED in run.tags]
    lost = [run for run in trials if run.status != "FINISHED" and store.STOPPED not in run.tags]
    notes = [f"{arm} never ran. {how}" for arm, how in definition.skipped.items()]
    notes += [f"{run.name} is left out. {cause_of(run)}" for run in lost[:3]]
    notes += [f"Also left out: {examples(run.name for run in lost[3:])}."] if lost[3:] else []
    notes += [f"Trials that were stopped early are not listed: {len(stopped)}."] if stopped else []
    notes += sweep.missing_from_search()
    rows = [row for _, row in sorted(places, key=lambda item: item[0])]
    named = {run.name: run for run in finished(trials)}
    notes += faults_note({row.name: [named[row.name]] for row in rows}, store.CHOSEN)
    order = "first, arm by arm in turn" if len(sweep.arms) > 1 else "first"
    return Table(
        stem=sweep.stem,
        title=definition.title,
        caption=(
            f"Validation scores, best {headings.metric_heading(goals[0])} {order}. "
            "They picked the winner, so they overstate it. Quote the test scores."
        ),
        columns=[Column("validation", metric) for metric in metrics],
        rows=rows,
        labels=label_headings(sweep) | ({"pareto": "Pareto"} if len(goals) > 1 else {}),
        meanings=label_meanings(sweep) | {"pareto": "no other trial is better in every objective"},
        caveats=captions.caveats([sweep], trials),
        notes=notes,
        provenance=f"{captions.setup(sweep, trials)} {captions.seeds(trials)}",
        synthetic=sweep.synthetic,
        winner=winner_name(measurements),
        screen_only=[Column("validation", m) for m in metrics if m not in (*wanted, *goals)],
        sweep=sweep.name,
        signs=definition.signs,
        shown=max(TRIALS_SHOWN, len(sweep.arms)),
    )


def label_meanings(sweep: Sweep) -> dict[str, str]:
    definition = sweep.definition
    ticks = {name: f"a tick if {name} is on" for name in definition.ticks}
    return ticks | {n: headings.setting_meaning(n) for n in (*definition.rows, *definition.search)}


def label_headings(sweep: Sweep) -> dict[str, str]:
    definition = sweep.definition
    arms = ["arm"] if definition.search and len(sweep.arms) > 1 else []
    named = {n: headings.setting_heading(n) for n in (*arms, *definition.rows, *definition.search)}
    return named | {name: text for name, text in definition.ticks.items() if name not in named}


def _labels(sweep: Sweep, arm: str, runs: Sequence[Run]) -> dict[str, Label]:
    """An arm that never ran has the settings that it would have had."""
    definition = sweep.definition
    planned = {key: store.parameter_text(x) for key, x in definition.changes.get(arm, {}).items()}
    shared = sweep.run.settings
    if planned.get("method", shared["method"]) != shared["method"]:
        shared = {}  # another method has other defaults, which only its runs record
    values: Mapping[str, str] = runs[0].params if runs else {**shared, **planned}
    ticks = {name: is_on(values[name]) for name in definition.ticks if name in values}
    return ticks | {name: typed(values[name]) for name in definition.rows if name in values}


def _drawn(sweep: Sweep, run: Run) -> dict[str, Label]:
    """A switch in words, since a missing tick would read as "not drawn"."""
    return {
        name: store.parameter_text(value) if isinstance(value, bool) else value
        for name, value in searches.drawn(sweep, run).items()
    }


def typed(parameter: str) -> Label:
    if parameter.removeprefix("-").isdecimal():
        return int(parameter)
    try:
        return float(parameter)
    except ValueError:
        return parameter
