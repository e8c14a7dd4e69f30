import json
from pathlib import Path

import polars as pl
import pytest

from medcycle.model.labels.schema import OBSERVATIONS
from medcycle.model.scoring.defects import DEFECTS_VERSION

REFERENCES = [
    ["id", "report"],
    ["01", "Small left pleural effusion. No pneumothorax."],
    ["02", "The lungs are clear."],
    ["03", "Possible pneumonia. Mild cardiomegaly."],
]
PREDICTIONS = [
    ["id", "report"],
    ["03", "There is pneumonia."],
    ["01", "Small left pleural effusion."],
    ["02", ""],
]


@pytest.fixture
def score(cli, write_rows):
    def run(*flags, predictions=PREDICTIONS, references=REFERENCES):
        write_rows(Path("p.csv"), predictions)
        write_rows(Path("r.csv"), references)
        return cli("score", "--predictions", "p.csv", "--references", "r.csv", *flags)

    return run


@pytest.mark.parametrize(
    ("policy", "f1"), [("negative", 2 * 1 / (2 + 2)), ("positive", 2 * 2 / (2 + 3))]
)
def test_reports_are_matched_by_id_and_the_signature_names_the_policy(score, policy, f1):
    card = json.loads(score("--json", "--uncertain", policy).stdout)
    assert card["metrics"]["findings_f1"] == pytest.approx(f1)
    assert f"uncertain:{policy}" in card["signature"]
    assert "meteor" not in card["metrics"]
    assert any("needs Java" in warning for warning in card["warnings"])
    assert not Path("runs").exists()


def test_the_order_of_rows_changes_no_score_and_no_interval(score):
    turned = [REFERENCES[0], *REFERENCES[:0:-1]]
    assert score("--json", references=turned).stdout == score("--json").stdout


def test_the_terminal_shows_intervals_observations_and_signatures(score):
    shown = score().stdout
    for text in ("findings_lift", "95% interval", "Pleural Effusion", "clean:r2gen", "sacreBLEU"):
        assert text in shown
    for text in ("contradiction_share", "broken_share", f"Defect rules: {DEFECTS_VERSION}"):
        assert text in shown


@pytest.mark.parametrize("column", ["patient", "PatientID", "subject", "study_id"])
def test_one_patient_for_all_reports_leaves_nothing_to_resample(score, column):
    grouped = [[*row, "p" if i else column] for i, row in enumerate(REFERENCES)]
    assert json.loads(score("--json", references=grouped).stdout)["intervals"] == {}
    assert "bleu_1" in json.loads(score("--json").stdout)["intervals"]


def test_protocol_paper_scores_against_references_with_unknown_words(score, write_rows):
    write_rows(Path("t.csv"), [["id", "report"], *([i, "The lungs are."] for i in range(3))])
    flags = [
        "--json",
        "--protocol",
        "paper",
        "--training-reports",
        "t.csv",
        "--test-set",
        "iu_xray",
    ]
    guess = [["id", "report"], ["02", "the lungs are <unk> ."]]
    card = json.loads(score(*flags, predictions=guess, references=REFERENCES[::2]).stdout)
    assert card["metrics"]["bleu_4"] == pytest.approx(1)
    assert "references:cut59-words4" in card["signature"]


@pytest.mark.parametrize(
    ("predictions", "flags", "message"),
    [
        (PREDICTIONS[:-1], [], "p.csv lacks the id 02"),
        ([*PREDICTIONS, ["4", "x"]], [], "the references lack: 4"),
        ([*PREDICTIONS, ["01", "x"]], [], "p.csv repeats the id 01"),
        ([*PREDICTIONS, ["", "x"]], [], "without an id"),
        ([*PREDICTIONS[:-1], ["02", "x " * 20_000]], [], "over 20,000 characters: 02"),
        ([["name", "report"], ["01", "x"]], [], "no column 'id'"),
        (PREDICTIONS[:1], [], "holds no reports"),
        (PREDICTIONS, ["--protocol", "paper"], "needs --training-reports"),
        (PREDICTIONS, ["--record", "mine"], "--test-set"),
        (PREDICTIONS, ["--against", "x"], "holds no runs"),
    ],
)
def test_bad_input_is_named(score, predictions, flags, message):
    done = score(*flags, predictions=predictions)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_label_writes_the_14_columns_in_the_files_order(cli, write_rows):
    write_rows(Path("r.csv"), [*REFERENCES, ["=1+1", ""]])
    assert cli("label", "r.csv", "--out", "l.csv").returncode == 0
    assert cli("label", "r.csv").stdout == Path("l.csv").read_text()
    table = pl.read_csv("l.csv", infer_schema=False)
    assert table.columns == ["id", *OBSERVATIONS]
    assert table.select("id", "Pleural Effusion", "Pneumothorax", "Pneumonia").rows() == [
        ("01", "1", "0", None),
        ("02", None, None, None),
        ("03", None, None, "-1"),
        ("'=1+1", None, None, None),
    ]


