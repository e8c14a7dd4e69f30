from pathlib import Path

import pytest

from medcycle.errors import InputError
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import FINDINGS, OBSERVATIONS, UNMENTIONED

CHEXBERT = ["Report Impression", *FINDINGS, "No Finding"]
CHEXPERT = ["Reports", *OBSERVATIONS[:3], "Lung Lesion", "Lung Opacity", *OBSERVATIONS[5:]]
NODULE = {"Lung Lesion": "1.0", "Lung Opacity": "0.0", "Edema": "-1.0"}


def write(path: Path, header: list[str], *rows: tuple[str, dict[str, str]]) -> Path:
    lines = [[f'"{text}"', *(cells.get(name, "") for name in header[1:])] for text, cells in rows]
    path.write_text("\n".join(",".join(line) for line in [header, *lines]) + "\n")
    return path


@pytest.mark.parametrize("header", [CHEXBERT, CHEXPERT])
def test_columns_are_read_by_name_and_reports_by_text(tmp_path: Path, header: list[str]) -> None:
    first = write(tmp_path / "a.csv", header, ("A nodule,\n\nperhaps edema.", NODULE))
    second = write(tmp_path / "b.csv", header, ("Clear.", {"No Finding": "1"}))
    labels = load_labeller(f"file:{first},{second}").label([" CLEAR.", "a nodule, perhaps  edema."])
    assert labels.tolist() == [[1] + [UNMENTIONED] * 13, [-2, -2, -2, 0, 1, -1] + [-2] * 8]


def test_a_missing_or_foreign_report_is_not_normal_whatever_the_file_says(tmp_path: Path) -> None:
    rows = [(text, {"No Finding": "1"}) for text in ("nan", "Derrame pleural.")]
    labeller = load_labeller(f"file:{write(tmp_path / 'a.csv', CHEXPERT, *rows)}")
    assert (labeller.label(["nan", "Derrame pleural.", ""]) == UNMENTIONED).all()


def test_an_absent_report_is_quoted(tmp_path: Path) -> None:
    labeller = load_labeller(f"file:{write(tmp_path / 'a.csv', CHEXBERT, ('A nodule.', NODULE))}")
    with pytest.raises(InputError, match=r"'Two nodules\.' or for 1 more"):
        labeller.label(["A nodule.", "Two nodules.", "Three."])


@pytest.mark.parametrize(
    ("header", "second", "message"),
    [
        (CHEXBERT, ("a  NODULE.", {}), r"'a NODULE\.' is labelled in two different ways"),
        (CHEXBERT, ("Wet.", {"Edema": "2"}), "Edema is '2' for the report 'Wet.'"),
        (CHEXBERT[:-1], ("Wet.", {}), "no column 'No Finding'"),
        (["id", *CHEXBERT[1:]], ("Wet.", {}), "one column of report text"),
    ],
)
def test_bad_files(
    tmp_path: Path, header: list[str], second: tuple[str, dict[str, str]], message: str
) -> None:
    path = write(tmp_path / "a.csv", header, ("A nodule.", NODULE), second)
    with pytest.raises(InputError, match=message):
        load_labeller(f"file:{path}")


def test_signature_follows_the_labels_and_names_the_papers_labeller(tmp_path: Path) -> None:
    def signature(header: list[str], *rows: tuple[str, dict[str, str]]) -> str:
        return load_labeller(f"file:{write(tmp_path / 'a.csv', header, *rows)}").signature

    row = ("A nodule.", NODULE)
    assert signature(CHEXBERT, row).replace("-", "-chexpert-") == signature(CHEXPERT, row, row)
    assert signature(CHEXBERT, row) != signature(CHEXBERT, ("A nodule.", {}))


@pytest.mark.parametrize("spec", ["", "chexbert", "file:", "file:a.csv,", "builtin:x", "negbio"])
def test_unknown_specs(spec: str) -> None:
    with pytest.raises(InputError, match="Use builtin, chexbert:PATH or file:PATH"):
        load_labeller(spec)
