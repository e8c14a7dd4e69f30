"""Scores the controls that depend on no trial."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from medcycle.harness.console import warn
from medcycle.harness.trial.messages import RivalReports
from medcycle.harness.trial.rivals import has_rivals, write_rivals
from medcycle.model.data.inputs import Inputs
from medcycle.model.data.records import Corpus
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


def score_all_controls(scorers: Mapping[str, Scorer], inputs: Inputs) -> list[ScoredControls]:
    """Those that read the image have the images, reports and backbone of `inputs`."""
    controls = score_blind_controls(scorers, inputs.corpus)
    try:
        rivals = write_rivals(inputs) if has_rivals(inputs) else None
    except Exception as error:  # absent weights or a full GPU must not cost a sweep its tables
        warn(f"{NO_RIVALS} {type(error).__name__}: {error}")
        return controls
    return with_rivals(controls, rivals, scorers, inputs.corpus)


def score_blind_controls(scorers: Mapping[str, Scorer], corpus: Corpus) -> list[ScoredControls]:
    training, results = [report.text for report in corpus.reports], []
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
