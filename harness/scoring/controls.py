"""Scores the controls that depend on no trial."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from medcycle.harness.console import warn
from medcycle.harness.trial.protocol import conventions
from medcycle.model.data.inputs import Inputs
from medcycle.model.linear_rival import LinearRival
from medcycle.model.scoring.controls import Control, score_controls
from medcycle.model.scoring.intervals import intervals
from medcycle.model.scoring.scorer import Scorer
from medcycle.model.scoring.statistics import Statistics


@dataclass(frozen=True)
class ScoredControls:
    """On one test set."""

    test_set: str
    figures: dict[str, Any]  # by control, and the signature
    statistics: dict[str, Statistics]  # of the controls that rows are tested against
    constant_reports: dict[str, str]  # by metric


def score_all_controls(scorers: Mapping[str, Scorer], inputs: Inputs) -> list[ScoredControls]:
    """The linear one has the images, reports and backbone of `inputs`."""
    corpus, (linear, details) = inputs.corpus, _linear_reports(inputs)
    training, results = [report.text for report in corpus.reports], []
    for test in corpus.tests:
        scorer, patients = scorers[test.name], test.patients
        figures = asdict(
            score_controls(scorer, training, corpus.val.references, test.references, patients)
        )
        reports = figures.pop("constant_reports")
        score = partial(scorer.statistics, references=test.references, groups=patients)
        paired = {"constant": score([reports["findings_f1"]] * len(patients), slow=())}
        if linear:
            paired["linear"] = found = score(linear[test.name])
            figures["linear"] = asdict(Control(found.metrics(), intervals(found))) | details
        results.append(ScoredControls(test.name, figures, paired, reports))
    return results


def _linear_reports(inputs: Inputs) -> tuple[dict[str, list[str]], dict[str, object]]:
    """By test set; and what was chosen, and a footnote. Nothing, if it cannot be had."""
    config, corpus = inputs.config, inputs.corpus
    try:
        if not (config.score.linear_control and inputs.label_schema):
            return {}, {}
        scorer = Scorer(conventions(config, inputs.vocabulary, corpus.val.name), meteor=False)
        rival = LinearRival(inputs, scorer)
        reports = {test.name: rival.reports(test) for test in corpus.tests}
        return reports, {"chosen": asdict(rival.choice), "note": rival.description}
    except Exception as error:  # absent weights or a full GPU must not cost a sweep its tables
        warn(f"The linear control is left out. {type(error).__name__}: {error}")
        return {}, {}
