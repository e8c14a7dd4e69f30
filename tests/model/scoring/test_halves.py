"""The probe of `image_f1`, and both halves' scores."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score

from medcycle.model.scoring.halves import PENALTY, Halves, Probe
from medcycle.model.scoring.intervals import intervals
from medcycle.model.scoring.scorer import Scorer
from medcycle.model.scoring.statistics import Statistics


def separable(seed, rows=300):
    generator = np.random.default_rng(seed)
    labels = (generator.random((rows, 14)) < 0.2).astype(float)
    return np.hstack([labels, np.ones((rows, 2))]) + generator.normal(0, 0.05, (rows, 16)), labels


def test_the_probe_is_a_ridge_regression_and_finds_what_the_vectors_hold():
    vectors, labels = separable(0)
    probe = Probe.fit(vectors, labels)
    ridge = Ridge(alpha=PENALTY * len(vectors) * vectors.var(axis=0).sum()).fit(vectors, labels)
    assert np.allclose(probe.weights[:, 1:], ridge.coef_.T[:, 1:])
    fresh, expected = separable(1)
    assert f1_score(expected[:, 1:], probe(fresh)[:, 1:], average="micro") > 0.99


def test_an_unknown_label_is_not_taken_for_an_absent_one():
    vectors, labels = separable(0)
    labels[:, 3] = np.nan
    labels[60:, 4] = np.nan
    fresh, expected = separable(1)
    found = Probe.fit(vectors, labels)(fresh)
    assert not found[:, [0, 3]].any()
    assert f1_score(expected[:, 4], found[:, 4]) > 0.95


def test_vectors_that_are_all_alike_give_every_image_the_same_findings():
    _, labels = separable(0)
    assert len(np.unique(Probe.fit(np.ones((300, 4)), labels)(np.ones((5, 4))), axis=0)) == 1


def test_a_half_scores_what_reports_with_its_findings_would(tmp_path):
    references = ["Mild cardiomegaly.", "Small left effusion.", "No effusion.", "nan"] * 5
    probed = ["Mild cardiomegaly.", "Mild cardiomegaly.", "No effusion.", "Edema."] * 5
    scorer = Scorer(meteor=False)
    halves = Halves(scorer.observations(probed).tolist(), scorer.observations(references).tolist())
    scorer.statistics(["No effusion."] * 20, references, slow=(), halves=halves).save(
        tmp_path / "s"
    )
    statistics = Statistics.load(tmp_path / "s")
    metrics = statistics.metrics()
    assert (metrics["findings_f1"], metrics["image_f1"], metrics["text_f1"]) == (0, 0.5, 1)
    alike = scorer.statistics(probed, references, slow=())
    assert intervals(statistics)["image_f1"] == pytest.approx(intervals(alike)["findings_f1"])
    assert not {"image_f1", "text_f1"} & alike.metrics().keys()
