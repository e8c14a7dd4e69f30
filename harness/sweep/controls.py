"""Works out a sweep's controls while its trials run.

Those that ignore the image need only a CPU, so the driver has a thread for them. Those that read
the image are a job for the first worker that has no trial to run.
"""

from collections.abc import Mapping

from medcycle.harness.console import warn
from medcycle.harness.plan.plan import Plan
from medcycle.harness.scoring.trials import (
    NO_IMAGE_CONTROLS,
    score_blind_controls,
    with_image_controls,
)
from medcycle.harness.sweep.scheduler import Scheduler
from medcycle.harness.tracking.background import Writer
from medcycle.harness.tracking.sweep_runs import ScoredControls, SweepRuns
from medcycle.harness.trial.messages import ControlReports, Failure, Message
from medcycle.harness.trial.run import has_image_controls
from medcycle.model.config.trial import TrialConfig
from medcycle.model.scoring.scorer import Scorer

TRIES = 2


class SweepControls:
    """Starts the controls of one sweep, collects their results, and records them."""

    def __init__(self, plan: Plan, scheduler: Scheduler, scorers: Mapping[str, Scorer]) -> None:
        self._plan = plan
        self._scheduler = scheduler
        self._scorers = scorers
        self._thread: Writer | None = None
        self._blind: list[ScoredControls] = []
        self._image_reports: ControlReports | None = None
        self._tries = 0
        self._due = True
        self._final = True

    def begin(self) -> None:
        """Starts the thread that scores the image-blind controls, once a trial is to be tested."""
        entries = self._scheduler.entries.values()
        if not self._thread and any(entry.role != "search" for entry in entries):
            own = {name: scorer.for_another_thread() for name, scorer in self._scorers.items()}
            self._thread = Writer()
            self._thread.add(
                lambda: self._blind.extend(score_blind_controls(own, self._plan.corpus))
            )

    def job(self) -> TrialConfig | None:
        """Returns the configuration for the image controls' job, or None if none is due.

        It is the first arm's or, if a search varies the data or the backbone, its winner's.
        """
        if not (self._thread and self._due):
            return None
        plan = self._plan
        scheduler = self._scheduler
        like, *others = plan.known_configs()
        if plan.space.search and any((c.image, c.data) != (like.image, like.data) for c in others):
            if scheduler.active:
                return None
            if best := scheduler.best():
                like = plan.config(scheduler.changes(best))
        self._due = False
        self._tries += 1
        return like if has_image_controls(plan.selection(like), like) else None

    def receive(self, message: Message) -> None:
        """Takes the job's reports or its failure. A transient failure is tried once more."""
        if isinstance(message, ControlReports):
            self._image_reports = message
            self._final = True
        elif isinstance(message, Failure):
            self._due = message.passing and self._tries < TRIES
            if not self._due:  # that must not cost a sweep its tables
                self._final = False
                warn(f"{NO_IMAGE_CONTROLS} {message.cause} (--resume tries again)")

    def abandon(self) -> None:
        """Ends the thread at once, since the sweep has been cut short."""
        if self._thread:
            self._thread.abandon(0)

    def write(self, runs: SweepRuns) -> None:
        """Waits for the thread, scores the image controls, and logs all to the sweep's run."""
        if self._thread:
            self._thread.finish()
            controls = with_image_controls(
                self._blind, self._image_reports, self._scorers, self._plan.corpus
            )
            runs.write_controls(controls, final=self._final)
