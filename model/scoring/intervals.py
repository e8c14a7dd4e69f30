"""Seeded 95% intervals and tests, by resampling whole groups (patients, else studies).

Shapes: N reports, R resamples.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from medcycle.errors import InputError
from medcycle.model.scoring.corpus import Floats
from medcycle.model.scoring.statistics import Statistics

_QUANTILES = (0.025, 0.975)
_BLOCK = 250  # resamples held in memory at once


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
    draws = _mean_draws([statistics], resamples, seed)
    return {name: _interval(values) for name, values in draws.items()}


def paired_test(
    a: Statistics, b: Statistics, *, resamples: int = 1000, seed: int = 0
) -> dict[str, Comparison]:
    """Two runs on one test set. It says nothing of how another seed would have done."""
    metrics_a, metrics_b = a.metrics(), b.metrics()
    return {
        name: _comparison(metrics_a[name] - metrics_b[name], draws)
        for name, draws in _difference_draws([a], [b], resamples, seed).items()
    }


def compare_arms(
    seeds_of_a: Sequence[Statistics],
    seeds_of_b: Sequence[Statistics],
    *,
    resamples: int = 1000,
    seed: int = 0,
) -> dict[str, Comparison]:
    """The difference of two arms' means, with the variance of both the test set and the seeds."""
    if min(len(seeds_of_a), len(seeds_of_b)) < 2:
        raise InputError("The variance across seeds needs at least two finished seeds in each arm.")
    arms = [[run.metrics() for run in arm] for arm in (seeds_of_a, seeds_of_b)]
    comparisons = {}
    for name, draws in _difference_draws(seeds_of_a, seeds_of_b, resamples, seed).items():
        a, b = (np.array([metrics[name] for metrics in arm]) for arm in arms)
        noise = _seed_noise(a, b, len(draws), seed)
        comparisons[name] = _comparison(float(a.mean() - b.mean()), draws + noise)
    return comparisons


def _seed_noise(a: Floats, b: Floats, count: int, seed: int) -> Floats:
    """Draws from Welch's t for the difference of two means.

    Resampling the seeds instead would be far too confident with the three that an arm often has.
    """
    variances = np.array([arm.var(ddof=1) / len(arm) for arm in (a, b)])
    if variances.sum() == 0:
        return np.zeros(count)
    shares = variances / variances.sum()
    freedom = 1 / (shares**2 / [len(a) - 1, len(b) - 1]).sum()
    return np.sqrt(variances.sum()) * np.random.default_rng([seed, 1]).standard_t(freedom, count)


def _difference_draws(
    a: Sequence[Statistics], b: Sequence[Statistics], resamples: int, seed: int
) -> dict[str, Floats]:
    _check_comparable([*a, *b])
    # One seed gives both sides the same resamples, which is what pairs them.
    draws_a, draws_b = _mean_draws(a, resamples, seed), _mean_draws(b, resamples, seed)
    return {name: draws_a[name] - draws_b[name] for name in draws_a if name in draws_b}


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


def _mean_draws(runs: Sequence[Statistics], resamples: int, seed: int) -> dict[str, Floats]:
    """Each metric's mean over the runs, in every resample that defines it."""
    if resamples < 1:
        raise InputError(f"The number of resamples must be at least 1, not {resamples}.")
    blocks = [
        [run.weighted_metrics(weights) for run in runs]
        for weights in _weights(runs[0], resamples, seed)
    ]
    draws = {}
    for name in blocks[0][0]:
        if all(name in metrics for metrics in blocks[0]):
            values = np.concatenate([np.mean([m[name] for m in block], axis=0) for block in blocks])
            # A rare observation is missing from some resamples, the same ones for every run.
            if len(defined := values[~np.isnan(values)]):
                draws[name] = defined
    return draws


def _weights(statistics: Statistics, resamples: int, seed: int) -> Iterator[Floats]:
    """How often each report is drawn, as blocks of [R, N]."""
    rng = np.random.default_rng(seed)
    groups = int(statistics.groups.max()) + 1
    for start in range(0, resamples, _BLOCK):
        drawn = rng.integers(groups, size=(min(_BLOCK, resamples - start), groups))
        counts = np.array([np.bincount(row, minlength=groups) for row in drawn], dtype=float)
        yield counts[:, statistics.groups]


def _interval(draws: Floats) -> tuple[float, float]:
    low, high = np.quantile(draws, _QUANTILES)
    return float(low), float(high)


def _comparison(difference: float, draws: Floats) -> Comparison:
    # The ones keep p above 0: R resamples cannot show a chance below about 1 / R.
    tail = (1 + min(np.sum(draws <= 0), np.sum(draws >= 0))) / (1 + len(draws))
    return Comparison(difference, _interval(draws), min(1.0, float(2 * tail)))
