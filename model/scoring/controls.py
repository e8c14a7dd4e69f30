"""Controls: the scores of constant, random and shuffled reports, none of which uses the image."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medcycle.errors import InputError
from medcycle.model.labels.language import is_missing
from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.scoring.constant_reports import (
    constant_clinical_scores,
    constant_language_scores,
)
from medcycle.model.scoring.intervals import intervals
from medcycle.model.scoring.scorer import Scorer, Scores
from medcycle.model.scoring.statistics import Statistics

# The metrics for which a best constant report is chosen.
CONSTANT_METRICS = (
    "bleu_1",
    "bleu_2",
    "bleu_3",
    "bleu_4",
    "meteor",
    "rouge_l",
    "cider",
    "ce_precision",
    "ce_recall",
    "ce_f1",
    "findings_f1",
)
# How many of the commonest, the longest and other training reports are tried as the constant.
COMMONEST, LONGEST, SAMPLED = 900, 200, 900
# METEOR is slow, so an estimate picks a few reports, and METEOR ranks those on a sample.
METEOR_FINALISTS, METEOR_REFERENCES = 4, 300


@dataclass(frozen=True)
class Control:
    """The scores and intervals of one control, which a table shows as a row under the models."""

    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Controls:
    """The two controls that depend on no model, on one test set."""

    constant: Control  # each metric from the constant report that is best for it
    random: Control  # a random training report for each image
    constant_reports: dict[str, str]  # by metric
    signature: str


def score_controls(
    scorer: Scorer,
    training_reports: Sequence[str],
    val_references: Sequence[str],
    test_references: Sequence[str],
    groups: Sequence[str] | None = None,
    *,
    seed: int = 0,
) -> Controls:
    """Scores the best constant reports, and random training reports, on the test references.

    The constant reports are chosen on the validation references.
    """
    reports = best_constant_reports(scorer, training_reports, val_references)
    # Any constant report has these, so they need no search.
    constant = Control(
        {"findings_lift": 0.0, "distinct_share": 1 / max(len(test_references), 1)}, {}
    )
    for report in dict.fromkeys(reports.values()):
        won = [metric for metric, best in reports.items() if best == report]
        statistics = scorer.statistics(
            [report] * len(test_references), test_references, groups=groups, slow=won
        )
        metrics = statistics.metrics()
        bounds = intervals(statistics, seed=seed)
        constant.metrics.update({name: metrics[name] for name in won if name in metrics})
        constant.intervals.update({name: bounds[name] for name in won if name in bounds})
    drawn = random_reports(training_reports, len(test_references), seed)
    statistics = scorer.statistics(drawn, test_references, groups=groups)
    random = Control(statistics.metrics(), intervals(statistics, seed=seed))
    return Controls(constant, random, reports, scorer.signature)


def best_constant_reports(
    scorer: Scorer, training_reports: Sequence[str], val_references: Sequence[str]
) -> dict[str, str]:
    """Returns for each metric the training report that scores best if written for every image.

    They are scored on validation, and ties go to the commoner report. Without Java there is none
    for METEOR.
    """
    candidates = _shortlist(training_reports)
    scores = constant_language_scores(
        [clean_report(text) for text in candidates], scorer.scored_references(val_references)
    )
    expected = scorer.observations(val_references)[scorer.readable(val_references)]
    scores |= constant_clinical_scores(scorer.observations(candidates), expected)
    best = {name: candidates[scores[name].argmax()] for name in CONSTANT_METRICS if name in scores}
    ranks = np.argsort(-scores["meteor_estimate"], kind="stable")[:METEOR_FINALISTS]
    sample = _in_hash_order(_with_text(val_references))[:METEOR_REFERENCES]
    meteors = {}
    for report in (candidates[rank] for rank in ranks):
        metrics = scorer.statistics([report] * len(sample), sample, slow=["meteor"]).metrics()
        if "meteor" not in metrics:
            return best
        meteors[report] = metrics["meteor"]
    return best | {"meteor": max(meteors, key=meteors.__getitem__)}


def random_reports(training_reports: Sequence[str], count: int, seed: int = 0) -> list[str]:
    """Draws `count` training reports at random, with replacement."""
    reports = _with_text(training_reports)
    return [reports[row] for row in np.random.default_rng(seed).integers(len(reports), size=count)]


def shuffled_reports(predictions: Sequence[str], seed: int = 0) -> list[str]:
    """Returns the predictions in a random order, as if the model had been given shuffled images.

    A report depends on its image alone, so nothing has to be generated again.
    """
    return [predictions[row] for row in np.random.default_rng(seed).permutation(len(predictions))]


def score_shuffled(
    scorer: Scorer,
    predictions: Sequence[str],
    references: Sequence[str],
    groups: Sequence[str] | None = None,
    *,
    seed: int = 0,
) -> Scores:
    """Scores the predictions after one seeded shuffle. This is the shuffled-image control."""
    return scorer.score(shuffled_reports(predictions, seed), references, groups=groups)


def shuffled_image_warning(statistics: Statistics, *, seed: int = 0) -> str | None:
    """Returns a warning if the model does not beat shuffled images at 95%, and otherwise None.

    It tests `findings_lift`, the margin over all shuffles, so no single shuffle's luck decides.
    """
    bounds = intervals(statistics, seed=seed).get("findings_lift")
    if bounds is not None and bounds[0] > 0:
        return None
    return (
        "The model does not beat its shuffled-image control (findings_lift is not above 0 at "
        "95%), so these scores do not show that it uses the image."
    )


def _shortlist(training_reports: Sequence[str]) -> list[str]:
    """Returns the training reports to try as the constant report, commonest first.

    It takes the commonest, which suit the language metrics, the longest, which suit recall, and a
    sample of the rest.
    """
    counts = Counter(_with_text(training_reports))
    shuffled = _in_hash_order(list(counts))
    commonest = sorted(shuffled, key=counts.__getitem__, reverse=True)
    longest = sorted(shuffled, key=len, reverse=True)
    ranked = dict.fromkeys([*commonest[:COMMONEST], *longest[:LONGEST], *shuffled])
    return sorted(list(ranked)[: COMMONEST + LONGEST + SAMPLED], key=lambda text: -counts[text])


def _in_hash_order(texts: list[str]) -> list[str]:
    """Shuffles the texts in a way that does not depend on the order in which they came."""
    return sorted(texts, key=lambda text: (zlib.crc32(text.encode(errors="replace")), text))


def _with_text(reports: Sequence[str]) -> list[str]:
    """Returns the reports that are not missing. Raises InputError if there are none."""
    if kept := [report for report in reports if not is_missing(report)]:
        return kept
    raise InputError("The controls need reports to draw on, and none has any text.")
