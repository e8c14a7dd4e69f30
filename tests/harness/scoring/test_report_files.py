import json
import os
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcycle.errors import InputError
from medcycle.harness.scoring.report_files import (
    in_order_of,
    numbered,
    read_report_file,
    read_reports,
)
from medcycle.harness.scoring.report_pairs import aligned_reports, matched
from tests.invented_export import write_table


def group_sizes(file, references=None):
    groups = aligned_reports(matched(file, references or file)).groups
    return [groups.count(group) for group in groups]


def test_reports_without_a_patient_are_each_their_own_group(write_rows, tmp_path):
    rows = [["id", "report", "patient"], [1, "A.", 2], [2, "B.", ""], [3, "C.", ""], [4, "D.", 2]]
    assert group_sizes(write_rows(tmp_path / "a.csv", rows)) == [2, 1, 1, 2]


@pytest.mark.parametrize(
    "column", ["Patient ID", "PatientID", "subject", "subject_id", "SubjectID", "study", "StudyID"]
)
def test_one_id_in_several_spellings_is_one_group(write_rows, tmp_path, column):
    names = ["007", "7.0", "P8", "p8", "nan", "nan"]
    rows = [["id", "report", column], *([i, "A.", name] for i, name in enumerate(names))]
    assert group_sizes(write_rows(tmp_path / "a.csv", rows)) == [2, 2, 2, 2, 1, 1]


def test_reports_without_a_patient_go_by_their_study(write_rows, tmp_path):
    rows = [
        ["id", "report", "patient", "study"],
        [1, "A.", 5, 4],
        [2, "B.", "", 5],
        [3, "B.", "", 5],
    ]
    assert group_sizes(write_rows(tmp_path / "a.csv", rows)) == [1, 2, 2]


def test_patients_count_though_only_the_predictions_name_them(write_rows, tmp_path):
    written = [["id", "report", "patient"], [3, "C.", 8], [1, "A.", 7], [2, "B.", 7]]
    true = [["study_id", "report"], [1, "D."], [2, "E."], [3, "F."]]
    files = write_rows(tmp_path / "p.csv", written), write_rows(tmp_path / "r.csv", true)
    assert group_sizes(*files) == [2, 2, 1]


IDS = [59990008, 59990007, 59990009]
WRITTEN = ["No effusion.", 'A "large" heart, again.', "Left opacity. No edema."]
TRUE = ["Clear lungs, no effusion.", "The heart is enlarged.", "Right opacity."]


def as_csv(columns, **options):
    return pl.DataFrame(columns).write_csv(**options)


def keyed(values):
    return json.dumps(dict(zip(IDS, values, strict=True)))


def entries(key, name, texts):
    return [{key: i, name: text} for i, text in zip(IDS, texts, strict=True)]


def coco(texts):
    captions = [e | {"id": n} for n, e in enumerate(entries("image_id", "caption", texts))]
    return json.dumps({"images": [], "annotations": captions})


