"""Which of several trials is best on validation. The harness and the tables both ask here."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import TypeVar

from medcycle.model.scoring.defects import RULES

T = TypeVar("T")
Metrics = Mapping[str, float]


@dataclass(frozen=True)
class Ranking:
    objectives: Sequence[str]
    lower_is_better: Collection[str] = ()
    defect_limit: float = 1

    def excess(self, scores: Metrics) -> float:
        """How far its worst defect share is above the limit. 0 if its reports are readable."""
        return max(0, *(scores.get(name, 0) - self.defect_limit for name in RULES))

    def sign(self, metric: str) -> int:
        return -1 if metric in self.lower_is_better else 1

    def key(self, scores: Metrics) -> tuple[float, float, float]:
        """Higher is better: being readable, then the first objective, and for ties BLEU-4."""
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
        """The Pareto front, best first, then the front behind it, and so on."""
        # In this order a trial can only be beaten by one before it.
        left = [
            (self.excess(own := scores(t)), self._signed(own), self.key(own), t) for t in trials
        ]
        left.sort(key=lambda item: (-item[0], *item[1:3]), reverse=True)
        while left:
            front, behind = left[:0], left[:0]
            for item in left:
                beaten = any(other[0] < item[0] or _beats(other[1], item[1]) for other in front)
                (behind if beaten else front).append(item)
            yield [item[-1] for item in front]
            left = behind

    def _signed(self, scores: Metrics) -> list[float]:
        # Rounded, so that the arithmetic's error cannot decide between two lifts of 0.
        return [self.sign(metric) * round(scores[metric], 12) for metric in self.objectives]


def _beats(one: list[float], other: list[float]) -> bool:
    return one != other and all(a >= b for a, b in zip(one, other, strict=True))
