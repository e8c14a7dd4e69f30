import pytest

from medcycle.errors import InputError
from medcycle.model.methods import build_config
from tests.invented_export import findings_of, write_dicom, write_table


@pytest.fixture
def rows(tmp_path):
    """Every study has a lateral. Each tenth has nothing else, and each odd one has two frontals."""
    rows = [["image", "report", "study", "view", "Cardiomegaly"]]
    for n in range(60):
        for name, view in zip(
            "abc", ["Lat erect", "PA", "AP"][: 2 + n % 2 if n % 10 else 1], strict=False
        ):
            write_dicom(tmp_path / f"own/{n}{name}")
            rows.append([f"{n}{name}", findings_of(n), n, view, int(n % 3 == 0)])
    return rows


def test_laterals_are_left_out_and_a_study_is_one_case(rows, tmp_path, corpus):
    table = write_table(tmp_path / "own/t.csv", rows)
    frontal, every = corpus(data=table), corpus({"views": "all"}, data=table)
    tested = {case.id for case in every.tests[0].cases}
    assert {name[-1] for name in tested} == {"a", "b", "c"}
    assert {case.id for case in frontal.tests[0].cases} == {x for x in tested if x.endswith("b")}
    assert {path[-1] for path in frontal.image_sources["t"].table["path"]} == {"b", "c"}
    assert "views=frontal" in frontal.description and "views=all" in every.description
    assert any("with only a lateral view" in note for note in frontal.notes)


def test_without_a_column_of_studies_each_frontal_is_a_case(rows, tmp_path, corpus):
    table = write_table(tmp_path / "own/t.csv", [[*row[:2], *row[3:]] for row in rows])
    assert {case.id[-1] for case in corpus(data=table).tests[0].cases} <= {"b", "c"}


def test_a_model_from_before_the_setting_saw_all_views():
    assert build_config({}, stored=True).data.views == "all" != build_config({}).data.views


def test_a_workbook_is_read_as_its_csv_copy_is(rows, tmp_path, corpus, data_set):
    book = write_table(tmp_path / "own/t.xlsx", [["A title"], [], *rows])
    alone = corpus(data=book.parent).fingerprint
    assert alone == corpus(data=write_table(tmp_path / "own/t.csv", rows)).fingerprint
    assert data_set(book.parent).title == "t.csv"
    with pytest.raises(InputError, match="several sheets: 'Notes', 'Data'"):
        data_set(write_table(book, rows, Notes=[["Ours"]], Empty=[]))
    book.write_text("image,report")
    with pytest.raises(InputError, match="cannot be opened as a workbook"):
        data_set(book)