SHAPES = {
    "plain.csv": lambda texts: as_csv({"id": IDS, "report": texts}),
    "mimic.csv": lambda texts: as_csv({"study_id": [f"s{i}" for i in IDS], "report": texts}),
    "floats.csv": lambda texts: as_csv({"study_id": [*map(float, IDS)], "Report": texts}),
    "chexbert.csv": lambda texts: "Export\n" + as_csv({"Report Impression": texts}),
    "pasted.csv": lambda texts: "```csv\n" + as_csv({"report": texts}) + "```\n",
    "indexed.csv": lambda texts: as_csv({"": range(3), "report": texts}),
    "bare.csv": lambda texts: as_csv({"x": texts}, include_header=False),
    "lines.txt": lambda texts: "\ufeff" + "\r\n".join(texts) + "\r\n\r\n",
    "list.json": json.dumps,
    "lists.json": lambda texts: keyed([text] for text in texts),
    "texts.json": keyed,
    "captions.json": lambda texts: json.dumps(entries("image_id", "caption", texts), indent=1),
    "coco.json": coco,
    "lines.jsonl": lambda texts: "\n\n".join(map(json.dumps, entries("ID", "report", texts))),
    "json.txt": keyed,
}
WITHOUT_IDS = {"chexbert.csv", "pasted.csv", "indexed.csv", "bare.csv", "lines.txt", "list.json"}
SIDES = list(zip(WRITTEN, TRUE, strict=True))
REXRANK = [
    {"report": "Whole.", "section_findings": r, "section_impression": "So.", "model_prediction": p}
    for p, r in SIDES
]
BOTH = {
    "rexrank.json": keyed(REXRANK),
    "xpronet.json": keyed({"predict": p, "ground truth": r} for p, r in SIDES),
    "ours.csv": as_csv({"id": IDS, "report": WRITTEN, "reference": TRUE}),
    "theirs.csv": as_csv({"id": IDS, "report": TRUE, "prediction": WRITTEN}),
    "no_ids.csv": as_csv({"Prediction": WRITTEN, "GT": TRUE}, separator=";"),
}


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def sides(predictions, references, section=None, **flags):
    return matched(predictions, references, section, **flags).select("prediction", "report").rows()


@pytest.mark.parametrize("first", SHAPES)
def test_any_shape_of_predictions_goes_with_any_shape_of_references(saved, first):
    written = saved(f"p-{first}", SHAPES[first](WRITTEN))
    order = saved("order.csv", as_csv({"Study ID": IDS}))
    for second, shape in SHAPES.items():
        true = saved(second, shape(TRUE))
        if (first in WITHOUT_IDS) == (second in WITHOUT_IDS):
            assert sides(written, true) == SIDES, second
        else:
            with pytest.raises(InputError, match="Add --in-order-of"):
                sides(written, true)
            assert sides(written, true, order=order) == SIDES, second
    assert numbered(read_reports(written))["report"].to_list() == WRITTEN


@pytest.mark.parametrize("name", BOTH)
def test_one_file_may_hold_both_sides(saved, name):
    file = saved(name, BOTH[name])
    assert sides(file, file) == SIDES
    assert read_reports(file)["report"].to_list() == WRITTEN


def test_a_rexrank_file_has_sections_and_its_report_is_never_the_prediction(saved):
    file = saved("a.json", keyed([*REXRANK[:2], REXRANK[2] | {"section_impression": float("nan")}]))
    assert [r for _, r in sides(file, file, "impression")] == ["So.", "So.", ""]
    assert [r for _, r in sides(file, file, "both")][1:] == [f"{TRUE[1]} So.", TRUE[2]]
    unanswered = [{k: v for k, v in study.items() if k != "model_prediction"} for study in REXRANK]
    with pytest.raises(InputError, match="holds no predictions"):
        read_reports(saved("b.json", keyed(unanswered)), "predictions")
    with pytest.raises(InputError, match="no predictions for 59990009"):
        read_reports(saved("c.json", keyed([*REXRANK[:2], unanswered[2]])), "predictions")
    with pytest.raises(InputError, match="--section impression needs"):
        read_report_file(saved("d.csv", BOTH["ours.csv"]), "references", "impression")


@pytest.mark.parametrize(
    "cells",
    [
        [0, 1, None],
        ["normal", "abnormal", "n/a"],
        ["Pleural Effusion", "No Finding", "Edema, Lung Opacity"],
        ["2024-03-01 12:00:01.5"] * 3,
        ["REF-001"] * 3,
        [None] * 3,
    ],
)
def test_a_column_that_is_no_prose_is_no_side(saved, cells, capsys):
    file = saved("a.csv", as_csv({"id": IDS, "report": TRUE, "prediction": cells, "gt": cells}))
    assert sides(file, saved("b.csv", SHAPES["plain.csv"](WRITTEN))) == [s[::-1] for s in SIDES]
    assert not capsys.readouterr().err
    with pytest.raises(InputError, match="'report' was read and not 'prediction', 'gt'"):
        sides(file, file)
    file = saved("c.csv", as_csv({"id": IDS, "pred": cells, "output": WRITTEN, "gt": TRUE}))
    assert sides(file, file) == SIDES


