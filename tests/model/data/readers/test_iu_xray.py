import csv
import json
import shutil
from dataclasses import fields
from itertools import combinations
from pathlib import Path

import pytest

from medcycle.errors import InputError
from medcycle.harness.plan.data_flags import Sources, read_corpus
from medcycle.model.data import phantom
from medcycle.model.data.arrays import TrainingImages, TrainingReports
from medcycle.model.data.findings import Finding
from medcycle.model.data.readers.iu_xray import mesh_findings


@pytest.fixture
def read(tmp_path):
    return lambda folder: read_corpus(Sources(data=folder), tmp_path / "cache")


def images(corpus):
    return corpus.image_sources["iu_xray"].table


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize("annotated", [True, False])
def test_no_study_is_in_two_parts(read, iu_copy, annotated):
    if not annotated:
        (iu_copy / "annotation.json").unlink()
    corpus = read(iu_copy)
    parts = [
        set(images(corpus)["study"]),
        set(corpus.main_reports.table["study"]),
        {case.patient for case in corpus.val.cases},
        {case.patient for case in corpus.tests[0].cases},
    ]
    assert all(a.isdisjoint(b) for a, b in combinations(parts, 2))
    assert [len(part) for part in parts] == ([21, 22, 8, 12] if annotated else [21, 23, 6, 13])
    assert ("not the standard one" in corpus.description) != annotated


def test_training_records_cannot_hold_a_pair():
    of_images = {"inputs", "findings", "patients", "source", "schema", "finding_names", "labels"}
    of_reports = {"texts", "sources", "findings", "tokens", "labels", "given_labels", "summaries"}
    assert {field.name for field in fields(TrainingImages)} == {*of_images, "pseudo_reports"}
    assert {field.name for field in fields(TrainingReports)} == {*of_reports, "noisy_tokens"}


def test_odd_studies_give_what_they_can_and_every_drop_is_counted(read, invented_iu):
    corpus = read(invented_iu)
    assert "CXR61" in set(images(corpus)["study"])  # no findings section
    assert {"CXR63", "CXR64"} <= set(corpus.main_reports.table["study"])  # no labels; no file
    assert corpus.notes == (
        "Left out: 64 lateral views.",
        "Left out: 1 frontal images that are listed but not on disk.",
        "Left out: 1 training studies with neither a labelled frontal image nor findings.",
    )
    first = corpus.tests[0].cases[0]  # it has two frontal views
    assert (first.id, first.path.name) == ("CXR49_IM-0049", "49_IM-0049-1001.dcm.jpg")


def test_a_copy_saved_another_way_is_the_same_data(read, invented_iu, iu_copy):
    for name in ("indiana_reports.csv", "indiana_projections.csv"):
        header, *rows = csv.reader((iu_copy / name).read_text().splitlines())
        with (iu_copy / name).open("w", encoding="utf-8-sig", newline="") as file:
            lines = [["Export"], [], [cell.upper() for cell in header], *rows[::-1], [""] * 3]
            csv.writer(file, delimiter=";").writerows(lines)
    (iu_copy / "images").rename(iu_copy / "images_normalized")
    assert read(iu_copy).fingerprint == read(invented_iu).fingerprint


def test_the_fingerprint_follows_images_labels_and_reports(read, iu_copy):
    corpus, table = read(iu_copy), iu_copy / "indiana_reports.csv"
    seen = {corpus.fingerprint}
    with Path(images(corpus)["path"][0]).open("ab") as file:
        file.write(b"\0")
    seen.add(read(iu_copy).fingerprint)
    edit(table, "\n62,No Indexing", "\n62,Scoliosis")
    seen.add(read(iu_copy).fingerprint)
    edit(table, corpus.main_reports.texts[0], "Other words.")
    assert len(seen | {read(iu_copy).fingerprint}) == 4


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("indiana_reports.csv", "MeSH", "terms", "no column 'MeSH'"),
        ("indiana_reports.csv", "\n2,", "\n1,", "repeats the uid 1"),
        ("indiana_reports.csv", "\n2,", "\ntwo,", "'two' in the column 'uid'"),
        ("indiana_reports.csv", "\n50,", "\n500,", "lacks: 50"),
        ("indiana_projections.csv", "Lateral", "Oblique", "'Oblique' in the column 'projection'"),
        ("indiana_projections.csv", "50_IM-0050-1001", "gone", "lack a frontal image.*CXR50"),
        ("annotation.json", '"CXR2_', '"CXR50_', "CXR50 in both train and test"),
        ("annotation.json", '"val"', '"validate"', "not R2Gen's"),
        ("annotation.json", "{", "", "not R2Gen's"),
    ],
)
def test_bad_input_is_refused_with_its_cause(read, iu_copy, file, old, new, message):
    edit(iu_copy / file, old, new)
    with pytest.raises(InputError, match=message):
        read(iu_copy)


def test_a_test_image_that_is_also_trained_on_is_refused(read, iu_copy):
    corpus = read(iu_copy)
    shutil.copy(corpus.tests[0].cases[0].path, Path(images(corpus)["path"][0]))
    with pytest.raises(InputError, match=r"same image is in both training and test.*49_IM"):
        read(iu_copy)


def test_an_empty_split_is_refused(read, iu_copy):
    split = json.loads((iu_copy / "annotation.json").read_text())
    (iu_copy / "annotation.json").write_text(json.dumps(split | {"val": []}))
    with pytest.raises(InputError, match="Too few validation studies"):
        read(iu_copy)


@pytest.mark.parametrize(
    ("cell", "findings"),
    [
        ("normal", ()),
        ("\uff2eormal.", ()),
        ("No Indexing", None),
        ("", None),
        (" Hernia, Hiatal /large;Mass", (Finding("hernia, hiatal", ("large",)), Finding("mass"))),
    ],
)
def test_mesh_terms(cell, findings):
    assert mesh_findings(cell) == findings


@pytest.mark.parametrize("annotated", [True, False])
def test_another_section_has_the_same_test_cases(iu_copy, cli, annotated):
    if not annotated:
        (iu_copy / "annotation.json").unlink()

    def references(section):
        done = cli("data", "references", iu_copy, "--set", f"data.section={section}")
        return {row["id"]: row["report"] for row in csv.DictReader(done.stdout.splitlines())}

    findings = references("findings")
    assert len(findings) > 10
    assert references("impression") == dict.fromkeys(findings, "Unread.")
    assert references("both") == {key: f"{text} Unread." for key, text in findings.items()}


def test_a_data_set_without_sections_refuses_another(iu_copy, cli, monkeypatch):
    monkeypatch.setattr(phantom, "SPLIT_SIZES", {"train": 8, "val": 2, "test": 2})
    (iu_copy / "indiana_reports.csv").unlink()
    for command in (["data", "references", iu_copy], ["train", "--preset", "smoke"]):
        assert "has no such sections" in cli(*command, "--set", "data.section=both").stderr
