"""Seeded 95% intervals and tests, by resampling whole groups (patients, else studies).

Shapes: N reports, R resamples.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Literal, cast

import numpy as np
from numpy.typing import NDArray

from medcycle.errors import InputError
from medcycle.model.scoring.corpus import Floats
from medcycle.model.scoring.statistics import Statistics

_QUANTILES = (0.025, 0.975)
_BLOCK = 2_000_000  # weights held as floats at once
_FEW_SEEDS = "The variance across seeds needs at least two finished seeds in each arm."


@dataclass(frozen=True)
class Comparison:
    difference: float  # a minus b
    interval: tuple[float, float]
    p: float  # two-sided, and not corrected for the number of metrics


def intervals(
    statistics: Statistics, *, resamples: int = 1000, seed: int = 0
) -> dict[str, tuple[float, float]]:
    """Percentile intervals. Counts and `distinct_share` have none, nor has a single group."""
    if not statistics.groups.any():
        return {}
    found = _resampled([statistics], resamples, seed)
    return {name: _interval(values[0, 1:]) for name, values in found.items()}


class Resampled:
    """One setting's seeds on one test set, resampled once for its intervals and all its tests."""

    def __init__(
        self, seeds: Sequence[Statistics], *, resamples: int = 1000, seed: int = 0
    ) -> None:
        _check_comparable(seeds)
        self._seeds, self._seed = seeds, seed
        # One seed gives every arm the same resamples, which is what pairs them.
        found = _resampled(seeds, resamples, seed)
        self._values = {name: values[:, 0].copy() for name, values in found.items()}
        self._draws = {name: values[:, 1:].mean(axis=0) for name, values in found.items()}

    def interval(self, metric: str) -> tuple[float, float] | None:
        """Of the mean over seeds, with the variance of both the test set and the seeds."""
        if (draws := self._draws.get(metric)) is None:
            return None
        return _interval(draws + _seed_noise([self._values[metric]], len(draws), self._seed))

    def against(
        self, other: "Resampled", metrics: Sequence[str] | None = None, *, seedless: bool = False
    ) -> dict[str, Comparison]:
        """This arm's mean minus the other's. Both have one seed, or both have several, or else the
        other is `seedless`: a control that no seed would change."""
        if (len(self._seeds) == 1) != (len(other._seeds) == 1) and not seedless:
            raise InputError(_FEW_SEEDS)
        _check_comparable([self._seeds[0], other._seeds[0]])
        comparisons = {}
        for name in metrics or self._draws:
            if name not in self._draws or name not in other._draws:
                continue
            a, b = self._values[name], other._values[name]
            draws = self._draws[name] - other._draws[name]
            noise = _seed_noise([a] if seedless else [a, b], len(draws), self._seed)
            if noise.any():  # with both signs, so that swapping the arms mirrors the result
                draws = np.concatenate([draws + noise, draws - noise])
            comparisons[name] = _comparison(float(a.mean() - b.mean()), draws)
        return comparisons


def paired_test(
    a: Statistics, b: Statistics, *, resamples: int = 1000, seed: int = 0
) -> dict[str, Comparison]:
    """Two runs on one test set. It says nothing of how another seed would have done."""
    first, second = (Resampled([run], resamples=resamples, seed=seed) for run in (a, b))
    return first.against(second)


def compare_arms(
    seeds_of_a: Sequence[Statistics],
    seeds_of_b: Sequence[Statistics],
    *,
    resamples: int = 1000,
    seed: int = 0,
) -> dict[str, Comparison]:
    """The difference of two arms' means, with the variance of both the test set and the seeds."""
    if min(len(seeds_of_a), len(seeds_of_b)) < 2:
        raise InputError(_FEW_SEEDS)
    a, b = (Resampled(seeds, resamples=resamples, seed=seed) for seeds in (seeds_of_a, seeds_of_b))
    return a.against(b)


