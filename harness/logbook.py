"""A sweep's runs in MLflow: one parent, and a child for each trial."""

from collections.abc import Mapping
from dataclasses import asdict

from medcycle.harness import scorecards
from medcycle.harness.plan import Plan
from medcycle.harness.protocol import describe_changes, selection_metric
from medcycle.harness.tracking import Tracker
from medcycle.harness.trial import Failure, Message, Outcome, Trial
from medcycle.model.scoring.scorer import Scorer
from medcycle.results import store


class Logbook:
    def __init__(
        self, plan: Plan, name: str, tracker: Tracker, scorers: Mapping[str, Scorer]
    ) -> None:
        self._corpus, self._tracker, self._scorers = plan.corpus, tracker, scorers
        self._open: dict[int, str] = {}
        self._tags = {
            store.SWEEP: name,
            store.SPACE: plan.space_name,
            store.PRESET: plan.preset,
            store.RECIPE: plan.recipe,
            store.CHANGES: describe_changes(plan.changes),
            store.DATA: plan.corpus.description,
            store.SOURCES: plan.sources.to_json(),
            store.FINGERPRINT: plan.corpus.fingerprint,
            "medcycle.device": plan.hardware.description,
        }
        self.run = tracker.start(name, "sweep", parameters=plan.base.flat(), tags=self._tags)
        definition = store.Definition(
            title=plan.space.title or plan.space_name,
            arms=list(plan.space.arms),
            seeds=plan.space.seeds,
            search={key: bounds.model_dump() for key, bounds in plan.space.search.items()},
            objective=selection_metric(plan.base),
            ticks=plan.space.table.ticks,
            metrics=plan.space.table.metrics,
            test_sets=[test.name for test in plan.corpus.tests],
        )
        tracker.client.log_dict(self.run, asdict(definition), store.DEFINITION)

    def start(self, trial: Trial) -> None:
        self._open[trial.number] = self._tracker.start(
            trial.name,
            "trial",
            parent=self.run,
            parameters=trial.config.flat(),
            tags={**self._tags, store.ARM: trial.arm, store.NUMBER: str(trial.number)},
        )

    def write(self, trial: Trial, message: Message) -> None:
        run, tracker = self._open[trial.number], self._tracker
        if isinstance(message, Outcome):
            self._write_outcome(run, trial, message)
            tracker.end(self._open.pop(trial.number), "FINISHED")
        elif isinstance(message, Failure):
            tracker.client.log_text(run, message.traceback or message.cause, "failure.txt")
            tracker.end(self._open.pop(trial.number), "FAILED", message.cause)
        else:
            metrics = {f"loss/{name}": value for name, value in message.losses.items()}
            metrics |= {f"val/{name}": value for name, value in (message.validation or {}).items()}
            tracker.log(run, {**metrics, "epoch": message.epoch}, step=message.step)

    def write_controls(self) -> None:
        for test in self._corpus.tests:
            scorer = self._scorers[test.name]
            scorecards.log_controls(self._tracker, self.run, scorer, self._corpus, test)

    def close(self, status: str) -> None:
        """Leaves no run RUNNING."""
        for run in self._open.values():
            self._tracker.end(run, "KILLED", "The sweep stopped before this trial ended.")
        self._tracker.end(self.run, status)

    def _write_outcome(self, run: str, trial: Trial, outcome: Outcome) -> None:
        corpus, tracker = self._corpus, self._tracker
        tracker.log(run, outcome.validation, store.CHOSEN)
        tracker.log(run, {"chosen/epoch": outcome.epoch})
        tracker.client.log_artifacts(run, str(trial.checkpoint), store.CHECKPOINT)
        ids, reports = [case.id for case in corpus.val.cases], outcome.val_reports
        scorecards.log_reports(tracker, run, "val/reports.csv", ids, reports, corpus.val.references)
        for test in corpus.tests if trial.tested else ():
            reports = outcome.test_reports[test.name]
            scorecards.log_test(tracker, run, self._scorers[test.name], corpus, test, reports)
