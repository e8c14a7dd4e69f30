"""Scores reports on a test set and puts everything about those scores into MLflow."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from medcycle.harness.tracking import Tracker
from medcycle.model.data.records import Corpus, EvaluationSet, PairRecord, ReportRecord
from medcycle.model.scoring.controls import score_controls, score_shuffled
from medcycle.model.scoring.scorecard import scorecard
from medcycle.model.scoring.scorer import Scorer, Scores
from medcycle.results import store
from medcycle.tabular import csv_text


def log_reports(
    tracker: Tracker,
    run: str,
    file: str,
    ids: Sequence[str],
    reports: Sequence[str],
    references: Sequence[str],
) -> None:
    table = pl.DataFrame({"id": ids, "report": reports, "reference": references})
    tracker.log_report_text(run, csv_text(table), file)


def log_cases(
    tracker: Tracker,
    run: str,
    file: str,
    corpus: Corpus,
    part: EvaluationSet,
    reports: Sequence[str],
    attended: Sequence[str] | None = None,
) -> None:
    columns = {
        "id": [case.id for case in part.cases],
        "report": reports,
        "reference": part.references,
        **({"attended": attended} if attended else {}),
        "image": [str(case.path) for case in part.cases],
    }
    tracker.log_report_text(run, csv_text(pl.DataFrame(columns)), file, corpus.synthetic)


def log_scores(tracker: Tracker, run: str, test_set: str, scores: Scores) -> None:
    """The metrics, and as artifacts what `results` needs to resample them without Java."""
    tracker.log(run, scores.metrics, store.test_prefix(test_set))
    tracker.client.set_tag(run, store.signature_tag(test_set), scores.signature)
    tracker.client.set_tag(run, f"medcycle.sacrebleu.{test_set}", scores.sacrebleu_signature)
    tracker.client.set_tag(run, store.references_tag(test_set), scores.statistics.references_digest)
    tracker.client.log_dict(run, scorecard(scores), store.scores_file(test_set))
    with TemporaryDirectory() as folder:
        scores.statistics.save(Path(folder) / store.STATISTICS)
        tracker.client.log_artifacts(run, folder, store.test_prefix(test_set).rstrip("/"))


def log_test(
    tracker: Tracker,
    run: str,
    scorer: Scorer,
    corpus: Corpus,
    test: EvaluationSet,
    reports: list[str],
    *,
    attended: Sequence[str] | None = None,
    trained_on: Sequence[ReportRecord | PairRecord] | None = None,
) -> None:
    """`trained_on` is for a model whose training reports are not just the corpus's."""
    log_cases(tracker, run, store.reports_file(test.name), corpus, test, reports, attended)
    patients = [case.patient for case in test.cases]
    training = [report.text for report in trained_on or corpus.reports]
    scores = scorer.score(reports, test.references, groups=patients, training_reports=training)
    shuffled = score_shuffled(scorer, reports, test.references, patients)
    log_scores(tracker, run, test.name, scores)
    tracker.log(run, shuffled.metrics, store.control_prefix(test.name, "shuffled"))


def log_controls(
    tracker: Tracker, run: str, scorer: Scorer, corpus: Corpus, test: EvaluationSet
) -> None:
    """The controls that depend on no model, for the sweep's own run."""
    controls = score_controls(
        scorer,
        [report.text for report in corpus.reports],
        corpus.val.references,
        test.references,
        [case.patient for case in test.cases],
    )
    tracker.log(run, controls.constant.metrics, store.control_prefix(test.name, "constant"))
    tracker.log(run, controls.random.metrics, store.control_prefix(test.name, "random"))
    figures = asdict(controls)
    text, file = json.dumps(figures.pop("constant_reports"), indent=2), f"{test.name}.reports.json"
    tracker.client.log_dict(run, figures, store.controls_file(test.name))
    tracker.log_report_text(run, text, f"control/{file}", corpus.synthetic)
