"""Tables that look right, and that a careless reader turns into wrong data without a word."""

import json
import shutil
from pathlib import Path

import pytest

from medcycle.errors import InputError
from medcycle.model.data.readers import cells, index
from medcycle.model.data.survey import survey
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import FINDINGS, OBSERVATIONS, POSITIVE
from medcycle.model.scoring.cleaning import clean_report

LISTED = "No edema\nRight pneumothorax\n- Atelectasis"
PLUS = ["path_to_image", "frontal_lateral", "section_findings", "split"]


def annotation(path, **splits):
    entries = {
        split: [{"id": f"{split}{i}", "report": "Clear."} | e for i, e in enumerate(splits[split])]
        for split in ("train", "val", "test")
    }
    path.write_text(json.dumps(entries))
    return path


@pytest.mark.parametrize("form", ["own", "plus", "r2gen", "iu"])
def test_a_listed_report_keeps_its_findings(sets, tmp_path, data_set, form):
    if form == "own":
        file = sets.table(tmp_path / "a.csv", [["report"], [LISTED]])
    elif form == "plus":
        row = ["train/patient1/study1/view1_frontal.jpg", "Frontal", LISTED, "train"]
        file = sets.table(tmp_path / "df_chexpert_plus.csv", [PLUS, row])
    elif form == "r2gen":
        file = annotation(tmp_path / "annotation.json", train=[{"report": LISTED}], val=[], test=[])
    else:
        views = [["uid", "filename", "projection"], [1, "1.png", "Frontal"]]
        sets.table(tmp_path / "indiana_projections.csv", views)
        rows = [["uid", "MeSH", "findings"], [1, "NaN", LISTED]]
        file = sets.table(tmp_path / "indiana_reports.csv", rows)
    table = data_set(file).table
    (labels,) = load_labeller().label(table["report"].to_list())
    stated = {name for name, label in zip(OBSERVATIONS, labels, strict=True) if label == POSITIVE}
    assert (stated, table["labels"][0]) == ({"Pneumothorax", "Atelectasis"}, None)


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("labels", ["mass", ""], ["mass", ""]),
        ("labels", ["mass", "Normal", "", "nan"], ["mass", "", None, None]),
        ("labels", ["mass", "unknown"], ["mass", None]),
        ("labels", ['"mass\nedema"'], ["edema\nmass"]),
        ("labels", ["", ""], [None, None]),
        ("comment", ["", ""], [None, None]),
        ("mass,edema", ["1,", ","], ["mass", ""]),
        ("mass,edema", ["1,0", "0,0", ",", "NaN,NaN"], ["mass", "", None, None]),
        ("mass,edema", ["1,", ",0", ","], ["mass", "", ""]),
        ("mass,normal", ["1,", ",1", ","], ["mass", "", None]),
        ("labels", ["mass", "", "NaN", "n/a", "?", "None"], ["mass", "", None, None, None, ""]),
        ("mass,edema", ["1,0", "?,0", "n/a,1", "0,NaN", "0,0"], ["mass", None, None, None, ""]),
        ("mass,edema", ["1,0", "0,1", "0,0", ",1"], ["mass", "edema", "", None]),
        ("mass,edema", ["1,", ",1", "n/a,n/a", ","], ["mass", "edema", None, ""]),
        ("mass,ward", ["1,unknown", "0,unknown", "0,East"], ["mass", "", ""]),
        ("mass,edema", ["1,n/a", "0,n/a"], ["mass", ""]),
        ("mass,edema", ["1,0", "0,?", "0,?", "0,?", "0,1"], ["mass", None, None, None, "edema"]),
    ],
)
def test_an_image_that_nobody_labelled_is_not_normal(tmp_path, data_set, header, cells, expected):
    rows = (f"{number}.png,{cell}" for number, cell in enumerate(cells))
    (tmp_path / "a.csv").write_text("\n".join([f"image,{header}", *rows]))
    data = data_set(tmp_path / "a.csv")
    assert data.table["labels"].to_list() == expected
    assert bool(data.schema) == any(expected)


