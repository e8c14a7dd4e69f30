from medcycle.results import store
from medcycle.results.recorded.sweeps import choose_sweeps
from medcycle.results.report.cases import choose_cases, marked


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
