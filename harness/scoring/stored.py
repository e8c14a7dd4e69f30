"""Reads what a finished run stored of its tests, which is enough to score it without its data."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from medcycle.harness.tracking.scores import Scored
from medcycle.model.checkpoints import FILE
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.corpus.parts import Case, EvaluationSet
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.methods import build_config
from medcycle.model.scoring.clinical import Flags
from medcycle.model.scoring.controls import score_shuffled
from medcycle.model.scoring.scorer import Scorer
from medcycle.model.training.tensor_files import read_header
from medcycle.results import store
from medcycle.results.recorded.lookup import checkpoint_of
from medcycle.results.recorded.readers import Run
from medcycle.results.recorded.sweeps import Sweep, finished
from medcycle.results.tables.measurements import read_statistics

VOCABULARY_SETTINGS = ("data.reports", "text.min_count")


@dataclass(frozen=True)
class StoredTest:
    """One run's reports on one test set, with their references."""

    test: EvaluationSet
    reports: list[str]
    attended: list[str] | None
    copied: Flags | None  # which of the reports equal a training report

    def score(self, scorer: Scorer) -> Scored:
        """Scores the stored reports again, and their shuffled control."""
        references = self.test.references
        scores = scorer.score(self.reports, references, groups=self.test.patients)
        statistics = replace(scores.statistics, copied=self.copied)
        scores = replace(scores, statistics=statistics, metrics=statistics.metrics())
        shuffled = score_shuffled(scorer, self.reports, references, self.test.patients)
        return Scored(self.test, self.reports, self.attended, scores, shuffled)


def stored_tests(sweep: Sweep, trial: Run) -> list[StoredTest]:
    """Gives a run's reports on each of its sweep's test sets, or nothing if any is not at hand."""
    found = []
    for name in sweep.definition.test_sets:
        table = sweep.reports(trial, name)
        statistics = read_statistics(sweep, trial, name)
        if table is None or statistics is None or len(table) != len(statistics):
            return []
        rows = zip(table["id"], statistics.groups, table["image"], table["reference"], strict=True)
        cases = (
            Case(id=case, patient=str(group), path=Path(image), reference=reference)
            for case, group, image, reference in rows
        )
        test = EvaluationSet(
            name=name,
            cases=tuple(cases),
            zero_shot=trial.tags.get(store.zero_shot_tag(name)) == "true",
            papers=trial.tags.get(store.papers_split_tag(name)) == "true",
            conventions=trial.tags.get(f"medcycle.conventions.{name}", ""),
        )
        attended = table["attended"].to_list() if "attended" in table else None
        found.append(StoredTest(test, table["report"].to_list(), attended, statistics.copied))
    return found


def config_of(run: Run, changes: Mapping[str, str]) -> TrialConfig:
    """Rebuilds a run's configuration from its recorded settings, with changes."""
    return build_config({**run.settings, **changes}, stored=True)


def first_arm_settings(sweep: Sweep) -> dict[str, object]:
    """Gives the settings of the vocabulary that cuts a sweep's references: its first arm's."""
    arm = _first_arm(sweep)
    values = {**sweep.run.settings, **sweep.definition.changes.get(arm, {})}
    for run in (run for run in (*sweep.trials, *sweep.deleted) if run.tags[store.ARM] == arm):
        own = {**run.params, "data.reports": run.tags[store.REPORTS_FROM]}
        drawn = json.loads(run.tags.get(store.DRAWN, "{}"))
        values |= {name: value for name, value in own.items() if name not in drawn}
    return {name: values[name] for name in VOCABULARY_SETTINGS}


def first_arm_vocabulary(sweep: Sweep) -> Vocabulary | None:
    """Reads that vocabulary from a checkpoint. None if no finished trial is sure to have it."""
    arm = _first_arm(sweep)
    trials = [run for run in finished(sweep.trials) if run.tags[store.ARM] == arm]
    if not trials or sweep.definition.search.keys() & VOCABULARY_SETTINGS:
        return None
    with checkpoint_of(sweep.reader, trials[0]) as folder:
        return Vocabulary(read_header(folder / FILE)["words"])


def _first_arm(sweep: Sweep) -> str:
    return next(arm for arm in sweep.definition.arms if arm not in sweep.definition.skipped)
