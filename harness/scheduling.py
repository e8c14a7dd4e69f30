"""Runs a sweep's trials: with Ray Tune, or one after another in this process."""

from pathlib import Path
from typing import Protocol

from medcycle.harness.cluster import ray_session
from medcycle.harness.messages import Message, Trial
from medcycle.harness.plan import Plan
from medcycle.harness.trial import run_trial


class Driver(Protocol):
    source: Path  # the sweep's snapshot

    def next_trial(self) -> Trial | None:
        """None if nothing can start until a running trial ends, or at all."""

    def receive(self, trial: Trial, *messages: Message) -> bool:
        """True if that trial is to go on. All but the last message are points of losses alone."""


def run_here(plan: Plan, driver: Driver) -> None:
    while trial := driver.next_trial():
        for message in run_trial(trial, plan.corpus, plan.cache):
            if not driver.receive(trial, message):
                break


def run_on_ray(plan: Plan, driver: Driver) -> None:
    if first := driver.next_trial():
        with ray_session(plan.hardware, driver.source) as scratch:
            from medcycle.harness.tuner import tune_trials

            tune_trials(plan, driver, first, scratch)
