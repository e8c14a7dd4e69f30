import polars as pl
import pytest

from medcycle.harness.disk.report_csv import read_reports


def test_reports_without_a_patient_are_each_their_own_group(write_rows, tmp_path):
    rows = [["id", "report", "patient"], [1, "A.", 2], [2, "B.", ""], [3, "C.", ""], [4, "D.", 2]]
    assert read_reports(write_rows(tmp_path / "a.csv", rows))["group"].n_unique() == 3


@pytest.mark.parametrize(
    "column", ["Patient ID", "PatientID", "subject", "subject_id", "SubjectID", "study", "StudyID"]
)
def test_one_id_in_several_spellings_is_one_group(write_rows, tmp_path, column):
    names = ["007", "7.0", "P8", "p8", "nan", "nan"]
    rows = [["id", "report", column], *([i, "A.", name] for i, name in enumerate(names))]
    groups = read_reports(write_rows(tmp_path / "a.csv", rows)).select(pl.len().over("group"))
    assert groups["len"].to_list() == [2, 2, 2, 2, 1, 1]


def test_reports_without_a_patient_go_by_their_study(write_rows, tmp_path):
    rows = [
        ["id", "report", "patient", "study"],
        [1, "A.", 5, 4],
        [2, "B.", "", 5],
        [3, "B.", "", 5],
    ]
    groups = read_reports(write_rows(tmp_path / "a.csv", rows)).select(pl.len().over("group"))
    assert groups["len"].to_list() == [1, 2, 2]
