"""Scores the controls that depend on no trial."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from medcycle.harness.console import warn
from medcycle.harness.trial.messages import RivalReports
from medcycle.harness.trial.rivals import has_rivals, write_rivals
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.corpus.parts import Corpus
from medcycle.model.data.corpus.selection import select
from medcycle.model.scoring.controls import Control, score_controls
from medcycle.model.scoring.intervals import intervals
from medcycle.model.scoring.scorer import Scorer
from medcycle.model.scoring.statistics import Statistics

NO_RIVALS = "The linear control is left out, and the nearest neighbour."


@dataclass(frozen=True)
class ScoredControls:
    """On one test set."""

    test_set: str
    figures: dict[str, Any]  # by control, and the signature
    statistics: dict[str, Statistics]  # of the controls that rows are tested against
    constant_reports: dict[str, str]  # by metric


def score_all_controls(
    scorers: Mapping[str, Scorer], corpus: Corpus, config: TrialConfig
) -> list[ScoredControls]:
    """Those that read the image have the images, reports and backbone of `config`."""
    controls = score_blind_controls(scorers, corpus)
    try:
        selection = select(corpus, config)
        rivals = None
        if has_rivals(selection, config):
            rivals = write_rivals(selection, config, corpus.tests)
    except Exception as error:  # absent weights or a full GPU must not cost a sweep its tables
        warn(f"{NO_RIVALS} {type(error).__name__}: {error}")
        return controls
    return with_rivals(controls, rivals, scorers, corpus)


def score_blind_controls(scorers: Mapping[str, Scorer], corpus: Corpus) -> list[ScoredControls]:
    training, results = corpus.main_reports.texts, []
    for test in corpus.tests:
        scorer, patients = scorers[test.name], test.patients
        figures = asdict(
            score_controls(scorer, training, corpus.val.references, test.references, patients)
        )
        reports = figures.pop("constant_reports")
        always = [reports["findings_f1"]] * len(patients)
        constant = scorer.statistics(always, test.references, groups=patients, slow=())
        results.append(ScoredControls(test.name, figures, {"constant": constant}, reports))
    return results


def with_rivals(
    controls: list[ScoredControls],
    rivals: RivalReports | None,
    scorers: Mapping[str, Scorer],
    corpus: Corpus,
) -> list[ScoredControls]:
    if rivals is None:
        return controls
    for scored, test in zip(controls, corpus.tests, strict=True):
        for name, written in rivals.reports[test.name].items():
            found = scorers[test.name].statistics(written, test.references, groups=test.patients)
            control = Control(found.metrics(), intervals(found))
            scored.statistics[name] = found
            scored.figures[name] = asdict(control) | rivals.details[name]
    return controls
