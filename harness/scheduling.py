"""Runs a sweep's trials: across the machine with Ray Tune, or one after another in this process."""

from typing import Protocol

from medcycle.harness.cluster import local_ray
from medcycle.harness.plan import Plan
from medcycle.harness.trial import Message, Trial, run_trial


class Driver(Protocol):
    def next_trial(self) -> Trial: ...

    def receive(self, trial: Trial, message: Message) -> None: ...


def run_here(plan: Plan, driver: Driver) -> None:
    for _ in range(plan.trial_count):
        trial = driver.next_trial()
        for message in run_trial(trial, plan.corpus, plan.cache):
            driver.receive(trial, message)


def run_on_ray(plan: Plan, driver: Driver) -> None:
    with local_ray(plan.hardware) as scratch:
        from medcycle.harness.tuner import tune_trials

        tune_trials(plan, driver, scratch)