def _seed_noise(arms: Sequence[Floats], count: int, seed: int) -> Floats:
    """Draws from Student's t for one mean, or from Welch's for the difference of two.

    Resampling the seeds instead would be far too confident with the three that an arm often has.
    """
    variances = np.array([arm.var(ddof=1) / len(arm) if len(arm) > 1 else 0 for arm in arms])
    if variances.sum() == 0:
        return np.zeros(count)
    shares = variances / variances.sum()
    freedom = 1 / (shares**2 / [len(arm) - 1 for arm in arms]).sum()
    return np.sqrt(variances.sum()) * np.random.default_rng([seed, 1]).standard_t(freedom, count)


def _check_comparable(runs: Sequence[Statistics]) -> None:
    first = runs[0]
    for run in runs[1:]:
        if run.signature.partition("|versions:")[0] != first.signature.partition("|versions:")[0]:
            raise InputError(
                "Scores made under different conventions cannot be compared: "
                f"{first.signature} and {run.signature}."
            )
        if run.references_digest != first.references_digest:
            raise InputError(
                "Only runs scored on the same references, in one order, can be paired."
            )
        if not np.array_equal(run.groups, first.groups):
            raise InputError("These runs group the reports into patients or studies differently.")
    if not first.groups.any():
        raise InputError("A comparison needs at least two patients or studies.")


def _resampled(runs: Sequence[Statistics], resamples: int, seed: int) -> dict[str, Floats]:
    """Each metric that all the runs define, as [runs, 1 + R]: on the test set, then resampled."""
    if resamples < 1:
        raise InputError(f"The number of resamples must be at least 1, not {resamples}.")
    blocks = [
        [run.weighted_metrics(weights) for run in runs]
        for weights in _weights(runs[0], resamples, seed)
    ]
    found = {}
    for name in blocks[0][0]:
        if all(name in metrics for metrics in blocks[0]):
            values = np.hstack([np.array([m[name] for m in block]) for block in blocks])
            # A rare observation is missing from some resamples, the same ones for every run.
            if (defined := ~np.isnan(values[0]))[1:].any():
                found[name] = values if defined.all() else values[:, defined]
    return found


class _Weights:
    """Stands for [R, N], how often each report is drawn, in the two things that metrics do with it.

    A group's reports are drawn together, so they are summed first: MIMIC-CXR has many a patient.
    """

    def __init__(self, counts: NDArray[np.uint8], groups: NDArray[np.int64]) -> None:
        self._order = np.argsort(groups, kind="stable")
        present, self._starts = np.unique(groups[self._order], return_index=True)
        self._counts = counts.take(present, axis=1).astype(float)
        self._totals = self @ np.ones(len(groups))

    def __matmul__(self, values: NDArray) -> Floats:
        return self._counts @ np.add.reduceat(values[self._order], self._starts, dtype=float)

    def sum(self, axis: Literal[1]) -> Floats:
        return self._totals


def _weights(statistics: Statistics, resamples: int, seed: int) -> Iterator[Floats]:
    counts = _counts(int(statistics.groups.max()) + 1, resamples, seed)
    rows = max(1, _BLOCK // counts.shape[1])
    for start in range(0, len(counts), rows):
        yield cast(Floats, _Weights(counts[start : start + rows], statistics.groups))


@lru_cache(maxsize=4)
def _counts(groups: int, resamples: int, seed: int) -> NDArray[np.uint8]:
    """[1 + R, groups]: how often each is drawn. The first row is the test set itself."""
    rng = np.random.default_rng(seed)
    draws = chain(
        [np.arange(groups)], (rng.integers(groups, size=groups) for _ in range(resamples))
    )
    return np.array([np.bincount(row, minlength=groups).astype(np.uint8) for row in draws])


def _interval(draws: Floats) -> tuple[float, float]:
    low, high = np.quantile(draws, _QUANTILES)
    return float(low), float(high)


def _comparison(difference: float, draws: Floats) -> Comparison:
    # The ones keep p above 0: R resamples cannot show a chance below about 1 / R.
    tail = (1 + min(np.sum(draws <= 0), np.sum(draws >= 0))) / (1 + len(draws))
    return Comparison(difference, _interval(draws), min(1.0, float(2 * tail)))
