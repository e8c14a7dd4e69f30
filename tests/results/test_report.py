import pytest

from medcycle.results import store
from medcycle.results.recorded.sweeps import choose_sweeps
from medcycle.results.report import build_page, choose_cases, marked
from medcycle.results.tables.measurements import Measurements
from tests.invented_runs import InventedStore


@pytest.mark.parametrize("allowed", [True, False])
@pytest.mark.parametrize("test_set", ["phantom", "iu_xray"])
def test_the_test_set_decides_what_is_patient_data(test_set, allowed, monkeypatch):
    monkeypatch.setattr("medcycle.results.report.sweep_plots", lambda _: [])
    runs = InventedStore({test_set: 12})
    runs.trial(runs.sweep("s", {"a": {}}, tags={store.SYNTHETIC: "true"}), "a", 0.5)
    page, sensitive = build_page([Measurements(*choose_sweeps(runs))], None, patient_data=allowed)
    assert sensitive == ("holds patient data" in page) == (allowed and test_set == "iu_xray")
    assert ("Best: case" in page) == (allowed or test_set == "phantom")


def test_the_cases_are_the_winners(runs):
    sweep = runs.sweep("s", {"a": {}, "b": {}})
    runs.trial(sweep, "a", 0.2)
    runs.trial(sweep, "b", 0.8)
    sweeps = [Measurements(one) for one in choose_sweeps(runs)]
    page, _ = build_page(sweeps, lambda _: None, patient_data=True)
    assert "Cases of b-seed0" in page and "Cases of a-" not in page


def test_findings_are_marked_where_they_are_stated():
    reference = "Mild cardiomegaly. A 1.5 cm nodule is seen. No pneumothorax. No edema."
    report = "the heart is enlarged . no pneumothorax . there is a pleural effusion ."
    sides = marked(reference, report, "negative")
    assert ["".join(sentence.text for sentence in side) for side in sides] == [reference, report]
    assert [[[(m.kind, m.finding) for m in s.marks] for s in side] for side in sides] == [
        [
            [("present", "Cardiomegaly")],
            [("missed", "Lung Lesion")],
            [("absent", "Pneumothorax")],
            [],
        ],
        [
            [("present", "Cardiomegaly")],
            [("absent", "Pneumothorax")],
            [("invented", "Pleural Effusion")],
        ],
    ]
    assert marked("", "", "positive") == ([], [])


def test_cases_run_from_the_best_to_the_worst_and_need_report_text(runs, tmp_path):
    run = runs.trial(runs.sweep("s", {"a": {}}), "a", 0.5)
    (sweep,) = choose_sweeps(runs)
    cases = choose_cases(sweep, run, "iu_xray")
    assert [case.kind for case in cases] == ["best"] * 2 + ["typical"] * 2 + ["worst"] * 2
    weights = {"present": 0.5, "absent": 0, "missed": -1, "invented": -1}
    scores = [
        sum(weights[mark.kind] for s in (*case.reference, *case.report) for mark in s.marks)
        for case in cases
    ]
    assert scores == sorted(scores, reverse=True) and scores[0] > 0 > scores[-1]
    text = runs.files.pop((run.id, name := store.reports_file("iu_xray")))
    run.tags[store.WITHHELD] = str(tmp_path)
    assert choose_cases(sweep, run, "iu_xray") == []
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_bytes(text)
    assert choose_cases(sweep, run, "iu_xray") == cases
