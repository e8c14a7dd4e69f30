"""Hands a sweep's trials out, and passes what comes back to the record, MLflow and the terminal."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path

from medcycle.harness.cluster import ray_session
from medcycle.harness.disk.record import Entry, Manifest
from medcycle.harness.disk.source import FOLDER
from medcycle.harness.disk.storage import Place
from medcycle.harness.plan.plan import Plan
from medcycle.harness.scoring.trials import score_trial
from medcycle.harness.sweep.controls import SweepControls
from medcycle.harness.sweep.display import SweepProgress
from medcycle.harness.sweep.reuse import FinishedTrials, trial_key
from medcycle.harness.sweep.scheduler import Scheduler
from medcycle.harness.tracking.background import Writer, with_retries
from medcycle.harness.tracking.training_runs import TrainingRuns
from medcycle.harness.trial.messages import (
    LAST,
    MARK,
    REPORTS,
    Failure,
    Message,
    Outcome,
    Point,
    Trial,
)
from medcycle.harness.trial.run import run_trial
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.prepare import reuse_key
from medcycle.model.files import digest
from medcycle.model.scoring.scorer import Scorer
from medcycle.results import store


class Driver:
    """Connects the scheduler to the workers, the record, MLflow and the progress display."""

    def __init__(
        self,
        plan: Plan,
        folder: Path,
        manifest: Manifest,
        *,
        scheduler: Scheduler,
        runs: TrainingRuns,
        scorers: Mapping[str, Scorer],
        writer: Writer,
        progress: SweepProgress,
        checkpoint_seconds: float,
        staging: str | None,
    ) -> None:
        self._plan = plan
        self._scheduler = scheduler
        self._runs = runs
        self._writer = writer
        self._scorers = scorers
        self._staging = staging
        recorded = with_retries(runs.has_controls)
        self._controls = None if recorded else SweepControls(plan, scheduler, scorers)
        self._progress = progress
        self._checkpoint_seconds = checkpoint_seconds
        self._name = folder.name
        self._code = manifest.code_tags[store.CODE]
        self._finished = FinishedTrials(folder.parents[1])
        self._failed_cards = set[str]()
        self._source = folder / FOLDER
        self._place = Place(str(folder), "trials")
        if manifest.storage:
            self._place = Place(manifest.storage, manifest.storage_name(folder))
        MARK.write(self._place, manifest.id)

    def catch_up(self) -> None:
        """Scores and logs the trials that had ended when an earlier driver died."""
        for entry in with_retries(
            partial(self._runs.unrecorded, list(self._scheduler.entries.values()))
        ):
            self._after_end(entry, self._trial(entry))

    def run_here(self) -> None:
        """Runs the trials one after another in this process."""
        while trial := self.next_trial():
            for message in run_trial(trial, self._plan.corpus, self._plan.unreadable):
                if not self.receive(trial, message):
                    break

    def run_on_ray(self) -> None:
        """Runs the trials with Ray Tune. It starts no Ray if there are none."""
        if first := self.next_trial():
            with ray_session(self._plan.hardware, self._source) as scratch:
                from medcycle.harness.sweep.tune import tune_trials

                tune_trials(self._plan, self, first, scratch)

    def next_trial(self) -> Trial | None:
        """Returns the next trial or the controls' job, or None if nothing can start now."""
        trial = self._next_training()
        if self._controls:
            self._controls.begin()
            if not trial and (like := self._controls.job()):
                return self._job(like)
        return trial

    def _next_training(self) -> Trial | None:
        """Takes the scheduler's next trial, finds any twin to reuse, and opens its run."""
        while entry := self._scheduler.next():
            trial = self._trial(entry)
            if entry.state == "failed":
                self._after_end(entry, trial)
                self._progress.end(entry)
                continue
            source = self._scheduler.source_of(entry)
            data = reuse_key(self._plan.selection(trial.config), trial.config.image)
            device = self._plan.hardware.device
            key = trial_key(trial.config, data, self._code, device, source.key if source else "")
            if entry.key not in ("", key):  # it began on another device, so it is like no other
                key = digest([entry.key, key])
            entry.key = key
            trial = replace(trial, key=entry.key)
            if not entry.done and (twin := self._finished.find(entry.key)):
                entry.reused = twin[0]
                trial = replace(trial, twin=twin[1])
            self._scheduler.save(entry)
            self._writer.add(partial(self._runs.start, deepcopy(entry), trial))
            self._progress.start(entry)
            return trial
        return None

    def receive(self, trial: Trial, *messages: Message) -> bool:
        """Handles a trial's messages. Returns True if the trial is to go on.

        All but the last message are points of losses alone.
        """
        message = messages[-1]
        if isinstance(message, Failure):
            self._stop_for_a_bad_gpu(trial, message)
        if trial.is_controls and self._controls:
            self._controls.receive(message)
            return False
        entry = self._scheduler.entries[trial.name]
        if points := [each for each in messages if isinstance(each, Point)]:
            self._writer.add(partial(self._runs.write, trial, points))
        if isinstance(message, Outcome):
            self._scheduler.finish(entry, message)
        elif isinstance(message, Failure):
            self._scheduler.fail(entry, message)
        elif isinstance(message, Point):
            self._scheduler.advance(entry, message)
            self._progress.advance(entry, message, self._scheduler.seconds_left)
        if entry.name in self._scheduler.active:
            return True
        if entry.state != "running":
            self._after_end(entry, trial)
        self._progress.end(entry)
        return False

    def tidy(self) -> None:
        """Deletes the last checkpoints of the trials that will not be resumed.

        Call it once the workers are gone: a stopped one may have written a checkpoint late.
        """
        for entry in self._scheduler.entries.values():
            if entry.state == "stopped" or (entry.state == "failed" and not entry.passing):
                self._place_of(entry).remove(LAST)

    def publish_best(self) -> None:
        """Queues the logging of the best trial as an MLflow model."""
        if entry := self._scheduler.best():
            package = self._source / "medcycle"
            self._writer.add(partial(self._runs.write_model, self._trial(entry), package))

    def add_controls(self) -> None:
        """Queues the logging of the controls, unless they are recorded already."""
        if self._controls:
            self._writer.add(partial(self._controls.write, self._runs))

    def _stop_for_a_bad_gpu(self, trial: Trial, failure: Failure) -> None:
        """Ends the sweep if a GPU is unusable, or has failed twice before training.

        Such a GPU is always free, so it would be given every queued trial in turn.
        """
        if failure.fatal:
            raise OSError(f"{trial.name} was given a GPU. {failure.cause}")
        if failure.card in self._failed_cards:
            raise OSError(
                f"{failure.card} has failed twice before any training, and may be broken or held "
                f"by another job. Leave it out. {failure.cause}"
            )
        if failure.card:
            self._failed_cards.add(failure.card)

    def _after_end(self, entry: Entry, trial: Trial) -> None:
        """Makes a finished trial available for reuse, and queues its scoring and logging."""
        if entry.state == "finished":
            self._finished.add(entry.key, f"{self._name}/{entry.name}", trial.place)
        elif entry.state == "stopped":
            trial.place.remove(LAST)
        self._writer.add(partial(self._score_and_record, deepcopy(entry), trial))

    def _score_and_record(self, entry: Entry, trial: Trial) -> None:
        """Scores a finished trial on the test split, and closes its MLflow run."""
        tests = []
        if entry.state == "finished" and trial.tested:
            data = self._plan.selection(trial.config)
            written = REPORTS.require(trial.place)
            seen = data.report_texts + data.pair_texts
            tests = score_trial(self._scorers, self._plan.corpus, written, seen)
        self._runs.end(entry, trial, tests)

    def _trial(self, entry: Entry) -> Trial:
        """Builds the worker's job for an entry of the record."""
        source = self._scheduler.source_of(entry)
        return replace(
            self._job(self._plan.config(self._scheduler.changes(entry))),
            number=entry.number,
            name=entry.name,
            place=self._place_of(entry),
            tested=entry.role != "search",
            start=self._place_of(source) if source else None,
            is_controls=False,
        )

    def _job(self, config: TrialConfig) -> Trial:
        """Builds the job of the image controls, whose fields a trial's job starts from."""
        return Trial(
            number=-1,
            name="controls",
            config=config,
            place=self._place,
            tested=True,
            validated=self._plan.validated,
            shared=self._place,
            checkpoint_seconds=self._checkpoint_seconds,
            gpu_share=self._plan.hardware.gpus_per_trial,
            staging=self._staging,
            is_controls=True,
        )

    def _place_of(self, entry: Entry) -> Place:
        return self._place / f"{entry.number:04}"
