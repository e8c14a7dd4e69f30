import gzip

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from medcycle.errors import InputError
from medcycle.tabular import csv_text, read_table, read_text


@pytest.mark.parametrize(
    "content",
    [
        'id,report\n007,"Clear, é."\n8,\n',
        "\ufeffReport ; ID\r\nClear, é.;007\r\n;\r\n\r\n;8\r\n",
        "Exported reports\n\nid\treport\tnote\n 007 \tClear, é.\tx\n8\t\t\n",
        '```csv\nid,report\n007,"Clear, é."\n8,\n```\n',
        'id,report\r007,"Clear, é."\r8,',
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content.encode())
    assert read_table(tmp_path / "a.csv", ["id", "report"]).rows() == [
        ("007", "Clear, é."),
        ("8", ""),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no column 'id', 'report'"),
        (b"id,text\n1,a\n", "no column 'report'"),
        (b"id,report,Report\n1,a,b\n", "two columns named 'report'"),
        (b"id,report\n1,Clear, no effusion\n", "more cells than the header"),
        (b'id,report\n1,"Clear\n2,Fine\n', "quote is unbalanced"),
        ("id,report\n1,Легкие чистые, без выпота.\n".encode("cp1251"), "Save it as UTF-8"),
        ("id,report\n1,Clear.\n".encode("utf-16")[:-1], "Save it as UTF-8"),
        ("id,report\n1,Clear.\n".encode("utf-16-le"), "byte-order mark"),
        (bytes(range(256)), "is not text"),
    ],
)
def test_an_unclear_file_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "a.csv", ["id", "report"])


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
@pytest.mark.parametrize("report", ["é", "Patient’s nodule, 5×3 mm ± 2°.", "¿Derrame pequeño?"])  # noqa: RUF001
def test_the_encodings_that_excel_saves(tmp_path, name, encoding, report):
    content = f"id\treport\r\n1\t{report}\r\n".encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    assert read_table(tmp_path / name, ["id", "report"]).rows() == [("1", report)]


@given(st.text("ab ,\n1é\xd7°±µ”≥—肺🫁", max_size=30), st.integers(0, 12))
@example("aa°1b,", 9)  # by its looks, this is Windows-1252
@example("# coding: cp1252\né", 30)
def test_unicode_is_never_misread_whole_or_in_part(tmp_path_factory, text, characters):
    path = tmp_path_factory.getbasetemp() / "text.txt"
    for content in (text.encode(), text.encode("utf-16"), f"\ufeff{text}".encode("utf-16-be")):
        path.write_bytes(content)
        assert read_text(path) == text
        assert read_text(path, characters) == text[:characters]


def test_formulas_are_written_as_text_and_numbers_as_numbers():
    table = pl.DataFrame({"=name": ["=1+1", "@x", "a=b"], "value": [-1, 0, 1]})
    assert csv_text(table) == "'=name,value\n'=1+1,-1\n'@x,0\na=b,1\n"


@given(st.lists(st.text("ab '\"=-+@,;\n$1é", max_size=8).map(str.strip), min_size=1, max_size=5))
def test_what_is_written_is_read_back(tmp_path_factory, reports):
    table = pl.DataFrame({"id": [str(i) for i in range(len(reports))], "report": reports})
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    path.write_text(csv_text(table), encoding="utf-8")
    assert read_table(path, ["id", "report"]).equals(table)


def test_a_title_that_is_a_columns_name_is_not_the_header(tmp_path):
    (tmp_path / "a.csv").write_text("Report,\nid,report\n1,Clear.\n")
    assert read_table(tmp_path / "a.csv", ["report"], ["id"]).rows() == [("Clear.", "1")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,Lungs clear, small nodule.\n2,Edema.,7\n", "' small nodule.' may be its 'ward'"),
        ("1,Edema.,7\n\n2,Clear.\n", "Line 5 .* only 2 of the header's 3"),
        ('1,"A\nB",7\n2,No edema\nBig heart,8\n', "Line 5 .* line break must be in quotes"),
    ],
)
def test_a_row_whose_cells_may_have_shifted_is_refused(tmp_path, rows, message):
    (tmp_path / "a.csv").write_text(f"Title\nid,report,ward\n{rows}")
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "a.csv", ["id", "report", "ward"])


@pytest.mark.parametrize(
    "content",
    [
        "id, report, ward\n1, Clear, east\n",
        'id,report,ward\n1,"Clear", east\n',
        "id,report,ward,note,\n1,Clear,east\n \n",
    ],
)
def test_spaces_and_unread_columns_leave_no_doubt(tmp_path, content):
    (tmp_path / "a.csv").write_text(content)
    table = read_table(tmp_path / "a.csv", ["id", "report", "ward"])
    assert table.rows() == [("1", "Clear", "east")]


WORDS = st.lists(st.text("abc", min_size=1, max_size=3), min_size=1, max_size=3).map(" ".join)


@given(WORDS, WORDS, st.sampled_from(",;"))
def test_an_unquoted_separator_never_cuts_a_report(tmp_path_factory, start, end, separator):
    path = tmp_path_factory.getbasetemp() / "cut.csv"
    path.write_text(f"id,report,ward\n1,{start}, {end}\n".replace(",", separator))
    with pytest.raises(InputError, match="two ways"):
        read_table(path, ["id", "report"])
