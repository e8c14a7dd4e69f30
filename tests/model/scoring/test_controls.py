import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medcycle.errors import InputError
from medcycle.model.scoring import controls
from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.scoring.scorecard import scorecard
from medcycle.model.scoring.scorer import Scorer

TEXTS = st.lists(st.sampled_from(["a", "b", "c", "d."]), max_size=12).map(" ".join)


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(candidate=TEXTS, references=st.lists(TEXTS, min_size=1, max_size=5).filter(any))
def test_the_search_scores_as_the_scorer_does(
    scorer: Scorer, candidate: str, references: list[str]
) -> None:
    found = controls.constant_language_scores(
        [clean_report(candidate)], scorer.scored_references(references)
    )
    expected = scorer.score([candidate] * len(references), references).metrics
    del found["meteor_estimate"]
    for name, [value] in found.items():
        assert value == pytest.approx(expected[name], abs=1e-9), name


def test_the_best_constant_is_the_best_of_a_full_search(
    scorer: Scorer, training: list[str], references: list[str]
) -> None:
    scores = {text: scorer.score([text] * 40, references).metrics for text in training}
    best = controls.best_constant_reports(scorer, training, references)
    assert best.keys() == set(controls.CONSTANT_METRICS) - {"meteor"}
    for name, report in best.items():
        assert scores[report][name] == pytest.approx(max(s[name] for s in scores.values())), name
    assert best == controls.best_constant_reports(scorer, training[::-1], references)


def test_constants_are_chosen_on_validation_and_scored_on_test(scorer: Scorer) -> None:
    training = ["The lungs are clear.", "Cardiomegaly.", "Edema."]
    validation = ["The lungs are clear."] * 5 + ["Cardiomegaly."]
    rows = controls.score_controls(scorer, training, validation, ["Edema."] * 3 + ["Cardiomegaly."])
    assert rows.constant_reports["bleu_4"] == "The lungs are clear."
    assert rows.constant_reports["findings_f1"] == "Cardiomegaly."
    assert rows.constant.metrics["findings_f1"] == 1 / 4
    assert rows.constant.metrics["bleu_1"] == pytest.approx(1 / 5)
    assert rows.constant.metrics["findings_lift"] == 0
    assert "meteor" not in rows.constant.metrics
    assert rows.constant.intervals.keys() == rows.constant_reports.keys()
    assert {"bleu_4", "cider", "ce_f1"} <= rows.random.metrics.keys() & rows.random.intervals.keys()


def test_the_shortlist_keeps_templates_and_long_abnormal_reports(
    scorer: Scorer, monkeypatch: pytest.MonkeyPatch
) -> None:
    for name in ("COMMONEST", "LONGEST", "SAMPLED"):
        monkeypatch.setattr(controls, name, 2)
    template, abnormal = "The lungs are clear.", "There is cardiomegaly. There is pulmonary edema."
    training = [f"Film number {number}x." for number in range(500)] + [template] * 2 + [abnormal]
    best = controls.best_constant_reports(scorer, training, [template] * 9 + ["Edema."])
    assert (best["bleu_4"], best["findings_f1"]) == (template, abnormal)


def test_random_reports_are_seeded(training: list[str]) -> None:
    drawn = controls.random_reports([*training, ""], 100)
    assert len(drawn) == 100 and set(drawn) <= set(training) and len(set(drawn)) > 1
    assert drawn == controls.random_reports(training, 100)
    with pytest.raises(InputError, match="none has any text"):
        controls.random_reports([" "], 3)


def test_the_shuffle_is_seeded_and_keeps_every_report(
    scorer: Scorer, references: list[str]
) -> None:
    own = scorer.score(references, references).metrics
    shuffled = controls.score_shuffled(scorer, references, references).metrics
    assert shuffled == controls.score_shuffled(scorer, references, references).metrics
    assert shuffled["findings_f1"] < 0.6
    for name in ("distinct_share", *(name for name in own if name.endswith("_predicted"))):
        assert shuffled[name] == own[name]


def test_only_a_model_that_uses_the_image_beats_the_shuffle(
    scorer: Scorer, predictions: list[str], references: list[str]
) -> None:
    def is_warned(reports: list[str]) -> bool:
        warnings = scorecard(scorer.score(reports, references))["warnings"]
        return any("does not beat its shuffled-image control" in text for text in warnings)

    assert not is_warned(references)
    assert is_warned(predictions) and is_warned(["Cardiomegaly."] * 40)
