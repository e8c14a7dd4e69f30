from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.scoring.defects import (
    RULES,
    defects,
    has_contradiction,
    has_placeholder,
    has_prior,
    is_broken,
)
from medcycle.model.scoring.intervals import intervals, paired_test
from medcycle.model.scoring.ranking import Ranking
from medcycle.model.scoring.scorer import lower_is_better, metric_names
from medcycle.model.scoring.statistics import Statistics
from tests.operations import lines_run

CONTRADICTORY = [
    "There is a small left pleural effusion. No pleural effusion or pneumothorax.",
    "The lungs are clear. Patchy opacity in the right lower lobe.",
    "Clear lungs. Mild left basilar atelectasis.",
    "The left lung is clear. Left lower lobe consolidation.",
    "Heart size is normal. Moderate cardiomegaly.",
    "The heart is enlarged. The cardiomediastinal silhouette is normal.",
    "Right upper lobe consolidation. No focal consolidation.",
    "Bilateral effusions. No left pleural effusion.",
    "Large right pneumothorax. No large pneumothorax.",
    "Right upper lobe airspace opacity. No focal air space disease.",
    "A nodule in the lingula. No nodules or masses.",
]
CONSISTENT = [
    "No focal consolidation. Streaky opacity at the left base.",
    "No focal opacity. Streaky bibasilar opacities.",
    "Small left pleural effusion. No right pleural effusion.",
    "Left pneumothorax. No effusion or pneumothorax on the right.",
    "Right pneumothorax, no left pneumothorax.",
    "Small effusion. No large effusion.",
    "The right lung is clear. Left lower lobe consolidation.",
    "Left basilar atelectasis. The lungs are otherwise clear.",
    "The lungs are clear of consolidation. Mild atelectasis.",
    "The lungs are clear. Calcified granuloma.",
    "A 5 mm nodule. No other nodules. No mass.",
    "Calcified nodule. No suspicious nodules.",
    "Old rib fracture. No acute fracture.",
    "Possible effusion. No effusion.",
    "Mild cardiomegaly. The mediastinum is normal.",
    "Mild vascular congestion. No edema.",
]
COMPARING = [
    "Stable cardiomegaly.",
    "The nodule is unchanged.",
    "Again seen is a granuloma.",
    "Compared with the prior study, the effusion is smaller.",
    "The effusion has increased.",
    "Interval removal of the drain.",
    "There is a new opacity.",
    "No significant change.",
    "The heart remains large.",
    "Larger than on the previous radiograph.",
]
NOT_COMPARING = [
    "Prior cholecystectomy.",
    "Sequelae of previous granulomatous disease.",
    "Degenerative changes of the spine.",
    "Increased interstitial markings.",
    "The right base is denser compared to the left.",
    "No prior study is available for comparison.",
    "Recommend a radiograph in six weeks to document resolution.",
]
BROKEN = [
    "",
    "The heart is normal in size in size.",
    "No pleural effusion or pleural effusion.",
    "No focal opacity. There is no focal opacity or effusion.",
    "There is a " + "<unk> " * 8 + "nodule.",
    "The the lungs are clear.",
    "No pneumothorax. The heart is normal. No pneumothorax.",
    "The heart is normal. There is no focal.",
    "The heart is normal. No effusion or",
    "the heart is normal . the osseous structures",
    "the heart is normal . there is mild blunting of the left",
]
WHOLE = [
    "The heart is normal. The lungs are clear",
    "Clear lungs. No pneumothorax",
    "The heart is within normal limits. The hila are within normal limits.",
    "XXXX XXXX are intact.",
    "A nodule of 1.1 cm. No effusion.",
]
CASES = [
    *((has_contradiction, text, text in CONTRADICTORY) for text in CONTRADICTORY + CONSISTENT),
    *((has_prior, text, text in COMPARING) for text in COMPARING + NOT_COMPARING),
    *((is_broken, text, text in BROKEN) for text in BROKEN + WHOLE),
    *((has_placeholder, text, True) for text in ("The <unk> is normal.", "No x-XXXX sign.")),
    (has_placeholder, "An X-ray of unknown date shows the trunk.", False),
]


@pytest.mark.parametrize(("rule", "text", "expected"), CASES)
def test_raw_and_cleaned_text_get_the_right_verdict(rule, text, expected):
    assert (rule(text), rule(clean_report(text))) == (expected, expected)


@pytest.mark.parametrize("text", ["Dr. ___ was told.", "Seen on [**2101-1-1**]."])
def test_marks_that_cleaning_would_remove_are_placeholders(text):
    assert has_placeholder(text)


@pytest.mark.parametrize(
    "text", ["FINDINGS: No pneumothorax.\nIMPRESSION: No pneumothorax.", "Edema: no. Effusion: no"]
)
def test_a_report_s_layout_does_not_break_it(text):
    assert not is_broken(text)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    st.lists(st.sampled_from(CONTRADICTORY + CONSISTENT + COMPARING), min_size=1),
    st.text("aX_ .:\n?é1"),
)
def test_more_text_never_mends_a_contradiction_or_a_comparison(parts, noise):
    for rule in (has_contradiction, has_prior):
        assert rule(" ".join(parts)) >= any(map(rule, parts))
        assert rule(" ".join(parts)) == rule(" ".join(reversed(parts)))
    assert all(isinstance(rule(noise), bool) for rule in RULES.values())


@pytest.mark.parametrize("unit", ["no left effusion lungs clear ", "compared to the ", "x_ ", "a"])
def test_work_grows_in_proportion_to_length(unit):
    def work(repeats):
        return lines_run(lambda: [rule(unit * repeats) for rule in RULES.values()])

    defects(unit)  # loads the word lists
    # Eight times the text: quadratic work would be 64 times as much.
    assert work(400) < 12 * work(50)


NORMAL, ABNORMAL = "The lungs are clear.", "There is mild cardiomegaly."
WRITTEN = [CONTRADICTORY[0], *COMPARING[:2], *["The <unk> is normal."] * 3, *BROKEN[-4:]]
SHARES = dict(zip(RULES, (0.1, 0.2, 0.3, 0.4), strict=True))


def test_the_shares_are_metrics_with_intervals_and_tests(scorer):
    references = [NORMAL] * 8 + [ABNORMAL] * 2
    # The first three state a finding.
    expected = SHARES | {"normal_recall": 5 / 8}
    scores = scorer.score(WRITTEN, references)
    bounds = intervals(scores.statistics)
    tests = paired_test(scores.statistics, scorer.statistics(references, references))
    for name, value in expected.items():
        assert scores.metrics[name] == scorer.quick(WRITTEN, references)[name] == value
        assert bounds[name][0] < value < bounds[name][1]
        assert tests[name].difference == pytest.approx(value - (name == "normal_recall"))
        assert metric_names().count(name) == 1
    signs = [Ranking([name], lower_is_better()).sign(name) for name in expected]
    assert signs == [-1, -1, -1, -1, 1]


def test_normal_recall_is_absent_without_a_normal_reference(scorer):
    assert "normal_recall" not in scorer.quick([NORMAL] * 2, [ABNORMAL] * 2)


def test_stored_statistics_open_and_pair_with_or_without_defects(scorer, tmp_path):
    made = scorer.statistics(WRITTEN, [NORMAL] * 10)
    made.save(tmp_path / "new")
    replace(made, defects=None).save(tmp_path / "old")
    new, old = Statistics.load(tmp_path / "new"), Statistics.load(tmp_path / "old")
    assert new.metrics() == old.metrics() | SHARES
    assert paired_test(new, old).keys() == intervals(new).keys() - SHARES.keys()
