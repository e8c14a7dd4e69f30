"""A search's trials as validation ranks them: their order and the Pareto front."""

import json
from collections.abc import Sequence

from medcycle.model.config.settings import Value
from medcycle.model.scoring.ranking import Ranking
from medcycle.results import store
from medcycle.results.recorded.readers import Run
from medcycle.results.recorded.sweeps import Sweep, finished


def objectives(sweep: Sweep) -> list[str]:
    return sweep.definition.objectives or [sweep.definition.objective]


def value(run: Run, metric: str) -> float:
    return run.metrics[store.CHOSEN + metric]


def ranked(sweep: Sweep, arm: str) -> list[Run]:
    """Finished trials, best first. Of two that tie, the earlier comes first."""
    goals = objectives(sweep)
    runs = [
        run
        for run in finished(sweep.searched(arm))
        if store.STOPPED not in run.tags and all(store.CHOSEN + m in run.metrics for m in goals)
    ]
    return sorted(runs, key=lambda run: ranking(sweep).key(validation(run)), reverse=True)


def pareto_front(runs: Sequence[Run], by: Ranking) -> list[Run]:
    front = set(next(by.fronts(runs, validation), []))
    return [run for run in runs if run in front]


def ranking(sweep: Sweep, goals: Sequence[str] = ()) -> Ranking:
    definition = sweep.definition
    return Ranking(goals or objectives(sweep), definition.lower_is_better, definition.defect_limit)


def validation(run: Run) -> dict[str, float]:
    chosen = (key for key in run.metrics if key.startswith(store.CHOSEN))
    return {key.removeprefix(store.CHOSEN): run.metrics[key] for key in chosen}


def drawn(sweep: Sweep, run: Run) -> dict[str, Value]:
    """The searched settings. A conditional one that was not drawn is absent."""
    if store.DRAWN in run.tags:
        return json.loads(run.tags[store.DRAWN])
    return {name: float(run.params[name]) for name in sweep.definition.search}
