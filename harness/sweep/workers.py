"""Runs a sweep's trials: with Ray Tune, or one after another in this process."""

from medcycle.harness.cluster.session import ray_session
from medcycle.harness.plan.plan import Plan
from medcycle.harness.trial.messages import TrialQueue
from medcycle.harness.trial.run import run_trial


def run_here(plan: Plan, driver: TrialQueue) -> None:
    """Runs the driver's trials one after another in this process."""
    while trial := driver.next_trial():
        for message in run_trial(trial, plan.corpus, plan.unreadable):
            if not driver.receive(trial, message):
                break


def run_on_ray(plan: Plan, driver: TrialQueue) -> None:
    """Runs the driver's trials with Ray Tune. It starts no Ray if there are none."""
    if first := driver.next_trial():
        with ray_session(plan.hardware, driver.source) as scratch:
            from medcycle.harness.cluster.tune import tune_trials

            tune_trials(plan, driver, first, scratch)
