"""Reports that are recombined from the sentences of others."""

from collections import Counter

import numpy as np
import pytest

from medcycle.model.data.text.recombination import Recombiner
from medcycle.model.data.text.vocabulary import sentences_of
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import POSITIVE
from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.scoring.defects import has_contradiction

REPORTS = [
    "The heart size is normal. The lungs are clear. No pneumothorax. The bones are intact.",
    "No pleural effusion. There is mild cardiomegaly. The trachea is midline.",
    "The heart size is normal. There is a small left pleural effusion. No pneumothorax.",
    "No pleural effusion. We see a patchy opacity in the right lung. Soft tissues are fine.",
    "The lungs are clear. There is a small right pneumothorax.",
]


def findings(texts):
    return load_labeller().label(texts)[:, 1:] == POSITIVE


@pytest.fixture(scope="module")
def drawn():
    return Recombiner(REPORTS, 24).draw(400)


def test_they_are_the_same_every_time(drawn):
    assert Recombiner(REPORTS, 24).draw(400) == drawn


def test_they_are_new_whole_and_consistent_and_made_of_real_sentences(drawn):
    real = {sentence for report in REPORTS for sentence in sentences_of(clean_report(report))}
    assert len(set(drawn["reports"])) > 10 * len(REPORTS)
    for report in drawn["reports"]:
        sentences = sentences_of(report)
        assert clean_report(report) == report and len(report.split()) < 24
        assert real.issuperset(sentences) and max(Counter(sentences).values()) == 1
        assert not has_contradiction(report)


def test_findings_come_first_and_some_reports_stay_normal(drawn):
    for report in set(drawn["reports"]):
        stating = findings(sentences_of(report)).any(axis=1).tolist()
        assert stating == sorted(stating, reverse=True)
    assert 0.02 < np.mean(~findings(drawn["reports"]).any(axis=1)) < 0.2


def test_a_copy_differs_from_its_report_but_keeps_its_findings_and_sides(drawn):
    pairs = list(zip(drawn["reports"], drawn["copies"], strict=True))
    assert np.mean([report != copy for report, copy in pairs]) > 0.5
    assert (findings(drawn["reports"]) == findings(drawn["copies"])).all()
    for side in ("left", "right"):
        assert all(report.count(side) == copy.count(side) for report, copy in pairs)


def test_a_hedge_or_a_finding_beyond_the_13_is_never_noise():
    others = ["There is a hiatal hernia. No effusion.", "Possible pneumonia. No effusion."]
    drawn = Recombiner([*REPORTS, *others], 60).draw(400)
    for word in ("hernia", "pneumonia"):
        has = [[word in text for text in drawn[kind]] for kind in ("reports", "copies")]
        assert has[0] == has[1] and any(has[0])


def test_one_finding_among_many_normal_reports_stays_rare():
    drawn = Recombiner([REPORTS[0]] * 99 + [REPORTS[1]], 24).draw(2_000)
    assert 0.01 < np.mean(["cardiomegaly" in text for text in drawn["reports"]]) < 0.05


def test_reports_in_which_the_labeller_finds_nothing_stay_as_they_are():
    reports = ["Das Herz ist verbreitert. Kein Erguss.", "Rundherd im Oberlappen."]
    cleaned = [*map(clean_report, reports)]
    assert Recombiner(reports, 24).draw(4) == {"reports": cleaned * 2, "copies": cleaned * 2}


def test_reports_that_are_all_findings_or_too_long_still_give_text():
    drawn = Recombiner(["There is mild cardiomegaly."], 3).draw(20)
    assert all("cardiomegaly" in text for text in drawn["reports"] + drawn["copies"])
