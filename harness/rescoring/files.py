"""Scores anyone's reports, tests them against a recorded run, and records the scores."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from medcycle.columns import ROUNDED_ID
from medcycle.errors import InputError, examples, unknown_name
from medcycle.harness.disk.out import out_folder
from medcycle.harness.disk.report_files import in_order_of, row_numbers
from medcycle.harness.disk.report_pairs import equal_count
from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.scoring.intervals import paired_test
from medcycle.model.scoring.scorecard import scorecard
from medcycle.model.scoring.scorer import R2GEN_LIMITS, Conventions, ReferenceCut, Scorer
from medcycle.registry import additions
from medcycle.results.recorded.lookup import find_trial
from medcycle.results.store import reports_file
from medcycle.tabular import csv_text

if TYPE_CHECKING:
    from medcycle.harness.tracking.client import Tracker


class Aligned(NamedTuple):
    ids: list[str] | None  # None if the reports have only their order
    reports: list[str]
    references: list[str]
    groups: list[str]  # patients, or else studies


def aligned_reports(both: pl.DataFrame) -> Aligned:
    """What `matched` gives, in order of id, so that the order of rows changes no interval."""
    has_ids = not both["id"].has_nulls()
    both = both.sort("id") if has_ids else both
    return Aligned(
        both["id"].to_list() if has_ids else None,
        both["prediction"].to_list(),
        both["report"].to_list(),
        _groups(both),
    )


def score_reports(
    aligned: Aligned,
    *,
    labeller: str,
    uncertain: str,
    protocol: str,
    training: list[str] | None,
    test_set: str | None,
    against: str | None,
    record: str | None,
    out: Path,
    tracking_uri: str | None,
) -> dict[str, Any]:
    ids, reports, expected, groups = aligned
    if protocol not in ("strict", "paper"):
        raise unknown_name("protocol", protocol, ("strict", "paper"))
    if test_set is not None and not re.fullmatch(r"[A-Za-z0-9_]{1,50}", test_set):
        raise InputError(f"--test-set takes letters, digits and _ but not '{test_set}'.")
    if record is not None and not (0 < len(record.strip()) <= 100 and (test_set or against)):
        raise InputError(
            "--record needs a name of up to 100 characters, and --test-set or --against."
        )
    if against and ids is None:
        raise InputError(
            "--against matches reports by id, and these have none. Give them the test set's ids: "
            "in a column id, with --in-order-of FILE, or in Python with ids=."
        )

    tracker = rival = None
    if against or record:
        # Only these two flags need MLflow, which is slow to import.
        from medcycle.harness.tracking.client import Tracker, open_store

        tracker = (
            open_store(out, tracking_uri)[1] if against else Tracker(out_folder(out), tracking_uri)
        )
        if against and ids:
            test_set, rival = _rival_reports(tracker, against, test_set, ids, expected)

    cut = _cut(training, test_set) if protocol == "paper" else None
    with Scorer(Conventions(labeller, uncertain, cut)) as scorer:
        scores = scorer.score(reports, expected, groups=groups, training_reports=training)
        for name in (name for name in additions("metric") if name not in scores.metrics):
            raise InputError(
                f"No --scores file with {name} is of these predictions and references."
            )
        scores.warnings.extend(_same_text_warning(reports, expected))
        card = scorecard(scores)
        if rival is not None:
            # Scored anew, so that both sides stand under this call's conventions.
            theirs = scorer.score(rival, expected, groups=groups)
            card["warnings"] += [
                f"{name} is not tested: no --scores file holds it for the reports of {against}."
                for name in additions("metric")
                if name not in theirs.metrics
            ]
            tests = paired_test(scores.statistics, theirs.statistics)
            card["against"] = {
                "run": against,
                "metrics": theirs.metrics,
                "tests": {name: asdict(test) for name, test in tests.items()},
            }
    if tracker and record and test_set:
        from medcycle.harness.tracking.scores import log_scores

        with tracker.recording(record.strip(), "external", parameters={}, tags={}) as run:
            names = ids or row_numbers(len(reports))
            table = pl.DataFrame({"id": names, "report": reports, "reference": expected})
            tracker.log_report_text(run, csv_text(table), reports_file(test_set))
            log_scores(tracker, run, test_set, scores)
        card["recorded"] = run
        if ids is None:
            card["warnings"].append(
                "These reports have no ids, so tables show them only if they are in the order of "
                "`medcycle data references`."
            )
    return card


def _same_text_warning(reports: list[str], expected: list[str]) -> list[str]:
    """A template may be right word for word, but not for most studies."""
    if 2 * (same := equal_count(reports, expected)) <= len(reports):
        return []
    return [
        f"{same:,} of {len(reports):,} predictions equal their references. Was the same file or "
        "column given for both?"
    ]


def _groups(truth: pl.DataFrame) -> list[str]:
    names = pl.col("group").str.extract("^(?:patient|study) (.*)")
    if rounded := truth.filter(names.str.contains(ROUNDED_ID))["group"].unique().sort().to_list():
        raise InputError(
            "A spreadsheet has rounded the ids of patients or studies, so one may stand for "
            f"several: {examples(rounded, 3)}. Export that column as text."
        )
    return [group or f"row {row}" for row, group in enumerate(truth["group"])]


def _cut(training: list[str] | None, test_set: str | None) -> ReferenceCut:
    if training is None or test_set not in R2GEN_LIMITS:
        raise InputError(
            "--protocol paper needs --training-reports FILE for its vocabulary, and "
            f"--test-set {' or '.join(R2GEN_LIMITS)} for its limits."
        )
    return ReferenceCut.from_training(training, **R2GEN_LIMITS[test_set])


def _rival_reports(
    tracker: "Tracker", name: str, test_set: str | None, ids: list[str], expected: list[str]
) -> tuple[str, list[str]]:
    sweep, run = find_trial(tracker.reader, name)
    if not sweep.definition.test_sets:
        raise InputError(f"{name} was scored on validation alone: see `medcycle evaluate`.")
    test_set = test_set or sweep.definition.test_sets[0]
    stored = sweep.reports(run, test_set)
    if stored is None:
        raise InputError(
            f"{name} was not scored on the {test_set} test set: see `medcycle evaluate`."
        )
    reports = in_order_of(ids, stored, name)
    theirs = in_order_of(ids, stored.select("id", report="reference"), name)
    differing = [
        i
        for i, text, other in zip(ids, expected, theirs, strict=True)
        if clean_report(text) != clean_report(other)
    ]
    if differing:
        raise InputError(
            f"{name} was scored on other references for {examples(differing)}. "
            "`medcycle data references` exports the ones that it used."
        )
    return test_set, reports
