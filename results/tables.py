"""A recorded sweep as tables: its arms with the controls beneath, or a search's ranking."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mean, stdev

from mlflow.entities import Run

from medcycle.results import store
from medcycle.results.comparisons import Difference, compare_with_first
from medcycle.results.store import Sweep

CONTROL_NAMES = {"constant": "best constant, per metric", "random": "random training report"}
LEGEND = (
    "F1 is a macro average over the observations, Findings F1 a micro average without No Finding, "
    "and Lift the latter's margin over shuffled images. Each constant is chosen on validation."
)


@dataclass(frozen=True)
class Cell:
    mean: float
    spread: float | None = None  # the sample standard deviation over seeds


@dataclass(frozen=True)
class Row:
    name: str
    settings: Mapping[str, bool | float]  # by the setting's dotted name
    runs: int | None  # how many finished runs it averages
    cells: Mapping[str, Cell]  # by metric; absent where nothing was measured


@dataclass(frozen=True, kw_only=True)
class Table:
    title: str
    caption: str
    test_set: str | None  # None for a search, whose scores are from validation
    settings: Mapping[str, str]  # dotted name -> heading
    metrics: Sequence[str]
    rows: Sequence[Row]
    controls: Sequence[Row] = ()
    notes: Sequence[str] = ()
    signature: str = ""
    differences: Sequence[Difference] = ()


def build_tables(sweep: Sweep) -> list[Table]:
    if sweep.definition.search:
        return [_search_table(sweep)]
    return [_arms_table(sweep, test_set) for test_set in sweep.definition.test_sets]


def _arms_table(sweep: Sweep, test_set: str) -> Table:
    definition, prefix = sweep.definition, store.test_prefix(test_set)
    metrics = list(dict.fromkeys([*definition.metrics, "distinct_share", "copied_share"]))
    rows, finished = [], {}
    for arm in definition.arms:
        trials = [trial for trial in sweep.trials if trial.data.tags[store.ARM] == arm]
        finished[arm] = _finished(trials)
        ticks = {name: _is_on(t.data.params[name]) for t in trials for name in definition.ticks}
        rows.append(Row(arm, ticks, len(finished[arm]), _cells(finished[arm], prefix, metrics)))
    controls = [
        Row(name, {}, None, _cells([sweep.run], store.control_prefix(test_set, key), metrics))
        for key, name in CONTROL_NAMES.items()
    ]
    first = definition.arms[0]
    shuffled = _cells(finished[first], store.control_prefix(test_set, "shuffled"), metrics)
    controls.append(Row(f"{first}, shuffled images", {}, len(finished[first]), shuffled))

    runs = _finished(sweep.trials)
    incomparable = []
    for external in sweep.externals(runs[0], test_set) if runs else ():
        name, tag = f"{external.info.run_name} (external)", store.signature_tag(test_set)
        if external.data.tags[tag] == runs[0].data.tags[tag]:
            controls.append(Row(name, {}, None, _cells([external], prefix, metrics)))
        else:
            incomparable.append(f"{name} is left out: its signature differs.")
    warned = defaultdict(list)
    for run in runs:
        for warning in sweep.warnings(run, test_set):
            warned[warning].append(run.info.run_name)
    notes = [
        warning if len(names) == len(runs) else f"{', '.join(names)}: {warning}"
        for warning, names in warned.items()
    ]
    seeds = "One seed"
    if definition.seeds > 1:
        seeds = f"Mean and standard deviation over n of {definition.seeds} seeds"
    return Table(
        title=definition.title,
        caption=(
            f"{_setup(sweep)} Test scores of the checkpoints with the best validation "
            f"{definition.objective}. {seeds}. {LEGEND}"
        ),
        test_set=test_set,
        settings=definition.ticks,
        metrics=metrics,
        rows=rows,
        controls=[row for row in controls if row.cells],
        notes=[*_failures(sweep), *incomparable, *notes],
        signature=runs[0].data.tags[store.signature_tag(test_set)] if runs else "",
        differences=compare_with_first(sweep.client, finished, test_set, metrics),
    )


def _search_table(sweep: Sweep) -> Table:
    definition = sweep.definition
    metrics = list(dict.fromkeys([*definition.metrics, definition.objective, "distinct_share"]))
    ranked = sorted(
        _finished(sweep.trials),
        key=lambda run: [
            -run.data.metrics[store.CHOSEN + m] for m in (definition.objective, "bleu_4")
        ],
    )
    rows = [
        Row(
            run.info.run_name,
            {name: float(run.data.params[name]) for name in definition.search},
            None,
            _cells([run], store.CHOSEN, metrics),
        )
        for run in ranked
    ]
    return Table(
        title=definition.title,
        caption=(
            f"{_setup(sweep)} Scores on the validation split, best {definition.objective} first. "
            "They chose the trials, so they flatter the best ones."
        ),
        test_set=None,
        settings={name: name for name in definition.search},
        metrics=metrics,
        rows=rows,
        notes=_failures(sweep),
    )


def _setup(sweep: Sweep) -> str:
    tags, parameters = sweep.run.data.tags, sweep.run.data.params
    changed = f" with {tags[store.CHANGES]}" if tags.get(store.CHANGES) else ""
    return (
        f"{tags[store.DATA]}. Preset {tags[store.PRESET]}, recipe {tags[store.RECIPE]}{changed}, "
        f"protocol {parameters['score.protocol']}, "
        f"labeller {parameters['score.labeller'].partition(':')[0]}."
    )


def _finished(trials: Sequence[Run]) -> list[Run]:
    return [trial for trial in trials if trial.info.status == "FINISHED"]


def _failures(sweep: Sweep) -> list[str]:
    return [
        f"{trial.info.run_name} is left out. {trial.data.tags.get(store.CAUSE, 'It is running.')}"
        for trial in sweep.trials
        if trial.info.status != "FINISHED"
    ]


def _is_on(parameter: str) -> bool:
    return parameter not in ("false", "0", "0.0", "-0.0")


def _cells(runs: Sequence[Run], prefix: str, metrics: Sequence[str]) -> dict[str, Cell]:
    """A metric that some of the runs lack is left out, since its mean would be over fewer."""
    cells = {}
    for metric in metrics:
        values = [run.data.metrics.get(prefix + metric) for run in runs]
        if values and None not in values:
            cells[metric] = Cell(mean(values), stdev(values) if len(values) > 1 else None)
    return cells
