"""The runs of a sweep or an evaluation in MLflow: one parent, and a child for each trial.

Every method may be repeated, after a restart or a lost answer, and adds no second run.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict

from medcycle.harness.tracking.client import Tracker
from medcycle.harness.tracking.scores import (
    Scored,
    ScoredControls,
    cases_csv,
    cases_text,
    log_controls,
    log_scores,
)
from medcycle.model.config.trial import TrialConfig
from medcycle.results import store
from medcycle.results.recorded.readers import Run

INTERRUPTED = "The sweep stopped before this trial ended. --resume continues it."
CONTROLS_DONE = "medcycle.controls"


class SweepRuns:
    def __init__(
        self,
        tracker: Tracker,
        name: str,
        key: str,
        base: TrialConfig,
        tags: Mapping[str, str],
        searched: Collection[str] = (),
    ) -> None:
        """`key` finds the runs again."""
        self.tracker, self._key = tracker, key
        self._synthetic = tags[store.SYNTHETIC] == "true"
        # A parameter can never change, and a search's winner can, when it is given more trials.
        fixed = {k: value for k, value in base.flat().items() if k not in searched}
        if defaults := {
            k: store.parameter_text(v) for k, v in base.flat().items() if k in searched
        }:
            tags = {**tags, store.SEARCHED_DEFAULTS: json.dumps(defaults)}
        self.run = tracker.start(name, "sweep", parameters=fixed, tags=tags, key=key)

    def define(self, definition: store.Definition) -> None:
        self.tracker.client.log_dict(self.run, asdict(definition), store.DEFINITION_ARTIFACT)

    def open_trial(self, name: str, config: TrialConfig, tags: Mapping[str, str]) -> str:
        key = f"{self._key}-{tags[store.NUMBER]}"
        return self.tracker.start(
            name, "trial", parent=self.run, parameters=config.flat(), tags=tags, key=key
        )

    def write_tests(self, run: str, tests: Sequence[Scored]) -> None:
        for one in tests:
            name, text = one.test.name, cases_csv(one.test, one.reports, one.attended)
            self.tracker.log_report_text(run, text, store.reports_file(name), self._synthetic)
            text, file = cases_text(one.test, one.reports), f"{store.test_prefix(name)}reports.txt"
            self.tracker.log_report_text(run, text, file, self._synthetic)
            log_scores(self.tracker, run, name, one.scores)
            self.tracker.log(run, one.shuffled.metrics, store.control_prefix(name, "shuffled"))

    def has_controls(self) -> bool:
        return CONTROLS_DONE in self.tracker.client.get_run(self.run).data.tags

    def write_controls(self, controls: Sequence[ScoredControls], final: bool = True) -> None:
        for one in controls:
            log_controls(self.tracker, self.run, one, self._synthetic)
        if final:
            self.tracker.client.set_tag(self.run, CONTROLS_DONE, "done")

    def children(self) -> list[Run]:
        return self.tracker.reader.runs(store.PARENT, self.run)

    def close(self, status: str) -> None:
        """Leaves no run RUNNING."""
        for run in self.children():
            if run.status == "RUNNING":
                self.tracker.end(run.id, "KILLED", INTERRUPTED)
        self.tracker.end(self.run, status)
