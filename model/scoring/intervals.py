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
    """The result of a paired test of one metric between two systems, a and b."""

    difference: float  # a minus b
    interval: tuple[float, float]
    p: float  # two-sided, and not corrected for the number of metrics


def intervals(
    statistics: Statistics, *, resamples: int = 1000, seed: int = 0
) -> dict[str, tuple[float, float]]:
    """Returns a 95% percentile bootstrap interval for each metric of one run.

    Counts and `distinct_share` have none. The result is empty if there is only one group.
    """
    if not statistics.groups.any():
        return {}
    found = _resampled([statistics], resamples, seed)
    return {name: _interval(values[0, 1:]) for name, values in found.items()}


class Resampled:
    """The bootstrap resamples of one arm's seeds on one test set, for intervals and tests."""

    def __init__(
        self, seeds: Sequence[Statistics], *, resamples: int = 1000, seed: int = 0
    ) -> None:
        _check_comparable(seeds)
        self.signature = seeds[0].signature
        self._runs = seeds
        self._seed = seed
        # One seed gives every arm the same resamples, which is what pairs them.
        found = _resampled(seeds, resamples, seed)
        self._values = {name: values[:, 0].copy() for name, values in found.items()}
        self._draws = {name: values[:, 1:].mean(axis=0) for name, values in found.items()}

    def interval(self, metric: str) -> tuple[float, float] | None:
        """Returns the 95% interval of a metric's mean over seeds, or None if it is undefined.

        It covers the variance of both the test set and the seeds.
        """
        if metric not in self._draws:
            return None
        draws = self._draws[metric]
        return _interval(draws + _seed_noise([self._values[metric]], len(draws), self._seed))

    def against(
        self, other: "Resampled", metrics: Sequence[str] | None = None, *, seedless: bool = False
    ) -> dict[str, Comparison]:
        """Tests this arm's mean minus the other's in each metric, by a paired bootstrap.

        Both arms must have one seed, or both several, unless the other is `seedless`: a control
        that no seed would change.
        """
        if (len(self._runs) == 1) != (len(other._runs) == 1) and not seedless:
            raise InputError(_FEW_SEEDS)
        _check_comparable([self._runs[0], other._runs[0]])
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

    def margins(self, other: "Resampled", metric: str) -> tuple[float, float]:
        """Returns the half-width of a difference's 95% interval from seeds, and from test cases."""
        draws = self._draws[metric] - other._draws[metric]
        noise = _seed_noise([self._values[metric], other._values[metric]], len(draws), self._seed)
        low, high = _interval(draws)
        return float(np.quantile(np.abs(noise), 0.95)), (high - low) / 2


def paired_test(
    a: Statistics, b: Statistics, *, resamples: int = 1000, seed: int = 0
) -> dict[str, Comparison]:
    """Tests run a minus run b in every metric, by a paired bootstrap on their test set.

    It says nothing of how another seed would have done.
    """
    first, second = (Resampled([run], resamples=resamples, seed=seed) for run in (a, b))
    return first.against(second)


def _seed_noise(arms: Sequence[Floats], count: int, seed: int) -> Floats:
    """Draws the error that the choice of seeds adds to one arm's mean, or to a difference of two.

    The draws follow Student's t, with Welch's degrees of freedom for two arms. Resampling the seeds
    instead would be far too confident with the three that an arm often has.
    """
    variances = np.array([arm.var(ddof=1) / len(arm) if len(arm) > 1 else 0 for arm in arms])
    if variances.sum() == 0:
        return np.zeros(count)
    shares = variances / variances.sum()
    freedom = 1 / (shares**2 / [len(arm) - 1 for arm in arms]).sum()
    return np.sqrt(variances.sum()) * np.random.default_rng([seed, 1]).standard_t(freedom, count)


def _check_comparable(runs: Sequence[Statistics]) -> None:
    """Raises InputError unless the runs share their conventions, references and groups."""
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
    """Returns each metric that all the runs define, as [runs, 1 + R].

    The first column is the score on the test set itself, and the others are on its resamples.
    """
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
            defined = ~np.isnan(values[0])
            if defined[1:].any():
                found[name] = values if defined.all() else values[:, defined]
    return found


class _Weights:
    """Acts as the [R, N] matrix of each report's draws, for `@`, `sum` and `np.asarray`.

    A group's reports are drawn together, so their values are summed first. That saves time on
    MIMIC-CXR, which has many reports for each patient.
    """

    def __init__(self, counts: NDArray[np.uint8], groups: NDArray[np.int64]) -> None:
        self._order = np.argsort(groups, kind="stable")
        present, self._starts = np.unique(groups[self._order], return_index=True)
        self._counts = counts.take(present, axis=1).astype(float)
        self._columns = np.searchsorted(present, groups)
        self._totals = self @ np.ones(len(groups))

    def __matmul__(self, values: NDArray) -> Floats:
        return self._counts @ np.add.reduceat(values[self._order], self._starts, dtype=float)

    def __array__(self, dtype: object = None, copy: object = None) -> Floats:
        return self._counts[:, self._columns]

    def sum(self, axis: Literal[1]) -> Floats:
        return self._totals


def _weights(statistics: Statistics, resamples: int, seed: int) -> Iterator[Floats]:
    """Yields the weights of the test set and its resamples, in blocks that bound the memory."""
    counts = _counts(int(statistics.groups.max()) + 1, resamples, seed)
    rows = max(1, _BLOCK // counts.shape[1])
    for start in range(0, len(counts), rows):
        yield cast(Floats, _Weights(counts[start : start + rows], statistics.groups))


@lru_cache(maxsize=4)
def _counts(groups: int, resamples: int, seed: int) -> NDArray[np.uint8]:
    """Returns how often each group is drawn, as [1 + R, groups]. Row 0 is the test set itself."""
    rng = np.random.default_rng(seed)
    draws = chain(
        [np.arange(groups)], (rng.integers(groups, size=groups) for _ in range(resamples))
    )
    return np.array([np.bincount(row, minlength=groups).astype(np.uint8) for row in draws])


def _interval(draws: Floats) -> tuple[float, float]:
    """Returns the central 95% interval of the draws."""
    low, high = np.quantile(draws, _QUANTILES)
    return float(low), float(high)


def _comparison(difference: float, draws: Floats) -> Comparison:
    """Returns the difference with the interval and two-sided p-value that its draws give."""
    # The ones keep p above 0: R resamples cannot show a chance below about 1 / R.
    tail = (1 + min(np.sum(draws <= 0), np.sum(draws >= 0))) / (1 + len(draws))
    return Comparison(difference, _interval(draws), min(1.0, float(2 * tail)))
