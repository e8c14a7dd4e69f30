"""Scores reports on a test set and puts everything about those scores into MLflow."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from medcycle.harness.console import warn
from medcycle.harness.tracking.client import Tracker
from medcycle.harness.trial.protocol import conventions
from medcycle.model.data.inputs import Inputs
from medcycle.model.data.records import Corpus, EvaluationSet, PairRecord, ReportRecord
from medcycle.model.linear_rival import LinearRival
from medcycle.model.scoring.controls import Control, score_controls, score_shuffled
from medcycle.model.scoring.intervals import intervals
from medcycle.model.scoring.scorecard import scorecard
from medcycle.model.scoring.scorer import Scorer, Scores
from medcycle.model.scoring.statistics import Statistics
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
    _log_statistics(tracker, run, scores.statistics, store.test_prefix(test_set) + store.STATISTICS)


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


def log_controls(tracker: Tracker, run: str, scorers: Mapping[str, Scorer], inputs: Inputs) -> None:
    """The controls that depend on no trial, for the sweep's own run. The linear one has the images,
    reports and backbone of `inputs`."""
    corpus, (linear, details) = inputs.corpus, _linear_reports(inputs)
    training = [report.text for report in corpus.reports]
    for test in corpus.tests:
        scorer, patients = scorers[test.name], [case.patient for case in test.cases]
        figures = asdict(
            score_controls(scorer, training, corpus.val.references, test.references, patients)
        )
        reports = figures.pop("constant_reports")
        score = partial(scorer.statistics, references=test.references, groups=patients)
        paired = {"constant": score([reports["findings_f1"]] * len(patients), slow=())}
        if linear:
            paired["linear"] = found = score(linear[test.name])
            figures["linear"] = asdict(Control(found.metrics(), intervals(found))) | details
        for name in dict.fromkeys(["random", *paired]):
            tracker.log(run, figures[name]["metrics"], store.control_prefix(test.name, name))
        for name, statistics in paired.items():
            path = store.control_statistics_file(test.name, name)
            _log_statistics(tracker, run, statistics, path)
        tracker.client.log_dict(run, figures, store.controls_file(test.name))
        text, file = json.dumps(reports, indent=2), f"control/{test.name}.reports.json"
        tracker.log_report_text(run, text, file, corpus.synthetic)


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


def _log_statistics(tracker: Tracker, run: str, statistics: Statistics, path: str) -> None:
    place, _, name = path.rpartition("/")
    with TemporaryDirectory() as folder:
        statistics.save(Path(folder) / name)
        tracker.client.log_artifacts(run, folder, place)