@pytest.mark.parametrize("form", ["own", "r2gen"])
@pytest.mark.parametrize(
    "name", ["patient{:05}/study{}/a.png", "scans/Sub-{}_{}.png", "images/{:08}_{:03}.png"]
)
def test_a_patient_named_only_in_paths_is_a_leak(sets, tmp_path, data_set, form, name):
    patients = {"train": (1, 2), "val": (3, 4), "test": (5, 2)}
    splits = {
        split: [name.format(patient, visit) for patient in patients[split]]
        for visit, split in enumerate(patients)
    }
    rows = [[image, "Clear.", split] for split in splits for image in splits[split]]
    for image, *_ in rows:
        sets.picture(tmp_path / "mine" / image)
    if form == "own":
        sets.table(tmp_path / "mine/a.csv", [["image", "report", "split"], *rows])
    else:
        entries = {split: [{"image_path": [p]} for p in splits[split]] for split in splits}
        annotation(tmp_path / "mine/annotation.json", **entries)
    (problem,) = survey(data_set(tmp_path / "mine"), tmp_path / "c", decode=False)["problems"]
    assert problem.startswith("The same patient is in both training and test")


def test_an_r2gen_entry_may_name_its_patient_as_a_table_does(tmp_path, data_set):
    file = annotation(tmp_path / "annotation.json", train=[{"PatientID": 7}], val=[], test=[])
    assert data_set(file).table["patient"].to_list() == ["7"]


@pytest.mark.parametrize("column", ["patient", "ward"])
def test_the_plan_and_the_check_say_if_patients_are_unknown(
    sets, tmp_path, corpus, data_set, column
):
    rows = [[sets.picture(tmp_path / f"mine/{n}.png"), "Clear.", f"x{n}"] for n in range(2)]
    file = sets.table(tmp_path / "mine/a.csv", [["image", "report", column], *rows])
    checked = survey(data_set(file), tmp_path / "c", decode=False)["notes"]
    for notes in (checked, corpus(test=(sets.jpg, file)).notes):
        assert sum("leaks by patient were not checked" in n for n in notes) == (column == "ward")


@pytest.mark.parametrize(("code", "view"), [("postero-anterior", "frontal"), ("Erect", "")])
def test_a_blank_view_position_does_not_lose_to_a_lateral(sets, tmp_path, data_set, code, view):
    split = [[image, 5, 1, "test"] for image in "ab"]
    tables = {
        "split": [["dicom_id", "study_id", "subject_id", "split"], *split],
        "metadata": [
            ["dicom_id", "ViewPosition", "ViewCodeSequence_CodeMeaning"],
            ["a", "LL", "postero-anterior"],
            ["b", "", code],
        ],
    }
    for name, rows in tables.items():
        sets.table(tmp_path / f"m/mimic-cxr-2.0.0-{name}.csv", rows)
    cases = data_set(tmp_path / "m", mimic_cases="studies").cases("test")
    assert cases.select("image", "view").rows() == [("b", view)]


def test_chexlocalize_is_validation_and_test(sets, tmp_path, copy, corpus, data_set):
    root = copy(sets.chexpert)
    name = "test/patient00013/study1/view2_lateral.jpg"
    sets.picture(root / name)
    sets.table(root / "test_labels.csv", [["Path", *OBSERVATIONS], [name, *sets.flags(4)]])
    shutil.copy(root / "valid.csv", root / "val_labels.csv")
    assert corpus(images=(root,)).fingerprint == corpus().fingerprint
    for file in ("train.csv", "valid.csv"):
        (root / file).unlink()
    table = data_set(root).table
    assert table["split"].to_list() == ["val"] * 3 + ["test"]
    assert table.select("view", "labels").row(-1) == ("lateral", "cardiomegaly")
    assert any("3 validation images are trained on" in n for n in corpus(images=(root,)).notes)


def test_a_named_training_table_ignores_a_users_other_tables(sets, copy, data_set):
    root = copy(sets.chexpert)
    shutil.copy(root / "train.csv", root / "my_test.csv")
    assert set(data_set(root / "train.csv").table["split"]) == {"train", "val"}


def test_a_doubled_download_is_read_once_unless_the_copies_differ(sets, tmp_path, data_set):
    outer = shutil.copytree(sets.nih, tmp_path / "sample")
    inner = shutil.copytree(sets.nih, outer / "sample")
    table = data_set(outer).table
    assert table.drop("path", "mtime").equals(data_set(sets.nih).table.drop("path", "mtime"))
    next(inner.rglob("*.png")).write_bytes(b"another")
    with pytest.raises(InputError, match="Two files are the image"):
        data_set(outer)
    (inner / "Data_Entry_2017.csv").write_text("Image Index\n")
    with pytest.raises(InputError, match="Several files could be meant"):
        data_set(outer)


