"""Logs test scores, the controls' scores and the scored reports to a run."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill
from typing import Any

import polars as pl

from medcycle.harness.tracking.client import Tracker
from medcycle.model.data.corpus.parts import EvaluationSet
from medcycle.model.scoring.defects import DEFECTS_VERSION
from medcycle.model.scoring.scorecard import scorecard
from medcycle.model.scoring.scorer import Scores
from medcycle.model.scoring.statistics import Statistics
from medcycle.results import store
from medcycle.tabular import csv_text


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


def log_controls(tracker: Tracker, run: str, controls: ScoredControls, synthetic: bool) -> None:
    """Logs the controls' metrics, statistics and constant reports for one test set."""
    test_set = controls.test_set
    figures = controls.figures
    for name in dict.fromkeys(["random", *controls.statistics]):
        tracker.log(run, figures[name]["metrics"], store.control_prefix(test_set, name))
    for name, statistics in controls.statistics.items():
        _log_statistics(tracker, run, statistics, store.control_statistics_file(test_set, name))
    tracker.client.log_dict(run, figures, store.controls_file(test_set))
    text = json.dumps(controls.constant_reports, indent=2)
    tracker.log_report_text(run, text, f"control/{test_set}.reports.json", synthetic)


def _log_statistics(tracker: Tracker, run: str, statistics: Statistics, path: str) -> None:
    place, _, name = path.rpartition("/")
    with TemporaryDirectory() as folder:
        statistics.save(Path(folder) / name)
        tracker.client.log_artifacts(run, folder, place)
