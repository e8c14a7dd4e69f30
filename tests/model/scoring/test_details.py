"""Sides, grades and AUROC."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from medcycle.model.data.phantom import LEVELS, describe, phantom_findings
from medcycle.model.labels.details import LEFT, RIGHT, stated_details
from medcycle.model.scoring.auroc import finding_aurocs
from medcycle.model.scoring.halves import Halves
from medcycle.model.scoring.intervals import Resampled, intervals
from medcycle.model.scoring.scorer import Scorer

BOTH = LEFT | RIGHT
EFFUSION = "Pleural Effusion"


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("Small left and moderate right pleural effusions.", {EFFUSION: (BOTH, 2)}),
        ("Left effusion. Large right effusion.", {EFFUSION: (BOTH, 3)}),
        (
            "Effusion on the left and mild right basilar atelectasis.",
            {EFFUSION: (LEFT, 0), "Atelectasis": (RIGHT, 1)},
        ),
        ("Mild cardiomegaly, large left effusion.", {"Cardiomegaly": (0, 1), EFFUSION: (LEFT, 3)}),
        (
            "The heart is markedly enlarged with a right effusion.",
            {"Cardiomegaly": (0, 3), EFFUSION: (RIGHT, 0)},
        ),
        ("Large heart.", {"Cardiomegaly": (0, 0)}),
        ("Small right effusion, no large left pneumothorax.", {EFFUSION: (RIGHT, 1)}),
        ("No left effusion. Right effusion.", {EFFUSION: (RIGHT, 0)}),
        ("Atelectasis in the left and right lung.", {"Atelectasis": (BOTH, 0)}),
        (
            "Bibasilar atelectasis. The left costophrenic angle is sharp.",
            {"Atelectasis": (BOTH, 0)},
        ),
        ("", {}),
    ],
)
def test_each_finding_gets_its_own_side_and_grade(report, expected):
    assert stated_details(report) == expected


def test_the_phantom_sets_truth_is_read_from_its_reports():
    names = {"nodule": "Lung Lesion", "pulmonary edema": "Edema"}
    names["catheters, indwelling"] = "Support Devices"
    for study in map(str, range(400)):
        findings = phantom_findings(study)
        read = stated_details(describe(findings, study))
        for name, qualifiers in ((one.name, one.qualifiers) for one in findings):
            side = {"left": LEFT, "right": RIGHT}.get(qualifiers[0], 0)
            side = read["Edema"].side if name == "pulmonary edema" else side  # "both lungs"
            grade = LEVELS.get(qualifiers[-1], -1) + 1
            assert read[names.get(name, name.title())] == (side, grade), (study, name)


def test_swapped_sides_cost_side_accuracy_and_nothing_else():
    references = ["Small right effusion.", "Large right effusion.", "Right effusion.", "Normal."]
    swapped = ["Small left effusion.", "Small left effusion.", "Effusion.", "Normal."]
    scorer = Scorer(meteor=False)
    wrong, right = (
        scorer.statistics(x, references, slow=["side_accuracy"]) for x in (swapped, references)
    )
    names = (
        "findings_f1",
        "side_accuracy",
        "side_support",
        "severity_accuracy",
        "severity_support",
    )
    assert [wrong.metrics()[name] for name in names] == [1, 0, 2, 0.5, 2]
    assert Resampled([right]).against(Resampled([wrong]))["side_accuracy"].interval == (1, 1)
    blind = scorer.score(["Normal."] * 4, references).metrics
    assert (blind["side_support"], "side_accuracy" in blind) == (0, False)


@given(
    st.lists(
        st.tuples(st.integers(0, 4), st.booleans(), st.integers(1, 3)), min_size=1, max_size=20
    )
)
def test_auroc_is_scikit_learns_with_ties_and_weights(rows):
    scores, stated, weights = map(np.array, zip(*rows, strict=True))
    found = finding_aurocs(scores[:, None] / 4, stated[:, None], weights[None].astype(float))[0, 0]
    if len(set(stated)) == 1:
        assert np.isnan(found)
    else:
        assert found == pytest.approx(roc_auc_score(stated, scores, sample_weight=weights))


def test_auroc_skips_what_a_classifier_lacks_and_has_an_interval():
    references = ["Cardiomegaly.", "Edema.", "Normal.", "Normal."] * 10
    rows = [[None, p, *[None] * 11] for p in (0.9, 0.1, 0.1, 0.95)] * 10
    found = Scorer(meteor=False).statistics(
        references, references, slow=(), halves=Halves(probabilities=rows)
    )
    metrics = {name: x for name, x in found.metrics().items() if "auroc" in name}
    assert metrics == pytest.approx({"auroc": 2 / 3, "cardiomegaly_auroc": 2 / 3})
    low, high = intervals(found)["auroc"]
    assert 0.4 < low < 2 / 3 < high < 0.9


def test_a_resample_without_a_rare_finding_still_averages_it():
    references = ["Cardiomegaly.", "Edema.", "Normal."]
    rows = [[None, p, None, None, 0.5, *[None] * 8] for p in (0.9, 0.1, 0.1)]
    found = Scorer(meteor=False).statistics(
        references, references, slow=(), halves=Halves(probabilities=rows)
    )
    weights = np.array([[1.0, 1, 1], [2, 0, 1]])
    assert found.weighted_metrics(weights)["auroc"].tolist() == [0.75, 0.75]