def test_a_column_that_is_taken_over_report_is_named(saved, capsys):
    read_reports(saved("a.csv", BOTH["theirs.csv"]), "predictions")
    assert "from 'prediction', not from 'report'" in capsys.readouterr().err


def test_findings_are_the_same_asked_for_or_not(saved):
    file = saved("a.json", keyed([*REXRANK[:2], REXRANK[2] | {"section_findings": "nan"}]))
    assert sides(file, file) == sides(file, file, "findings") == [*SIDES[:2], (WRITTEN[2], "")]


@pytest.mark.parametrize(
    ("written", "true", "result"),
    [
        ("A b.\n\nC d.\n", "E f.\nG h.\nI j.", [("A b.", "E f."), ("", "G h."), ("C d.", "I j.")]),
        ("A b.\n\n", "E f.\nG h.\n", [("A b.", "E f."), ("", "G h.")]),
        ("A b.\n\nC d.", "E f.\n\nG h.\n\n", [("A b.", "E f."), ("C d.", "G h.")]),
        ("A b.\n", "E f.\nG h.\n", "has 1 reports and .* has 2"),
        ("A b.\n\nC d.", "E f.\nG h.", "An empty line counts"),
        ("nan\nA b.", "E f.\nG h.", [("nan", "E f."), ("A b.", "G h.")]),
        ("A b.\nNone\nC d.", "E f.\nN/A\nG h.", [("A b.", "E f."), ("C d.", "G h.")]),
        ("A b.\nC d.", "E f.\nnan", "is empty where .* row 2"),
        ("A b.\nC d.\n\nK l.", "E f.\n\nG h.\nI j.", "is empty where"),
    ],
)
def test_an_empty_line_shifts_no_report(saved, written, true, result):
    files = saved("p.txt", written), saved("r.txt", true)
    if isinstance(result, list):
        assert sides(*files) == result
    else:
        with pytest.raises(InputError, match=result):
            sides(*files)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "text\nNo effusion.", "does not look like a report"),
        ("a.csv", "id,text\n1,No effusion.", "no column 'report'"),
        ("a.csv", "1;No effusion.\n2;No edema.", "does not look like a report"),
        ("a.txt", "s1\tNo effusion.\ns2\tNo edema.", "does not look like a report"),
        ("a.csv", "No effusion, or edema.", "in quotes"),
        ("a.csv", 'No effusion.\n"No edema.\nNo mass.', "well-formed"),
        ("a.csv", "accession,report\n1,No effusion.", "no column 'id'"),
        ("a.csv", ",report\n503,No effusion.\n501,No edema.", "no column 'id'"),
        ("a.csv", ",report\n1,No effusion.\n0,No edema.", "no column 'id'"),
        ("a.csv", ",findings,impression\n503,No effusion.,Normal.", "no column 'id'"),
        ("a.json", '[{"uid": 7, "findings": "A.", "impression": "B."}]', "no column 'id'"),
        ("a.txt", "\n\n", "holds no reports"),
        ("a.json", '{"1": "A.", "1": "B."}', "repeats the key 1"),
        ("a.json", '{"1": ["A.", "B."]}', "must be one text"),
        ("a.json", '{"1": "A."', "well-formed JSON"),
        ("a.json", '{"1": "\\ud800"}', "well-formed JSON"),
        ("a.json", '[{"id": 1, "report": "A."}, {"report": "B."}]', "without an id"),
        ("a.json", '[{"accession": 1, "report": "A."}]', "no column 'id'"),
        ("a.json", '{"train": [], "val": [], "test": []}', "data references"),
        ("a.json", "[]", "holds no reports"),
        ("a.json", "[{}]", "holds no reports"),
        pytest.param("a.json", "[" * 100_000, "well-formed JSON", id="deep"),
    ],
)
def test_an_ambiguous_file_is_refused(saved, name, text, message):
    with pytest.raises(InputError, match=message):
        read_reports(saved(name, text))


