"""Reads a search's trials: their validation scores, drawn settings, order and Pareto front."""

import json
from collections.abc import Sequence

from medcycle.model.config.settings import Value
from medcycle.model.scoring.ranking import Ranking
from medcycle.results import store
from medcycle.results.recorded.readers import Run
from medcycle.results.recorded.sweeps import Sweep, finished


def objectives(sweep: Sweep) -> list[str]:
    """Returns the validation metrics that the sweep optimises, the main one first."""
    return sweep.definition.objectives or [sweep.definition.objective]


def value(run: Run, metric: str) -> float:
    """Returns one validation score of the checkpoint that the run kept."""
    return run.metrics[store.CHOSEN + metric]


def ranked(sweep: Sweep, arm: str) -> list[Run]:
    """Returns an arm's finished search trials, best on validation first. Ties keep their order."""
    goals = objectives(sweep)
    runs = [
        run
        for run in finished(sweep.searched(arm))
        if store.STOPPED not in run.tags and all(store.CHOSEN + m in run.metrics for m in goals)
    ]
    return sorted(runs, key=lambda run: ranking(sweep).key(validation(run)), reverse=True)


def pareto_front(runs: Sequence[Run], by: Ranking) -> list[Run]:
    """Returns the runs that no other run beats in every objective, in their given order."""
    front = set(next(by.fronts(runs, validation), []))
    return [run for run in runs if run in front]


def ranking(sweep: Sweep, goals: Sequence[str] = ()) -> Ranking:
    """Returns the rule that ranks the sweep's trials, by its objectives or else by `goals`."""
    definition = sweep.definition
    return Ranking(goals or objectives(sweep), definition.lower_is_better, definition.defect_limit)


def validation(run: Run) -> dict[str, float]:
    """Returns all validation scores of the checkpoint that the run kept, by metric."""
    chosen = (key for key in run.metrics if key.startswith(store.CHOSEN))
    return {key.removeprefix(store.CHOSEN): run.metrics[key] for key in chosen}


def drawn(sweep: Sweep, run: Run) -> dict[str, Value]:
    """Returns the values that a search drew for a trial, by setting.

    A conditional setting that was not drawn is absent.
    """
    if store.DRAWN in run.tags:
        return json.loads(run.tags[store.DRAWN])
    return {name: float(run.params[name]) for name in sweep.definition.search}
