"""A search's trials as validation ranks them: their order, the Pareto front and the winner."""

import json
import shlex
from collections.abc import Sequence

import numpy as np
import yaml

from medcycle.results import captions, store
from medcycle.results.readers import Record
from medcycle.results.sweeps import Sweep, finished
from medcycle.results.tables import Label


def objectives(sweep: Sweep) -> list[str]:
    return sweep.definition.objectives or [sweep.definition.objective]


def value(run: Record, metric: str) -> float:
    return run.metrics[store.CHOSEN + metric]


def ranked(sweep: Sweep, arm: str) -> list[Record]:
    """Finished trials by the first objective. Ties go to the higher BLEU-4, then the earlier."""
    goals = objectives(sweep)
    runs = [
        run
        for run in finished(sweep.searched(arm))
        if store.STOPPED not in run.tags and all(store.CHOSEN + m in run.metrics for m in goals)
    ]
    return sorted(
        runs, key=lambda run: (-value(run, goals[0]), -run.metrics.get(store.CHOSEN + "bleu_4", 0))
    )


def pareto_front(runs: Sequence[Record], metrics: Sequence[str]) -> list[Record]:
    """The runs that no other equals or beats in every metric while beating them in one."""
    values = np.array([[value(run, metric) for metric in metrics] for run in runs])
    return [
        run
        for run, own in zip(runs, values, strict=True)
        if not ((values >= own).all(axis=1) & (values > own).any(axis=1)).any()
    ]


def drawn(sweep: Sweep, run: Record) -> dict[str, Label]:
    """The searched settings. A conditional one that was not drawn is absent."""
    if store.DRAWN in run.tags:
        return json.loads(run.tags[store.DRAWN])
    return {name: float(run.params[name]) for name in sweep.definition.search}


def winner_yaml(sweep: Sweep, arm: str) -> str | None:
    """A recipe: the best finalist's settings, or without finalists the best trial's."""
    runs, goal = ranked(sweep, arm), objectives(sweep)[0]
    how = "of the search's trials"
    if finalists := sweep.definition.finalists.get(arm):
        runs = [run for run in (*runs, *sweep.deleted) if run.name == finalists[0]]
        if finished(sweep.tested(arm)):  # finalists are named before they run, and may fail
            how = "over the finalists' seeds"
    if not runs or store.RECIPE_SETTINGS not in runs[0].tags:
        return None
    preset, data = sweep.run.tags[store.PRESET], _data_flags(sweep)
    command = ["medcycle", "train", *data, "--preset", preset, "--recipe", "THIS_FILE"]
    comments = [
        f"{runs[0].name} of the sweep {sweep.name}: the best validation {goal} {how}.",
        f"{captions.data_of(sweep)}.{captions.incomplete(sweep)}",
        *sweep.missing_from_search(),
        f"Run it with: {shlex.join(command)}",
    ]
    # A line break in a name or a path would end its comment.
    lines = ("".join(c if c.isprintable() else " " for c in line) for line in comments)
    settings = json.loads(runs[0].tags[store.RECIPE_SETTINGS])
    return "".join(f"# {line}\n" for line in lines) + yaml.safe_dump(settings)


def _data_flags(sweep: Sweep) -> list[str]:
    flags = []
    for flag, given in json.loads(sweep.run.tags.get(store.SOURCES, "{}")).items():
        for path in filter(None, given if isinstance(given, list) else [given]):
            flags += [f"--{flag}", path]
    return flags