@given(st.permutations(range(6)), st.sampled_from(["res.txt", "numbered.csv"]))
def test_reports_in_the_order_of_an_annotation_get_its_ids(tmp_path_factory, order, name):
    folder = tmp_path_factory.getbasetemp()
    ids, texts = [f"CXR{n}" for n in range(6)], [f"Nodule of {n} mm." for n in range(6)]
    (folder / "true.csv").write_text(as_csv({"id": ids, "report": texts}))
    test = [{"id": ids[n], "report": texts[n], "image_path": ["0.png", "1.png"]} for n in order]
    annotation = {"train": [{"id": "CXR9", "report": "Clear."}], "val": [], "test": test}
    (folder / "annotation.json").write_text(json.dumps(annotation))
    written = [texts[n] for n in order]
    (folder / "res.txt").write_text("\n".join(written))
    (folder / "numbered.csv").write_text(as_csv({"id": range(6), "report": written}))
    files = folder / name, folder / "true.csv"
    with pytest.raises(InputError, match=r"--in-order-of .* annotation\.json"):
        sides(*files)
    assert sides(*files, order=folder / "annotation.json") == list(zip(texts, texts, strict=True))


@pytest.mark.parametrize(
    ("written", "order", "message"),
    [
        ("lines.txt", "id\n59990008\n59990007", "has 3 reports and .* has 2 ids"),
        ("lines.txt", "id\n1\n2\n3\n4\n5", "has 3 reports and .* has 5 ids"),
        ("lines.txt", "id\n59990008\n59990007\n59990007", "repeated ids: '59990007'"),
        ("lines.txt", "id\n59990008\n59990007\n5", "lacks the id 59990009"),
        ("lines.txt", "uid\n1\n2\n3", "no column 'id'"),
        ("lines.txt", '[{"uid": 1}]', "no field 'id'"),
        ("lines.txt", '{"train": [], "test": null}', "holds no reports"),
        ("plain.csv", "id\n59990007\n59990008\n59990009", "has its own"),
    ],
)
def test_an_order_that_does_not_fit_is_refused(saved, written, order, message):
    files = saved(written, SHAPES[written](WRITTEN)), saved("r.csv", SHAPES["plain.csv"](TRUE))
    with pytest.raises(InputError, match=message):
        sides(*files, order=saved("order", order))


@pytest.mark.parametrize("first", [0, 1])
def test_ids_that_only_count_the_rows_are_as_good_as_none(saved, first):
    rows = range(first, first + 3)
    written = saved("p.txt", "\n".join(WRITTEN))
    assert sides(written, saved("r.csv", as_csv({"id": rows, "report": TRUE}))) == SIDES
    for columns in ({"id": rows[::-1]}, {"id": rows, "patient": IDS}, {"patient": IDS}):
        with pytest.raises(InputError, match="different orders"):
            sides(written, saved("r.csv", as_csv({**columns, "report": TRUE})))


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.json", "a.jsonl", "keyed.json"])
@pytest.mark.parametrize("key", ["image_id", "uid"])
def test_flags_name_the_columns(tmp_path, name, key):
    table = pl.DataFrame({key: IDS, "view": "PA", "Report GT": TRUE, "report_pred": WRITTEN})
    write = {
        "a.csv": table.write_csv,
        "a.xlsx": lambda file: write_table(file, [table.columns, *table.rows()]),
        "a.json": table.write_json,
        "a.jsonl": table.write_ndjson,
        "keyed.json": lambda file: file.write_text(keyed(table.drop(key).to_dicts())),
    }
    write[name](file := tmp_path / name)
    flags = {"prediction_column": "report_pred", "reference_column": "report_gt"}
    assert sides(file, file, **flags) == SIDES
    for some, message in [
        ({}, "--prediction-column and --reference-column"),
        ({"prediction_column": "report_pred"}, "--reference-column"),
        (flags | {"reference_column": "truth"}, "no column 'truth'"),
        (flags | {"section": "findings"}, "Give one of them"),
    ]:
        with pytest.raises(InputError, match=message):
            sides(file, file, **some)


