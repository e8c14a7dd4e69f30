from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import f1_score, precision_recall_fscore_support

from medcycle.model.scoring.clinical import OBSERVATION_KEYS, Flags, clinical_metrics

SETS = {14: list(range(14)), 13: list(range(1, 14)), 5: [2, 5, 6, 8, 10]}
MEASURES = ("precision", "recall", "f1")


def metrics_of(predicted: Flags, expected: Flags) -> dict[str, float]:
    values = clinical_metrics(predicted, expected, np.ones((1, len(expected))))
    return {name: value[0] for name, value in values.items()}


@pytest.mark.parametrize("seed", range(3))
def test_every_average_equals_scikit_learns(seed: int) -> None:
    predicted, expected = np.random.default_rng(seed).random((2, 20, 14)) < 0.25
    expected[:, 5] = predicted[:, 6] = predicted[0] = expected[0] = False
    metrics = metrics_of(predicted, expected)
    for size, columns in SETS.items():
        occurring = [column for column in columns if expected[:, column].any()]
        for ours, theirs in (("macro", "macro"), ("micro", "micro"), ("example", "samples")):
            kept = occurring if ours == "macro" else columns
            wanted = precision_recall_fscore_support(
                expected[:, kept], predicted[:, kept], average=theirs, zero_division=0
            )
            assert [metrics[f"{ours}_{m}_{size}"] for m in MEASURES] == pytest.approx(wanted[:3])
    *wanted, support = precision_recall_fscore_support(expected, predicted, zero_division=0)
    for measure, values in zip(MEASURES, wanted, strict=True):
        found = [metrics[f"{key}_{measure}"] for key in OBSERVATION_KEYS]
        np.testing.assert_allclose(found, np.where(support, values, np.nan))
        assert metrics[f"ce_{measure}"] == metrics[f"macro_{measure}_14"]
    assert metrics["findings_f1"] == metrics["micro_f1_13"]


def test_lift_is_the_margin_over_every_permutation() -> None:
    predicted, expected = np.random.default_rng(0).random((2, 4, 14)) < 0.4
    scores = [
        f1_score(expected[:, 1:], predicted[list(order), 1:], average="micro")
        for order in permutations(range(4))
    ]
    lift = metrics_of(predicted, expected)["findings_lift"]
    assert lift == pytest.approx(scores[0] - np.mean(scores), abs=1e-12)
    assert lift != 0


@pytest.mark.parametrize("reports", [1, 7, 590])
def test_a_constant_report_has_a_lift_of_exactly_zero(reports: int) -> None:
    expected = np.random.default_rng(0).random((reports, 14)) < 0.3
    metrics = metrics_of(np.tile(expected[0], (reports, 1)), expected)
    assert metrics["findings_f1"] > 0
    assert metrics["findings_lift"] == 0
