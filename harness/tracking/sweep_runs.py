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
    """Creates and closes a sweep's parent run and its trials' runs, and logs their scores."""

    def __init__(
        self,
        tracker: Tracker,
        name: str,
        key: str,
        base: TrialConfig,
        tags: Mapping[str, str],
        searched: Collection[str] = (),
    ) -> None:
        """Opens the parent run. `key` finds it and its children again after a restart."""
        self.tracker = tracker
        self._key = key
        self._synthetic = tags[store.SYNTHETIC] == "true"
        # A parameter can never change, and a search's winner can, when it is given more trials.
        fixed = {k: value for k, value in base.flat().items() if k not in searched}
        defaults = {k: store.parameter_text(v) for k, v in base.flat().items() if k in searched}
        if defaults:
            tags = {**tags, store.SEARCHED_DEFAULTS: json.dumps(defaults)}
        self.run = tracker.start(name, "sweep", parameters=fixed, tags=tags, key=key)

    def define(self, definition: store.Definition) -> None:
        """Logs the sweep's definition, from which its tables are built."""
        self.tracker.client.log_dict(self.run, asdict(definition), store.DEFINITION_ARTIFACT)

    def open_trial(self, name: str, config: TrialConfig, tags: Mapping[str, str]) -> str:
        """Creates or reopens a trial's run, and returns its id."""
        key = f"{self._key}-{tags[store.NUMBER]}"
        return self.tracker.start(
            name, "trial", parent=self.run, parameters=config.flat(), tags=tags, key=key
        )

    def write_tests(self, run: str, tests: Sequence[Scored]) -> None:
        """Logs a trial's reports, scores and shuffled control for each test set."""
        for one in tests:
            name = one.test.name
            text = cases_csv(one.test, one.reports, one.attended)
            self.tracker.log_report_text(run, text, store.reports_file(name), self._synthetic)
            text = cases_text(one.test, one.reports)
            file = f"{store.test_prefix(name)}reports.txt"
            self.tracker.log_report_text(run, text, file, self._synthetic)
            log_scores(self.tracker, run, name, one.scores)
            self.tracker.log(run, one.shuffled.metrics, store.control_prefix(name, "shuffled"))

    def has_controls(self) -> bool:
        """Returns True if the sweep's controls are logged in full."""
        return CONTROLS_DONE in self.tracker.client.get_run(self.run).data.tags

    def write_controls(self, controls: Sequence[ScoredControls], final: bool = True) -> None:
        """Logs the controls. Unless `final`, a resumed sweep works them out again."""
        for one in controls:
            log_controls(self.tracker, self.run, one, self._synthetic)
        if final:
            self.tracker.client.set_tag(self.run, CONTROLS_DONE, "done")

    def children(self) -> list[Run]:
        return self.tracker.reader.runs(store.PARENT, self.run)

    def close(self, status: str) -> None:
        """Ends the parent run with this status, and any running child as KILLED."""
        for run in self.children():
            if run.status == "RUNNING":
                self.tracker.end(run.id, "KILLED", INTERRUPTED)
        self.tracker.end(self.run, status)
