"""A fresh Tuner that asks the driver for each trial and passes on what the trial says.

Tune's own state is scratch: its restore cannot extend a sweep, and can fall behind the study.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ray import tune

from medcycle.harness.plan import Plan
from medcycle.harness.trial import Failure, Progress, Trial, run_trial
from medcycle.model.data.records import Corpus

if TYPE_CHECKING:
    from medcycle.harness.scheduling import Driver

DIED = "The worker process died: it was killed, perhaps for lack of memory, or it crashed."


def tune_trials(plan: Plan, driver: "Driver", scratch: Path) -> None:
    hardware = plan.hardware
    resources = {"cpu": min(plan.base.train.threads, hardware.cores)}
    if hardware.gpus:
        resources = {"cpu": 0, "gpu": 1}  # the count of cores must never leave a GPU idle
    work = tune.with_parameters(_work, corpus=plan.corpus, cache=plan.cache)
    tune.Tuner(
        tune.with_resources(work, resources),
        tune_config=tune.TuneConfig(
            search_alg=_DriverSearcher(driver),
            num_samples=plan.trial_count,
            max_concurrent_trials=plan.slots,
            reuse_actors=True,  # saves importing torch again; a trial seeds all that it uses
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(name="tune", storage_path=str(scratch), verbose=0),
    ).fit()


def _work(config: dict[str, Trial], corpus: Corpus, cache: Path) -> None:
    for message in run_trial(config["trial"], corpus, cache):
        tune.report({"message": message})


class _DriverSearcher(tune.search.Searcher):
    def __init__(self, driver: "Driver") -> None:
        super().__init__()
        self._driver = driver
        self._running: dict[str, Trial] = {}

    def suggest(self, trial_id: str) -> dict[str, Trial]:
        self._running[trial_id] = self._driver.next_trial()
        return {"trial": self._running[trial_id]}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        trial, message = self._running[trial_id], result["message"]
        if not isinstance(message, Progress):
            del self._running[trial_id]
        self._driver.receive(trial, message)

    def on_trial_complete(self, trial_id: str, result: object = None, error: bool = False) -> None:
        if trial := self._running.pop(trial_id, None):
            self._driver.receive(trial, Failure(DIED))

    def __getstate__(self) -> dict[str, object]:
        """Tune pickles its searcher for a restore that we never use."""
        return {}

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()
