"""Which of several trials is best on validation. The harness and the tables both ask here."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
Metrics = Mapping[str, float]


@dataclass(frozen=True)
class Ranking:
    objectives: Sequence[str]
    lower_is_better: Collection[str] = ()

    def sign(self, metric: str) -> int:
        return -1 if metric in self.lower_is_better else 1

    def key(self, scores: Metrics) -> tuple[float, float]:
        """Higher is better: the first objective, and for ties BLEU-4."""
        return self._signed(scores)[0], scores.get("bleu_4", 0)

    def fronts(self, trials: Iterable[T], scores: Callable[[T], Metrics]) -> Iterator[list[T]]:
        """The Pareto front, best first, then the front behind it, and so on."""
        # In this order a trial can only be beaten by one before it.
        left = [(self._signed(scores(trial)), self.key(scores(trial)), trial) for trial in trials]
        left.sort(key=lambda item: item[:2], reverse=True)
        while left:
            front, behind = left[:0], left[:0]
            for item in left:
                beaten = any(_beats(other[0], item[0]) for other in front)
                (behind if beaten else front).append(item)
            yield [trial for _, _, trial in front]
            left = behind

    def _signed(self, scores: Metrics) -> list[float]:
        return [self.sign(metric) * scores[metric] for metric in self.objectives]


def _beats(one: list[float], other: list[float]) -> bool:
    return one != other and all(a >= b for a, b in zip(one, other, strict=True))
