"""Hands a sweep's trials out, and passes what comes back to the record, MLflow and the terminal."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path

from medcycle.harness.disk.record import Entry, Manifest
from medcycle.harness.disk.source import FOLDER
from medcycle.harness.disk.storage import Place
from medcycle.harness.plan.plan import Plan
from medcycle.harness.sweep.display import SweepProgress
from medcycle.harness.sweep.reuse import FinishedTrials, trial_key
from medcycle.harness.sweep.scheduler import Agenda
from medcycle.harness.tracking.background import Writer, patiently
from medcycle.harness.tracking.sweep_runs import Logbook
from medcycle.harness.trial.messages import LAST, MARK, Failure, Message, Outcome, Point, Trial
from medcycle.results import store


class Driver:
    def __init__(
        self,
        plan: Plan,
        folder: Path,
        manifest: Manifest,
        *,
        agenda: Agenda,
        logbook: Logbook,
        writer: Writer,
        progress: SweepProgress,
        checkpoint_seconds: float,
    ) -> None:
        self._plan, self._agenda, self._logbook, self._writer = plan, agenda, logbook, writer
        self._progress, self._checkpoint_seconds = progress, checkpoint_seconds
        self._name, self._code = folder.name, manifest.code_tags[store.CODE]
        self._finished = FinishedTrials(folder.parents[1])
        self.source = folder / FOLDER
        self._place = Place(str(folder), "trials")
        if manifest.storage:
            self._place = Place(manifest.storage, manifest.storage_name(folder))
        MARK.write(self._place, manifest.id)

    def catch_up(self) -> None:
        """Does what a driver that died left undone for the trials that had ended."""
        for entry in patiently(partial(self._logbook.behind, list(self._agenda.entries.values()))):
            self._after_end(entry, self._trial(entry))

    def next_trial(self) -> Trial | None:
        while entry := self._agenda.next():
            trial = self._trial(entry)
            if entry.state == "failed":
                self._after_end(entry, trial)
                self._progress.end(entry)
                continue
            source = self._agenda.source_of(entry)
            inputs = self._plan.data_of(trial.config)
            data = f"{inputs.fingerprint} without {inputs.skipped_rows}"
            entry.key = trial_key(trial.config, data, self._code, source.key if source else "")
            trial = replace(trial, key=entry.key)
            if not entry.done and (twin := self._finished.find(entry.key)):
                entry.reused, trial = twin[0], replace(trial, twin=twin[1])
            self._agenda.save(entry)
            self._writer.add(partial(self._logbook.start, deepcopy(entry), trial))
            self._progress.start(entry)
            return trial
        return None

    def receive(self, trial: Trial, *messages: Message) -> bool:
        entry, message = self._agenda.entries[trial.name], messages[-1]
        if points := [each for each in messages if isinstance(each, Point)]:
            self._writer.add(partial(self._logbook.write, trial, points))
        if isinstance(message, Outcome):
            self._agenda.finish(entry, message)
        elif isinstance(message, Failure):
            self._agenda.fail(entry, message)
        else:
            self._agenda.advance(entry, message)
            self._progress.advance(entry, message, self._agenda.seconds_left)
        if entry.name in self._agenda.active:
            return True
        if entry.state != "running":
            self._after_end(entry, trial)
        self._progress.end(entry)
        return False

    def tidy(self) -> None:
        """Once the workers are gone: a stopped one may have written a last checkpoint late."""
        for entry in self._agenda.entries.values():
            if entry.state == "stopped" or (entry.state == "failed" and not entry.passing):
                self._place_of(entry).remove(LAST)

    def publish_best(self) -> None:
        if entry := self._agenda.best():
            package = self.source / "medcycle"
            self._writer.add(partial(self._logbook.write_model, self._trial(entry), package))

    def _after_end(self, entry: Entry, trial: Trial) -> None:
        if entry.state == "finished":
            self._finished.add(entry.key, f"{self._name}/{entry.name}", trial.place)
        elif entry.state == "stopped":
            trial.place.remove(LAST)
        self._writer.add(partial(self._logbook.end, deepcopy(entry), trial))

    def _trial(self, entry: Entry) -> Trial:
        source = self._agenda.source_of(entry)
        return Trial(
            number=entry.number,
            name=entry.name,
            config=self._plan.config(self._agenda.changes(entry)),
            place=self._place_of(entry),
            tested=entry.role != "search",
            shared=self._place,
            start=self._place_of(source) if source else None,
            checkpoint_seconds=self._checkpoint_seconds,
            gpu_share=self._plan.hardware.gpus_per_trial,
        )

    def _place_of(self, entry: Entry) -> Place:
        return self._place / f"{entry.number:04}"
