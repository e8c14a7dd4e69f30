"""The runs of a sweep or an evaluation in MLflow: one parent, and a child for each trial.

Every method may be repeated, after a restart or a lost answer, and adds no second run.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill
from typing import Any

import polars as pl

from medcycle.harness.tracking.client import Tracker
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.corpus.parts import EvaluationSet
from medcycle.model.scoring.defects import DEFECTS_VERSION
from medcycle.model.scoring.scorecard import scorecard
from medcycle.model.scoring.scorer import Scores
from medcycle.model.scoring.statistics import Statistics
from medcycle.results import store
from medcycle.results.recorded.readers import Run
from medcycle.tabular import csv_text

INTERRUPTED = "The sweep stopped before this trial ended. --resume continues it."
CONTROLS_DONE = "medcycle.controls"


@dataclass(frozen=True)
class Scored:
    """One trial's reports and scores on one test set."""

    test: EvaluationSet
    reports: list[str]
    attended: list[str] | None
    scores: Scores
    shuffled: Scores  # of the same reports, dealt to other images


@dataclass(frozen=True)
class ScoredControls:
    """The controls' scores on one test set."""

    test_set: str
    figures: dict[str, Any]  # by control, and the signature
    statistics: dict[str, Statistics]  # of the controls that rows are tested against
    constant_reports: dict[str, str]  # by metric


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
        self._synthetic = tags[store.SYNTHETIC] == "true" and store.INHERITED_TEXT not in tags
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
            table = cases_csv(one.test, one.reports, one.attended)
            self.log_text(run, table, store.reports_file(name))
            text = cases_text(one.test, one.reports)
            self.log_text(run, text, f"{store.test_prefix(name)}reports.txt")
            log_scores(self.tracker, run, name, one.scores)
            self.tracker.log(run, one.shuffled.metrics, store.control_prefix(name, "shuffled"))

    def has_controls(self) -> bool:
        """Returns True if the sweep's controls are logged in full."""
        return CONTROLS_DONE in self.tracker.client.get_run(self.run).data.tags

    def write_controls(self, controls: Sequence[ScoredControls], final: bool = True) -> None:
        """Logs the controls. Unless `final`, a resumed sweep works them out again."""
        for one in controls:
            test_set = one.test_set
            for name in dict.fromkeys(["random", *one.statistics]):
                prefix = store.control_prefix(test_set, name)
                self.tracker.log(self.run, one.figures[name]["metrics"], prefix)
            for name, statistics in one.statistics.items():
                file = store.control_statistics_file(test_set, name)
                _log_statistics(self.tracker, self.run, statistics, file)
            self.tracker.client.log_dict(self.run, one.figures, store.controls_file(test_set))
            text = json.dumps(one.constant_reports, indent=2)
            self.log_text(self.run, text, f"control/{test_set}.reports.json")
        if final:
            self.tracker.client.set_tag(self.run, CONTROLS_DONE, "done")

    def log_text(self, run: str, text: str, file: str) -> None:
        """Logs a file that may quote reports, unless the store must not get this data's."""
        self.tracker.log_report_text(run, text, file, self._synthetic)

    def children(self) -> list[Run]:
        return self.tracker.reader.runs(store.PARENT, self.run)

    def close(self, status: str) -> None:
        """Ends the parent run with this status, and any running child as KILLED."""
        for run in self.children():
            if run.status == "RUNNING":
                self.tracker.end(run.id, "KILLED", INTERRUPTED)
        self.tracker.end(self.run, status)


def cases_csv(
    part: EvaluationSet, reports: Sequence[str], attended: Sequence[str] | None = None
) -> str:
    """Formats each case's id, report, reference and image as CSV."""
    columns: Mapping[str, Sequence[str]] = {
        "id": [case.id for case in part.cases],
        "report": reports,
        "reference": part.references,
        **({"attended": attended} if attended else {}),
        "image": [str(case.path) for case in part.cases],
    }
    return csv_text(pl.DataFrame(columns))


def cases_text(part: EvaluationSet, reports: Sequence[str]) -> str:
    """Formats reports beside their references as wrapped text, for the first cases.

    MLflow's UI cuts a CSV file's cells short.
    """
    lines = []
    for case, report in zip(part.cases, reports, strict=False):
        texts = (f"generated: {report}", f"reference: {case.reference}")
        lines += [case.id, *(fill(text, 78, subsequent_indent=" " * 11) for text in texts), ""]
    return "\n".join(lines)


def log_scores(tracker: Tracker, run: str, test_set: str, scores: Scores) -> None:
    """Logs a test set's metrics and signatures, and the statistics for resampling them."""
    tracker.log(run, scores.metrics, store.test_prefix(test_set))
    tracker.client.set_tag(run, store.signature_tag(test_set), scores.signature)
    tracker.client.set_tag(run, f"medcycle.sacrebleu.{test_set}", scores.sacrebleu_signature)
    tracker.client.set_tag(run, store.references_tag(test_set), scores.statistics.references_digest)
    tracker.client.set_tag(run, store.DEFECT_RULES, DEFECTS_VERSION)
    tracker.client.log_dict(run, scorecard(scores), store.scores_file(test_set))
    _log_statistics(tracker, run, scores.statistics, store.test_prefix(test_set) + store.STATISTICS)


def _log_statistics(tracker: Tracker, run: str, statistics: Statistics, path: str) -> None:
    place, _, name = path.rpartition("/")
    with TemporaryDirectory() as folder:
        statistics.save(Path(folder) / name)
        tracker.client.log_artifacts(run, folder, place)
