"""A fresh Tuner that asks the driver for each trial and passes on what the trial says.

Tune's own state is scratch: its restore cannot extend a sweep, and can fall behind the record.
"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ray import tune

from medcycle.harness.console import warn
from medcycle.harness.messages import Failure, Trial
from medcycle.harness.plan import Plan
from medcycle.harness.trial import run_trial
from medcycle.model.data.records import Corpus

if TYPE_CHECKING:
    from medcycle.harness.scheduling import Driver

DIED = "The worker died: it crashed, its node was lost, or it was killed for lack of memory."
SILENCE_SECONDS = 600


def tune_trials(plan: Plan, driver: "Driver", first: Trial, scratch: Path) -> None:
    work = tune.with_parameters(_work, corpus=plan.corpus, cache=plan.cache)
    relay = _Relay(driver, first)
    tune.Tuner(
        tune.with_resources(work, plan.hardware.resources(plan.base.train.threads)),
        tune_config=tune.TuneConfig(
            search_alg=relay,
            num_samples=-1,
            max_concurrent_trials=plan.slots,
            reuse_actors=True,  # saves importing torch again; a trial seeds all that it uses
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name="tune", storage_path=str(scratch), verbose=0, stop=_Stopper(relay)
        ),
    ).fit()


def _work(config: dict[str, Trial], corpus: Corpus, cache: Path) -> None:
    for message in run_trial(config["trial"], corpus, cache):
        tune.report({"message": message})


class _Unsaved:
    def __getstate__(self) -> dict[str, object]:
        """Tune pickles its parts for a restore that we never use."""
        return {}


class _Relay(_Unsaved, tune.search.Searcher):
    def __init__(self, driver: "Driver", first: Trial) -> None:
        super().__init__()
        self._driver, self._ready = driver, [first]
        self._running: dict[str, Trial] = {}

    def suggest(self, trial_id: str) -> dict[str, Trial] | str | None:
        if trial := self._ready.pop() if self._ready else self._driver.next_trial():
            self._running[trial_id] = trial
            return {"trial": trial}
        return None if self._running else self.FINISHED

    def pass_on(self, trial_id: str, result: dict[str, Any]) -> bool:
        """True if the trial is to go on."""
        if trial_id in self._running:
            # Taken out, since Tune keeps each trial's last result for as long as it runs.
            message = result.pop("message", None) or Failure(DIED, passing=True)
            if not self._driver.receive(self._running[trial_id], message):
                del self._running[trial_id]
        return trial_id in self._running

    def on_trial_complete(self, trial_id: str, result: object = None, error: bool = False) -> None:
        if trial := self._running.pop(trial_id, None):
            self._driver.receive(trial, Failure(DIED, passing=True))

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _Stopper(_Unsaved, tune.Stopper):
    """Tune shows each result to its stopper first, so ASHA's verdict costs no further step."""

    def __init__(self, relay: _Relay) -> None:
        self._relay, self._heard = relay, time.monotonic()

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        self._heard = time.monotonic()
        return not self._relay.pass_on(trial_id, result)

    def stop_all(self) -> bool:
        if time.monotonic() - self._heard > SILENCE_SECONDS:
            self._heard = time.monotonic()
            warn(
                f"No trial has reported for {SILENCE_SECONDS // 60} minutes. Ray may be waiting "
                "for resources that another job holds, or be unable to start a worker."
            )
        return False

    def __deepcopy__(self, memo: object) -> "_Stopper":
        return self
