"""Runs trials with a fresh Tuner, which asks the driver for each and relays its messages.

Tune's own state is scratch: its restore cannot extend a sweep, and can fall behind the record.
"""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray
from ray import tune

from medcycle.harness import plugins
from medcycle.harness.console import warn
from medcycle.harness.plan.plan import Plan
from medcycle.harness.trial.messages import Failure, Message, Trial, bundled
from medcycle.harness.trial.run import run_trial
from medcycle.model.data.corpus.parts import Corpus
from medcycle.model.data.corpus.selection import Unreadable

if TYPE_CHECKING:  # workers import this module, and need no MLflow
    from medcycle.harness.sweep.driver import Driver

DIED = "The worker died: it crashed, its node was lost, or it was killed for lack of memory."
SILENCE_SECONDS = 600


def tune_trials(plan: Plan, driver: "Driver", first: Trial, scratch: Path) -> None:
    """Runs the driver's trials on Ray workers, beginning with `first`, until none is left."""
    work = tune.with_parameters(
        _work, corpus=plan.corpus, unreadable=plan.unreadable, added=list(plugins.in_use)
    )
    relay = _Relay(driver, first)
    resources = plan.hardware.resources(plan.base.train.threads)
    slots = plan.hardware.slots(plan.base.train.threads)
    tuner = tune.Tuner(
        tune.with_resources(work, resources),
        tune_config=tune.TuneConfig(
            search_alg=relay,
            num_samples=-1,
            max_concurrent_trials=min(slots, plan.slots + 1),  # one more, for the controls
            reuse_actors=True,  # saves importing torch again; a trial seeds all that it uses
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name="tune",
            storage_path=str(scratch),
            verbose=0,
            stop=_Stopper(relay, resources),
            callbacks=[_Deaths(relay)],
        ),
    )
    try:
        tuner.fit()
    finally:
        if relay.error:
            raise relay.error from None


def _work(
    config: dict[str, Trial], corpus: Corpus, unreadable: Unreadable, added: list[plugins.Plugin]
) -> None:
    """Runs one trial in a Ray worker, and reports its messages to Tune."""
    with plugins.running(added):
        for messages in bundled(run_trial(config["trial"], corpus, unreadable)):
            tune.report({"messages": messages})  # it stops the trial until the driver has answered
            if _needs_new_worker(messages[-1]):
                raise RuntimeError("Tune reuses no worker that has raised.")


def _needs_new_worker(message: Message) -> bool:
    """Returns True for a CUDA error, after which the worker's process can run nothing."""
    return isinstance(message, Failure) and message.device


class _NotPickled:
    """A base class whose objects are not copied and pickle as empty.

    Tune copies its parts, and pickles them for a restore that we never use.
    """

    def __getstate__(self) -> dict[str, object]:
        return {}

    def __deepcopy__(self, memo: object) -> "_NotPickled":
        return self


class _Relay(_NotPickled, tune.search.Searcher):
    """Tune's searcher: it takes trials from the driver, and passes their messages back."""

    def __init__(self, driver: "Driver", first: Trial) -> None:
        super().__init__()
        self._driver = driver
        self._ready = [first]
        self._running: dict[str, Trial] = {}
        self.error: Exception | None = None
        self.held: dict[str, Any] = {}  # a CUDA error, until its worker has ended

    @contextmanager
    def keeping_errors(self) -> Iterator[None]:
        """Stores an exception that the driver raises, to be raised again after Tune ends.

        Tune would turn it into the text of its traceback.
        """
        try:
            yield
        except Exception as error:
            self.error = error
            raise

    def suggest(self, trial_id: str) -> dict[str, Trial] | str | None:
        """Gives Tune the next trial. None means "ask again", and FINISHED that none is left."""
        with self.keeping_errors():
            trial = self._ready.pop() if self._ready else self._driver.next_trial()
        if trial:
            self._running[trial_id] = trial
            return {"trial": trial}
        return None if self._running else self.FINISHED

    def pass_on(self, trial_id: str, *messages: Message) -> bool:
        """Passes a trial's messages to the driver. Returns True if the trial is to go on."""
        with self.keeping_errors():
            trial = self._running.get(trial_id)
            if trial and not self._driver.receive(trial, *messages):
                del self._running[trial_id]
        return trial_id in self._running

    def on_trial_complete(self, trial_id: str, result: object = None, error: bool = False) -> None:
        """Does nothing, because `_Stopper` or `_Deaths` has reported how the trial ended."""

    def save(self, checkpoint_path: str) -> None:
        """Writes the empty file that Tune expects of a searcher."""
        Path(checkpoint_path).touch()


class _Deaths(_NotPickled, tune.Callback):
    """Tells the driver when a worker has crashed or was killed."""

    def __init__(self, relay: _Relay) -> None:
        self._relay = relay

    def on_trial_error(self, iteration: int, trials: list, trial: Any, **_: object) -> None:
        details = Path(trial.error_file).read_text() if trial.error_file else ""
        # An error that Python raised, such as a package missing on that node, says more than ours.
        raised = re.findall(r"^(?!ray\.)[\w.]+Error: .*", details, re.MULTILINE)
        cause = f"The worker failed. {raised[-1]}" if raised else DIED
        failure = self._relay.held.pop(trial.trial_id, Failure(cause, details, passing=True))
        self._relay.pass_on(trial.trial_id, failure)


class _Stopper(_NotPickled, tune.Stopper):
    """Relays each result to the driver, and stops the trial if the driver says so.

    Tune shows each result to its stopper first, so ASHA's verdict costs no further step.
    """

    def __init__(self, relay: _Relay, resources: dict[str, float]) -> None:
        self._relay = relay
        self._resources = resources
        self._heard = time.monotonic()

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        self._heard = time.monotonic()
        # Taken out, since Tune keeps each trial's last result for as long as it runs.
        messages = result.pop("messages", None) or [Failure(DIED, passing=True)]
        if _needs_new_worker(messages[-1]):  # stopped, its worker would be given the next trial
            self._relay.held[trial_id] = messages.pop()
        return bool(messages) and not self._relay.pass_on(trial_id, *messages)

    def stop_all(self) -> bool:
        """Warns when no trial has reported for a while. Always returns False.

        Tune calls it on every turn of its loop, and would itself wait in silence. It raises if the
        cluster has lost every node that could run a trial.
        """
        if time.monotonic() - self._heard < SILENCE_SECONDS:
            return False
        self._heard = time.monotonic()
        there = ray.cluster_resources()
        if any(there.get(name.upper(), 0) < need for name, need in self._resources.items()):
            with self._relay.keeping_errors():
                raise ConnectionError("The cluster has lost every node that could run a trial.")
        warn(
            f"No trial has reported for {SILENCE_SECONDS // 60} minutes. A worker may be copying "
            "the cache or working out the controls. If not, Ray is waiting for resources that "
            "another job holds, or cannot start a worker."
        )
        return False
