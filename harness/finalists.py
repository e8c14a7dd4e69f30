"""Chooses a search's best few settings, on validation alone."""

from collections.abc import Sequence
from statistics import mean

import numpy as np

from medcycle.harness.protocol import rank
from medcycle.harness.record import Entry


def best_few(entries: Sequence[Entry], objectives: Sequence[str], count: int) -> list[Entry]:
    """The Pareto front in order of the first objective, then the front behind it, and so on.

    Settings that were drawn twice count once. A trial that failed or was stopped never counts.
    """
    distinct: dict[object, tuple[Entry, dict[str, float]]] = {}
    for entry in entries:
        if entry.state == "finished" and entry.validation:
            distinct.setdefault(tuple(sorted(entry.drawn.items())), (entry, entry.validation))
    left = sorted(distinct.values(), key=lambda pair: rank(pair[1], objectives[0]), reverse=True)
    chosen: list[Entry] = []
    while left and len(chosen) < count:
        values = np.array([[scores[name] for name in objectives] for _, scores in left])
        beaten = [((values >= row).all(1) & (values > row).any(1)).any() for row in values]
        chosen += [entry for (entry, _), lost in zip(left, beaten, strict=True) if not lost]
        left = [pair for pair, lost in zip(left, beaten, strict=True) if lost]
    return chosen[:count]


def by_mean_validation(
    chosen: Sequence[Entry], entries: Sequence[Entry], objective: str
) -> list[str]:
    """Their names, by the mean over their finished seeds. Those that have none come last."""

    def score(trial: Entry) -> tuple[float, ...]:
        reruns = [e for e in entries if e.finalist_of == trial.name and e.state == "finished"]
        ranks = [rank(entry.validation or {}, objective) for entry in reruns]
        return tuple(map(mean, zip(*ranks, strict=True)))

    return [trial.name for trial in sorted(chosen, key=score, reverse=True)]
