"""A sweep's runs in MLflow: one parent, and a child for each trial.

They mirror the record. Every method may be repeated, after a restart or a lost answer, and adds no
second run and no second point for a step.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill

from mlflow.entities import Metric, Run

from medcycle.harness.console import warn
from medcycle.harness.disk.record import Entry, Manifest
from medcycle.harness.plan.plan import Plan
from medcycle.harness.serving import save_model
from medcycle.harness.tracking import scores
from medcycle.harness.tracking.client import Tracker
from medcycle.harness.tracking.tags import (
    DESCRIPTION,
    DEVICE,
    datasets,
    definition,
    sweep_description,
    sweep_tags,
    trial_tags,
)
from medcycle.harness.trial.messages import BEST, HISTORY, REPORTS, Point, Trial
from medcycle.model.config.trial import TrialConfig
from medcycle.model.scoring.scorer import Scorer
from medcycle.results import store

STATUS = {"finished": "FINISHED", "failed": "FAILED", "stopped": "KILLED"}
INTERRUPTED = "The sweep stopped before this trial ended. --resume continues it."
CONTROLS_DONE = "medcycle.controls"


class Logbook:
    def __init__(
        self,
        plan: Plan,
        name: str,
        manifest: Manifest,
        tracker: Tracker,
        scorers: Mapping[str, Scorer],
    ) -> None:
        self._plan, self._id, self._tracker, self._scorers = plan, manifest.id, tracker, scorers
        self._client, self._tags = tracker.client, sweep_tags(plan, name)
        self._open: dict[int, tuple[str, set[int]]] = {}  # trial -> its run, and the steps it has
        self._devices: dict[int, str] = {}
        self.model = ""  # the best trial and its URI, once it is logged
        tracker.code = manifest.code_tags
        own = {
            DESCRIPTION: sweep_description(plan, tracker.trials_page(name)),
            DEVICE: plan.hardware.description,
        }
        self.run = tracker.start(
            name, "sweep", parameters=plan.base.flat(), tags=self._tags | own, key=manifest.id
        )

    def behind(self, entries: Sequence[Entry]) -> list[Entry]:
        """The trials that have ended, but not yet in MLflow."""
        shown = {
            int(run.data.tags[store.NUMBER]): (run.info.status, store.STOPPED in run.data.tags)
            for run in self._children()
        }
        return [
            entry
            for entry in entries
            if entry.state != "running"
            and shown.get(entry.number) != (STATUS[entry.state], entry.state == "stopped")
        ]

    def define(self, finalists: Mapping[str, list[str]]) -> None:
        self._client.log_dict(self.run, asdict(definition(self._plan, finalists)), store.DEFINITION)

    def start(self, entry: Entry, trial: Trial) -> None:
        if trial.number in self._open:
            return
        inputs = self._plan.data_of(trial.config)
        run = self._tracker.start(
            trial.name,
            "trial",
            parent=self.run,
            parameters=trial.config.flat(),
            tags=self._tags | trial_tags(self._plan, entry, inputs),
            key=f"{self._id}-{trial.number}",
        )
        self._client.log_inputs(run, datasets(inputs, trial.tested))
        steps = {point.step for point in self._client.get_metric_history(run, "epoch")}
        self._open[trial.number] = run, steps

    def write(self, trial: Trial, points: Sequence[Point]) -> None:
        run, steps = self._open[trial.number]
        points, metrics = [point for point in points if point.step not in steps], []
        for point in points:
            if point.samples:
                self._write_samples(run, point)
            groups = {"loss/": point.losses, "val/": point.validation, "system/": point.system}
            values = {p + k: v for p, group in groups.items() for k, v in (group or {}).items()}
            # `epoch` comes last, as the mark that its step is whole.
            for name, value in (values | {"epoch": point.epoch}).items():
                metrics.append(Metric(name, value, int(point.time * 1000), point.step))
        if points:
            if self._devices.get(trial.number) != points[-1].device:
                self._client.set_tag(run, DEVICE, points[-1].device)
                self._devices[trial.number] = points[-1].device
            self._client.log_batch(run, metrics=metrics)
            steps.update(point.step for point in points)

    def end(self, entry: Entry, trial: Trial) -> None:
        """Brings the run level with the trial's files, and closes it."""
        self.start(entry, trial)
        run, history = self._open[trial.number][0], HISTORY.read(trial.place) or []
        # A worker runs a little ahead of the verdict that stops it.
        self.write(
            trial, [p for p in history if entry.state != "stopped" or p.epoch <= entry.epoch]
        )
        if entry.faults:
            self._client.set_tag(run, "medcycle.retried_after", " | ".join(entry.faults)[-2000:])
        if entry.state == "finished":
            self._write_outcome(run, entry, trial)
        elif entry.state == "failed":
            self._client.log_text(run, entry.traceback or entry.cause, "failure.txt")
        self._tracker.end(run, STATUS[entry.state], entry.cause)
        if entry.state == "stopped":
            self._client.set_tag(run, store.STOPPED, f"by ASHA, after epoch {entry.epoch}")
        del self._open[trial.number]
        self._devices.pop(trial.number, None)

    def write_controls(self, like: TrialConfig) -> None:
        """The linear control gets the data and the backbone of `like`."""
        if CONTROLS_DONE not in self._client.get_run(self.run).data.tags:
            inputs = self._plan.inputs(like)
            scores.log_controls(self._tracker, self.run, self._scorers, inputs)
            self._client.set_tag(self.run, CONTROLS_DONE, "done")

    def write_model(self, trial: Trial, package: Path) -> None:
        """The sweep's best trial, ready for `mlflow models serve`."""
        run = self._tracker.find(f"{self._id}-{trial.number}")
        assert run is not None, "`end` has come before"
        run_id = run.info.run_id
        if self._client.get_run(self.run).data.tags.get(store.BEST_TRIAL) != run_id:
            with trial.place.reading(BEST) as file, TemporaryDirectory() as folder:
                try:
                    if not file:
                        raise FileNotFoundError(f"{trial.name} has lost its checkpoint.")
                    save_model(Path(folder, store.MODEL), file, package)
                except Exception as error:  # it must not cost the sweep its tables
                    return warn(f"No MLflow model is logged. {type(error).__name__}: {error}")
                self._client.log_artifacts(run_id, folder)
            self._client.set_tag(self.run, store.BEST_TRIAL, run_id)
        self.model = f"{trial.name}, as runs:/{run_id}/{store.MODEL}"

    def close(self, status: str) -> None:
        """Leaves no run RUNNING."""
        for run in self._children(" and status = 'RUNNING'"):
            self._tracker.end(run.info.run_id, "KILLED", INTERRUPTED)
        self._tracker.end(self.run, status)

    def _children(self, condition: str = "") -> list[Run]:
        return store.find_runs(self._client, f"tags.`{store.PARENT}` = '{self.run}'{condition}")

    def _write_samples(self, run: str, point: Point) -> None:
        """As text, since the UI cuts a CSV's cells short."""
        corpus, lines = self._plan.corpus, []
        for case, report in zip(corpus.val.cases, point.samples, strict=False):
            texts = (f"generated: {report}", f"reference: {case.reference}")
            lines += [case.id, *(fill(text, 78, subsequent_indent=" " * 11) for text in texts), ""]
        file = f"val/epoch-{point.epoch:03}.txt"
        self._tracker.log_report_text(run, "\n".join(lines), file, corpus.synthetic)

    def _write_outcome(self, run: str, entry: Entry, trial: Trial) -> None:
        corpus, tracker, reports = self._plan.corpus, self._tracker, REPORTS.read(trial.place)
        with trial.place.reading(BEST) as file:
            if not (file and reports):
                raise FileNotFoundError(
                    f"The files of {trial.name} are not under {trial.place.root}. Every node "
                    "must see that folder: name one with --storage"
                )
            self._client.log_artifact(run, str(file), store.CHECKPOINT)
        chosen = {store.CHOSEN + name: value for name, value in (entry.validation or {}).items()}
        tracker.log(run, chosen | {"chosen/epoch": entry.epoch})
        scores.log_cases(tracker, run, "val/reports.csv", corpus, corpus.val, reports.val)
        data = self._plan.data_of(trial.config)
        for test in corpus.tests if trial.tested else ():
            scores.log_test(
                tracker,
                run,
                self._scorers[test.name],
                corpus,
                test,
                reports.tests[test.name],
                attended=reports.attended.get(test.name),
                trained_on=[*data.reports, *data.pairs],
            )