def test_one_text_is_not_read_for_both_sides_beside_another_column(saved):
    both = saved("a.csv", as_csv({"id": IDS, "report": TRUE, "mine": WRITTEN}))
    true = saved("r.csv", as_csv({"id": IDS, "report": TRUE, "patient": IDS, "image": IDS}))
    for references in (both, true):
        with pytest.raises(InputError, match=r"not 'mine'.*--prediction-column and --reference"):
            sides(both, references)
        assert sides(both, references, prediction_column="mine") == SIDES
    perfect = list(zip(TRUE, TRUE, strict=True))
    assert sides(true, true) == perfect
    assert sides(both, both, prediction_column="report", reference_column="report") == perfect


def test_an_empty_cell_shifts_no_report_in_a_file_of_both_sides(saved):
    file = saved("a.csv", "mine,theirs\n,A b.\n\n,\nC d.,E f.\n")
    flags = {"prediction_column": "mine", "reference_column": "theirs"}
    assert sides(file, file, **flags) == [("", "A b."), ("C d.", "E f.")]


def test_a_named_column_is_not_cut_at_a_comma(saved):
    file = saved("a.csv", "id,mine,theirs\n1,Lungs clear, small nodule.\n")
    with pytest.raises(InputError, match="two ways"):
        sides(file, file, prediction_column="mine", reference_column="theirs")


@pytest.mark.parametrize("null", [None, float("nan"), [None]])
@pytest.mark.parametrize("shape", ["list.json", "texts.json", "captions.json", "lines.jsonl"])
def test_a_null_in_json_is_an_empty_report_in_its_place(saved, shape, null):
    written = saved(f"p-{shape}", SHAPES[shape]([null, *WRITTEN[1:]]))
    assert sides(written, saved(shape, SHAPES[shape](TRUE))) == [("", TRUE[0]), *SIDES[1:]]


def test_a_section_that_is_missing_adds_no_words(saved):
    columns = {"id": IDS, "pred": WRITTEN, "findings": TRUE, "impression": ["N/A", "NULL", "So."]}
    file = saved("a.csv", as_csv(columns))
    assert [true for _, true in sides(file, file, "both")] == [*TRUE[:2], f"{TRUE[2]} So."]


def test_a_pipe_is_read_once():
    reading, writing = os.pipe()
    os.write(writing, b"id,report\n1,No effusion.\n")
    os.close(writing)
    assert read_reports(Path(f"/dev/fd/{reading}"))["report"].to_list() == ["No effusion."]
    os.close(reading)


@given(st.lists(st.integers(0, 10**20), min_size=1, unique=True), st.randoms())
def test_ids_match_in_any_spelling_and_order(numbers, random):
    def spelled(ids):
        return [random.choice(["s{}", "{}", "{}.0", "00{}"]).format(i) for i in ids]

    others = random.sample(numbers, len(numbers))
    table = pl.DataFrame({"id": spelled(others), "report": [*map(str, others)]})
    assert in_order_of(spelled(numbers), table, "") == [*map(str, numbers)]


def test_ids_that_a_side_tells_apart_must_match_exactly():
    table = pl.DataFrame({"id": ["1", "s1"], "report": ["a", "b"]})
    assert in_order_of(["s1", "1"], table, "") == ["b", "a"]
    with pytest.raises(InputError, match=r"lacks the id 1\.0"):
        in_order_of(["s1", "1.0"], table, "")


def test_a_workbook_has_the_shapes_of_a_csv_file(tmp_path):
    written = write_table(tmp_path / "p.xlsx", [[WRITTEN[0]], [], [WRITTEN[2]]])
    true = write_table(tmp_path / "r.xlsx", [["Study ID", "Report"], *zip(IDS, TRUE, strict=True)])
    assert sides(written, true, order=true) == [SIDES[0], ("", TRUE[1]), SIDES[2]]
    assert read_reports(true)["id"].to_list() == [*map(str, IDS)]
