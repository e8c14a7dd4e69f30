"""Chooses a search's best few settings, on validation alone."""

from collections.abc import Sequence
from itertools import chain, islice

from medcycle.harness.disk.record import Entry
from medcycle.model.scoring.ranking import Ranking


def best_few(entries: Sequence[Entry], ranking: Ranking, count: int) -> list[Entry]:
    """Settings that were drawn twice count once. A trial that failed or was stopped never does."""
    distinct: dict[object, Entry] = {}
    for entry in entries:
        if entry.state == "finished" and entry.validation:
            distinct.setdefault(tuple(sorted(entry.drawn.items())), entry)
    fronts = ranking.fronts(distinct.values(), lambda entry: entry.validation or {})
    return list(islice(chain.from_iterable(fronts), count))


def by_mean_validation(
    chosen: Sequence[Entry], entries: Sequence[Entry], ranking: Ranking
) -> list[str]:
    """Their names, by the mean over their finished seeds. Those that have none come last."""

    def score(trial: Entry) -> tuple[float, ...]:
        reruns = [e for e in entries if e.finalist_of == trial.name and e.state == "finished"]
        return ranking.mean_key(entry.validation or {} for entry in reruns)

    return [trial.name for trial in sorted(chosen, key=score, reverse=True)]
