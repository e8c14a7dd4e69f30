"""Scores the controls that depend on no trial."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from medcycle.harness.console import warn
from medcycle.model.compose.rivals import ImageRivals
from medcycle.model.data.inputs import Inputs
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
    """Those that read the image have the images, reports and backbone of `inputs`."""
    corpus, (rivals, details) = inputs.corpus, _rival_reports(inputs)
    training, results = [report.text for report in corpus.reports], []
    for test in corpus.tests:
        scorer, patients = scorers[test.name], test.patients
        figures = asdict(
            score_controls(scorer, training, corpus.val.references, test.references, patients)
        )
        reports = figures.pop("constant_reports")
        score = partial(scorer.statistics, references=test.references, groups=patients)
        paired = {"constant": score([reports["findings_f1"]] * len(patients), slow=())}
        for name, written in rivals.get(test.name, {}).items():
            paired[name] = found = score(written)
            figures[name] = asdict(Control(found.metrics(), intervals(found))) | details[name]
        results.append(ScoredControls(test.name, figures, paired, reports))
    return results


def _rival_reports(inputs: Inputs) -> tuple[dict[str, dict[str, list[str]]], dict[str, dict]]:
    """By test set and control; and by control, a footnote and what was chosen. Nothing, if they
    cannot be had."""
    try:
        if not (inputs.config.score.linear_control and inputs.label_schema):
            return {}, {}
        rivals = ImageRivals(inputs)
        reports = {test.name: rivals.reports(test) for test in inputs.corpus.tests}
        note = {"note": rivals.note}
        return reports, {"linear": note | {"chosen": rivals.chosen}, "nearest": note}
    except Exception as error:  # absent weights or a full GPU must not cost a sweep its tables
        warn(
            "The linear control is left out, and the nearest neighbour. "
            f"{type(error).__name__}: {error}"
        )
        return {}, {}