def test_label_never_overwrites_its_input(cli, write_rows):
    before = write_rows(Path("r.csv"), REFERENCES).read_bytes()
    assert cli("label", "r.csv", "--out", "./r.csv").returncode == 2
    assert Path("r.csv").read_bytes() == before


def test_patients_that_a_spreadsheet_rounded_are_refused(score):
    done = score(references=[[*r, "1.2E+37" if i else "patient"] for i, r in enumerate(REFERENCES)])
    assert (done.returncode, "has rounded" in done.stderr) == (2, True)


def test_files_without_ids_have_the_scores_and_intervals_of_those_with_them(score, cli):
    expected = score("--json").stdout
    Path("p.txt").write_text("".join(f"{text}\n" for _, text in sorted(PREDICTIONS[1:])))
    Path("r.json").write_text(json.dumps([text for _, text in REFERENCES[1:]]))
    done = cli("score", "--predictions", "p.txt", "--references", "r.json", "--json")
    assert done.stdout == expected
    assert [line[:2] for line in cli("label", "r.json").stdout.split()[-3:]] == ["1,", "2,", "3,"]


def test_reports_without_ids_are_not_matched_to_references_with_them(score, cli):
    expected = score("--json").stdout
    Path("p.txt").write_text("".join(f"{text}\n" for _, text in PREDICTIONS[1:]))
    files = ["score", "--predictions", "p.txt", "--references", "r.csv", "--json"]
    done = cli(*files)
    assert (done.returncode, done.stdout, "--in-order-of" in done.stderr) == (2, "", True)
    assert cli(*files, "--in-order-of", "p.csv").stdout == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--against", "x"], "matches reports by id"), (["--scores", "s.csv"], "have no ids")],
)
def test_reports_without_ids_are_not_matched_by_their_row_numbers(cli, flags, message):
    Path("r.txt").write_text("No edema.\nSmall effusion.\n")
    Path("s.csv").write_text("id,green\n1,0.5\n2,0.7\n")
    done = cli("score", "--predictions", "r.txt", "--references", "r.txt", *flags)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_a_file_with_two_texts_is_read_once_flags_name_them(score, cli, write_rows):
    expected, written = score("--json").stdout, dict(PREDICTIONS)
    rows = [[name, text, written[name]] for name, text in REFERENCES[1:]]
    write_rows(Path("a.csv"), [["dicom_id", "labels", "report"], *rows])
    files = ["score", "--predictions", "a.csv", "--references", "a.csv", "--json"]
    done = cli(*files)
    assert (done.returncode, "--reference-column" in done.stderr) == (2, True)
    named = ["--prediction-column", "report", "--reference-column", "labels"]
    assert cli(*files, *named).stdout == expected
    assert cli("label", "a.csv", "--column", "labels").stdout == cli("label", "r.csv").stdout


def test_predictions_that_equal_their_references_get_a_warning(score):
    assert "3 of 3 predictions equal" in score(predictions=REFERENCES).stdout
    assert "equal their" not in score(predictions=[*PREDICTIONS[:3], REFERENCES[2]]).stdout


def test_label_takes_either_side_of_a_file_that_holds_both(cli):
    Path("a.json").write_text('{"7": {"predict": "Pneumothorax.", "ground truth": "No edema."}}')
    for flags, labels in {(): (1, None), ("--side", "references"): (None, 0)}.items():
        table = pl.read_csv(cli("label", "a.json", *flags).stdout.encode())
        assert table.select("id", "Pneumothorax", "Edema").rows() == [(7, *labels)]
