"""Ranks trials by their validation scores. The harness and the tables both use it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Any, NamedTuple, TypeVar

from medcycle.model.scoring.defects import RULES

T = TypeVar("T")
Metrics = Mapping[str, float]


@dataclass(frozen=True)
class Ranking:
    """The rule that orders trials: few enough defective reports first, then the objectives."""

    objectives: Sequence[str]
    lower_is_better: Collection[str] = ()
    defect_limit: float = 1

    def excess(self, scores: Metrics) -> float:
        """Returns how far the worst defect share lies above the limit, or 0 if none does."""
        return max(0, *(scores.get(name, 0) - self.defect_limit for name in RULES))

    def sign(self, metric: str) -> int:
        """Returns 1 if a higher value of the metric is better, and -1 if a lower one is."""
        return -1 if metric in self.lower_is_better else 1

    def key(self, scores: Metrics) -> tuple[float, float, float]:
        """Returns a sort key in which higher is better.

        It compares the excess of defects, then the first objective, and for ties BLEU-4.
        """
        return -self.excess(scores), self._signed(scores)[0], scores.get("bleu_4", 0)

    def mean_key(self, seeds: Iterable[Metrics]) -> tuple[float, ...]:
        """Averages `key` over a row's seeds. A row without seeds gets the lowest key."""
        return tuple(map(mean, zip(*map(self.key, seeds), strict=True)))

    def best_first(self, rows: Iterable[T], seeds: Callable[[T], Iterable[Metrics]]) -> list[T]:
        """Sorts rows by their seeds' mean validation scores. Rows that tie keep their order."""
        return sorted(rows, key=lambda row: self.mean_key(seeds(row)), reverse=True)

    def standings(
        self, rows: Iterable[T], searched: Iterable[T], seeds: Callable[[T], Sequence[Metrics]]
    ) -> list[T]:
        """Ranks the rows that could win a sweep. The first is its winner.

        `rows` are its arms or, in a search, its present finalists. The `searched` trials, a row
        each, compete only if none of those has validation scores.
        """

        def is_scored(row: T) -> bool:
            scores = seeds(row)
            return bool(scores) and all(set(self.objectives) <= set(one) for one in scores)

        competing = list(filter(is_scored, rows)) or list(filter(is_scored, searched))
        return self.best_first(competing, seeds)

    def fronts(self, trials: Iterable[T], scores: Callable[[T], Metrics]) -> Iterator[list[T]]:
        """Yields the Pareto front, best trial first, then the front behind it, and so on."""
        left = []
        for trial in trials:
            own = scores(trial)
            left.append(_Scored(self.excess(own), self._signed(own), self.key(own), trial))
        # In this order a trial can only be beaten by one before it.
        left.sort(key=lambda one: (-one.excess, one.objectives, one.key), reverse=True)
        while left:
            front: list[_Scored] = []
            behind: list[_Scored] = []
            for one in left:
                is_beaten = any(_beats(other, one) for other in front)
                (behind if is_beaten else front).append(one)
            yield [one.trial for one in front]
            left = behind

    def _signed(self, scores: Metrics) -> list[float]:
        """Returns the objectives' values, negated where lower is better."""
        # Rounded, so that the arithmetic's error cannot decide between two lifts of 0.
        return [self.sign(metric) * round(scores[metric], 12) for metric in self.objectives]


class _Scored(NamedTuple):
    """A trial with the figures by which `Ranking.fronts` compares it."""

    excess: float
    objectives: list[float]
    key: tuple[float, float, float]
    trial: Any


def _beats(one: _Scored, other: _Scored) -> bool:
    """Returns whether `one` has a smaller excess of defects than `other`, or dominates it."""
    no_worse = all(a >= b for a, b in zip(one.objectives, other.objectives, strict=True))
    return one.excess < other.excess or (no_worse and one.objectives != other.objectives)