def test_padchest_is_normal_only_where_it_says_so(sets, tmp_path, data_set):
    cases = [
        ("['exclude']", "[['exclude']]", None),
        ("['unchanged']", "[['normal'], ['unchanged', 'loc left']]", None),
        ("['normal', 'unchanged']", "[['normal'], ['unchanged']]", ""),
        ("", "[['normal']]", ""),
        ("['mass', 'kyphosis']", "['mass', 'loc left', ['kyphosis']]", "kyphosis\nmass\tleft"),
    ]
    header = ["ImageID", "StudyID", "PatientID", "Projection", "Labels"]
    rows = [[f"{n}.png", n, n, "PA", *case[:2]] for n, case in enumerate(cases)]
    file = sets.table(tmp_path / "a.csv", [[*header, "LabelsLocalizationsBySentence"], *rows])
    data = data_set(file)
    assert data.table["labels"].to_list() == [case[2] for case in cases]
    assert data.notes == ("Not labelled: 2 images that have only 'exclude' or 'unchanged'.",)


def test_chexpert_plus_takes_the_labels_of_its_findings_if_it_has_no_others(
    sets, tmp_path, data_set
):
    paths = [f"train/patient{n}/study1/view1_frontal.jpg" for n in range(3)]
    texts = zip(paths, ["Edema.", "Clear.", " "], strict=True)
    rows = [[path, "Frontal", text, "train"] for path, text in texts]
    sets.table(tmp_path / "plus/df_chexpert_plus.csv", [PLUS, *rows])

    def write(section, finding):
        lines = [dict.fromkeys(FINDINGS) | {"path_to_image": path} for path in paths]
        lines[0][finding] = 1.0
        (tmp_path / f"plus/{section}_fixed.json").write_text("\n".join(map(json.dumps, lines)))
        return data_set(tmp_path / "plus")

    assert write("findings", "Edema").table["labels"].to_list() == ["edema", "", None]
    both = write("impression", "Fracture")
    assert (both.table["labels"][0], both.notes) == (
        "fracture",
        ("Not read: findings_fixed.json.",),
    )


def test_the_index_is_keyed_on_the_code_that_reads_reports_and_columns(monkeypatch):
    monkeypatch.setattr(index, "file_digest", lambda path: Path(path).name)
    assert {"lines.py", "sections.py", "columns.py", "tabular.py", "disk.py"} <= {*index._code()}


@pytest.mark.parametrize(("other", "first"), [("1.001", "1.000"), ("2.000", "1")])
def test_a_thousand_with_a_point_is_not_patient_one(sets, tmp_path, data_set, other, first):
    rows = [["id", "report", "patient"], [1, "A.", "1.000"], [2, "B.", other]]
    assert data_set(sets.table(tmp_path / "a.csv", rows)).table["patient"][0] == first


def test_images_that_mimics_metadata_lacks_are_counted(sets, copy, data_set):
    table = next((jpg := copy(sets.jpg)).rglob("*metadata*"))
    sets.table(table, [["dicom_id", "ViewPosition"], ["another", "PA"]])
    assert "lacks 51 images" in data_set(jpg).notes[0]


def test_a_table_without_one_wholly_labelled_row_says_why(tmp_path, data_set):
    (tmp_path / "a.csv").write_text("image,mass,edema\na.png,1,NaN\nb.png,NaN,1\n")
    with pytest.raises(InputError, match="Write 0 where a finding is absent"):
        data_set(tmp_path / "a.csv")


@pytest.mark.parametrize(("encoding", "separator"), [("cp1252", ","), ("utf-16", "\t")])
def test_an_own_table_may_be_saved_as_excel_saves_it(tmp_path, data_set, encoding, separator):
    report = "A 5 \u00d7 4 mm nodule \u2013 the patient\u2019s second."
    (tmp_path / "a.csv").write_text(f"id{separator}report\r\n1{separator}{report}\r\n", encoding)
    assert data_set(tmp_path / "a.csv").table["report"].to_list() == [report]


def test_a_report_in_markdown_gives_the_words_of_the_plain_one():
    marked = "## Findings\n| Part | State |\n|---|---|\n| Lungs | The lungs are **clear**. |"
    assert clean_report(cells.report(marked)) == "the lungs are clear ."
