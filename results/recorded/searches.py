"""A search's trials as validation ranks them: their order and the Pareto front."""

import json
from collections.abc import Sequence

import numpy as np

from medcycle.model.config.settings import Value
from medcycle.results import store
from medcycle.results.recorded.readers import Record
from medcycle.results.recorded.sweeps import Sweep, finished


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


def drawn(sweep: Sweep, run: Record) -> dict[str, Value]:
    """The searched settings. A conditional one that was not drawn is absent."""
    if store.DRAWN in run.tags:
        return json.loads(run.tags[store.DRAWN])
    return {name: float(run.params[name]) for name in sweep.definition.search}
