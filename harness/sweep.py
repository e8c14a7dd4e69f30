"""Runs a plan: prepares what the trials share, hands them out, and records what comes back."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from medcycle.harness.console import console
from medcycle.harness.display import SweepProgress
from medcycle.harness.logbook import Logbook
from medcycle.harness.output import new_sweep_folder
from medcycle.harness.plan import Plan
from medcycle.harness.protocol import open_scorers, selection_metric
from medcycle.harness.publishing import publish_tables
from medcycle.harness.record import TrialRecord
from medcycle.harness.scheduling import Driver
from medcycle.harness.tracking import Tracker
from medcycle.harness.trial import Failure, Message, Outcome, Trial
from medcycle.model.backbone import Backbone
from medcycle.model.data.inputs import Inputs, training_vocabulary
from medcycle.model.pretrained import weights_file


def run_sweep(
    plan: Plan,
    schedule: Callable[[Plan, Driver], None],
    *,
    out: Path,
    name: str | None = None,
    tracking_uri: str | None = None,
) -> bool:
    """True if every trial finished."""
    tracker = Tracker(out, tracking_uri)
    with open_scorers(plan.base, plan.corpus) as scorers:
        _prepare(plan)
        folder = new_sweep_folder(out, name or plan.space_name)
        logbook, status = Logbook(plan, folder.name, tracker, scorers), "FAILED"
        try:
            with SweepProgress(plan) as progress:
                driver = _Driver(plan, TrialRecord(plan, folder), logbook, progress)
                driver.run(schedule)
            status = "FAILED" if driver.failures else "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        finally:
            logbook.close(status)
    publish_tables(tracker.client, logbook.run, out, folder.name)
    console.print(f"Open MLflow: {tracker.how_to_open()}", soft_wrap=True)
    return not driver.failures


def _prepare(plan: Plan) -> None:
    """Loads the weights and fills the caches once, so that a bad file stops the sweep here."""
    console.print("Preparing images (slow only the first time)")
    configs = plan.known_configs()
    for config in {config.text.min_count: config for config in configs}.values():
        training_vocabulary(plan.corpus, config)
    for config in {(c.image, c.data, c.pairs.share > 0): c for c in configs}.values():
        if weights := weights_file(config.image):
            Backbone(config.image).load_pretrained(weights)
        for line in Inputs(plan.corpus, config, plan.cache).fill():
            console.print(line)


class _Driver:
    """Scoring and MLflow get a thread of their own, because a trial waits while the driver does."""

    def __init__(
        self, plan: Plan, record: TrialRecord, logbook: Logbook, progress: SweepProgress
    ) -> None:
        self._plan, self._record, self._logbook, self._progress = plan, record, logbook, progress
        self._writer = ThreadPoolExecutor(max_workers=1)
        self._writes: deque[Future] = deque()
        self._running: dict[int, Trial] = {}
        self.failures = 0

    def run(self, schedule: Callable[[Plan, Driver], None]) -> None:
        with self._writer:
            try:
                schedule(self._plan, self)
            finally:
                for trial in self._running.values():
                    self._record.fail(trial, "The sweep stopped before this trial ended.")
            if self._plan.space.arms:
                self._write(self._logbook.write_controls)
        for write in self._writes:
            write.result()

    def next_trial(self) -> Trial:
        trial = self._record.next_trial()
        self._running[trial.number] = trial
        self._write(self._logbook.start, trial)
        self._progress.start(trial)
        return trial

    def receive(self, trial: Trial, message: Message) -> None:
        self._write(self._logbook.write, trial, message)
        if isinstance(message, Outcome):
            value = message.validation[selection_metric(trial.config)]
            self._record.complete(self._running.pop(trial.number), value)
        elif isinstance(message, Failure):
            self.failures += 1
            self._record.fail(self._running.pop(trial.number), message.cause)
        self._progress.show(trial, message)

    def _write(self, action: Callable[..., object], *arguments: object) -> None:
        """Queues a write. An earlier one that failed raises here, and stops the sweep."""
        while self._writes and self._writes[0].done():
            self._writes.popleft().result()
        self._writes.append(self._writer.submit(action, *arguments))
