import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from medcycle.model.compose import classifier
from medcycle.model.compose.features import sigmoid


def sample(count, seed):
    generator = np.random.default_rng(seed)
    points = generator.normal(size=(count, 20)).astype(np.float32) / 20**0.5
    probabilities = sigmoid(8 * points[:, 0] - 2)
    return points, probabilities, (generator.random(count) < probabilities).astype(np.float32)


def test_probabilities_are_calibrated_on_new_images_though_the_penalty_is_far_too_high():
    points, _, answers = sample(3000, 0)
    fit = classifier.regression(points, answers, np.arange(3000) % 5, 0.01)
    new, probabilities, _ = sample(500, 1)
    assert np.abs(sigmoid(new @ fit.weights[:-1] + fit.weights[-1]) - probabilities).mean() < 0.03


def test_unknown_answers_are_left_out():
    (points, _, answers), folds = sample(200, 0), np.arange(200) % 5
    some = classifier.regression(points[:100], answers[:100], folds[:100], 1)
    answers[100:] = np.nan
    fit = classifier.regression(points, answers, folds, 1)
    np.testing.assert_allclose(fit.weights, some.weights)
    assert np.isnan(fit.held_out[100:]).all()


def test_answers_that_the_images_do_not_tell_give_no_gain():
    points, answers = sample(100, 0)[0], sample(100, 1)[2]
    assert classifier.regression(points, answers, np.arange(100) % 5, 1000).gain < 1


@given(st.integers(0, 1000), st.floats(0, 1))
def test_the_rule_keeps_the_normal_recall_and_its_f1_is_scikit_learns(seed, recall):
    generator = np.random.default_rng(seed)
    probabilities = generator.random((40, 3)) ** 2 * 0.98
    answers = (generator.random((40, 3)) < probabilities).astype(np.float32)
    gate, threshold, f1 = classifier.best_rule(probabilities, answers, recall)
    found = (probabilities > threshold) & (probabilities.sum(axis=1, keepdims=True) > gate)
    assert (~found[~answers.any(axis=1)].any(axis=1)).mean() >= recall - 1e-9
    assert f1 == pytest.approx(f1_score(answers, found, average="micro"))


def test_a_large_set_is_read_once_and_a_chunk_at_a_time(monkeypatch):
    monkeypatch.setattr(classifier, "CHUNK", 30)
    vectors, asked = sample(200, 0)[0], []
    rows = np.arange(1, 200, 2)
    projection, points = classifier.projected(lambda r: asked.append(r) or vectors[r], rows, 0)
    assert max(map(len, asked)) <= 30 and sorted(np.concatenate(asked)) == list(rows)
    np.testing.assert_allclose(points, projection(vectors[rows]), atol=1e-5)


def test_the_images_of_a_patient_share_a_fold():
    folds = classifier.patient_folds([f"s{n % 20}" for n in range(40)], 3)
    assert list(folds[:20]) == list(folds[20:]) and list(np.bincount(folds)) == [8] * 5
