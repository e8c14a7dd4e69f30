"""Chooses a search's best few settings, on validation alone."""

from collections.abc import Sequence
from statistics import mean

from medcycle.harness.disk.record import Entry
from medcycle.harness.trial.protocol import rank


def best_few(entries: Sequence[Entry], objectives: Sequence[str], count: int) -> list[Entry]:
    """The Pareto front in order of the first objective, then the front behind it, and so on.

    Settings that were drawn twice count once. A trial that failed or was stopped never counts.
    """
    distinct: dict[object, tuple[Entry, list[float]]] = {}
    for entry in entries:
        if entry.state == "finished" and entry.validation:
            scores = [entry.validation[name] for name in (*objectives, "bleu_4")]  # last, for ties
            distinct.setdefault(tuple(sorted(entry.drawn.items())), (entry, scores))
    # In this order a trial can only be beaten by one before it.
    left = sorted(distinct.values(), key=lambda pair: pair[1], reverse=True)
    chosen: list[Entry] = []
    while left and len(chosen) < count:
        front: list[list[float]] = []
        behind = []
        for entry, scores in left:
            if any(_beats(other, scores[:-1]) for other in front):
                behind.append((entry, scores))
            else:
                front.append(scores[:-1])
                chosen.append(entry)
        left = behind
    return chosen[:count]


def _beats(one: list[float], other: list[float]) -> bool:
    return one != other and all(a >= b for a, b in zip(one, other, strict=True))


def by_mean_validation(
    chosen: Sequence[Entry], entries: Sequence[Entry], objective: str
) -> list[str]:
    """Their names, by the mean over their finished seeds. Those that have none come last."""

    def score(trial: Entry) -> tuple[float, ...]:
        reruns = [e for e in entries if e.finalist_of == trial.name and e.state == "finished"]
        ranks = [rank(entry.validation or {}, objective) for entry in reruns]
        return tuple(map(mean, zip(*ranks, strict=True)))

    return [trial.name for trial in sorted(chosen, key=score, reverse=True)]
