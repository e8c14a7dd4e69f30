"""Tests each arm of a sweep against its first, from the stored per-report statistics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.entities import Run

from medcycle.model.scoring.intervals import compare_arms, paired_test
from medcycle.results.store import read_statistics


@dataclass(frozen=True)
class Difference:
    arm: str
    against: str
    metric: str
    difference: float  # the arm minus the one it is held against
    low: float
    high: float
    p: float
    includes_seed_variance: bool


def compare_with_first(
    client: MlflowClient, arms: Mapping[str, Sequence[Run]], test_set: str, metrics: Sequence[str]
) -> list[Difference]:
    """Two lone runs get the paired test. One run against several has no fair test, so gets none."""
    first, *others = arms
    baseline = [read_statistics(client, run, test_set) for run in arms[first]]
    differences = []
    for arm in others:
        runs = [read_statistics(client, run, test_set) for run in arms[arm]]
        if with_seeds := min(len(runs), len(baseline)) > 1:
            tests = compare_arms(runs, baseline)
        elif len(runs) == len(baseline) == 1:
            tests = paired_test(runs[0], baseline[0])
        else:
            continue
        differences += [
            Difference(arm, first, metric, test.difference, *test.interval, test.p, with_seeds)
            for metric in metrics
            if (test := tests.get(metric))
        ]
    return differences
