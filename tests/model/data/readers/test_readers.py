import gzip
import json
import shutil
import zipfile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcycle.errors import InputError
from medcycle.model.data.findings import Finding, pack, unpack
from medcycle.model.data.readers import index, mimic
from medcycle.model.data.readers.padchest import padchest_findings
from medcycle.model.labels.schema import OBSERVATIONS


def column(data, name, key="image"):
    return dict(data.table.select(key, name).rows())


def content(data):
    return data.table.select(
        "study", "split", "view", "image", "labels", pl.col("path") != ""
    ).rows()


def test_chexpert_counts_only_certain_labels(sets, data_set):
    data = data_set(sets.chexpert)
    labels = column(data, "labels", "patient")
    assert [labels[f"patient{n:05}"] for n in (1, 2, 4, 5, 12)] == [
        *("", "", "cardiomegaly", "support devices", "cardiomegaly\npleural effusion")
    ]
    assert data.table["view"].value_counts(sort=True).rows() == [("frontal", 12), ("lateral", 6)]
    assert all(path.endswith(f"/{image}.jpg") for image, path in column(data, "path").items())


def test_chexpert_in_batches_without_a_train_level_is_the_same(sets, copy, data_set):
    root = copy(sets.chexpert)
    (root / "train").rename(root / "CheXpert-v1.0 batch 2 (train 1)")
    (first := root / "CheXpert-v1.0 batch 1 (validate & csv)").mkdir()
    relabelled = pl.read_csv(root / "train.csv").with_columns(Fracture=1)
    relabelled.select(pl.exclude("No Finding"), "No Finding").write_csv(root / "train_cheXbert.csv")
    for name in ("train.csv", "valid.csv", "valid"):
        (root / name).rename(first / name)
    assert content(data_set(root)) == content(data_set(sets.chexpert))
    assert all("fracture" in cell for cell in data_set(root / "train_cheXbert.csv").table["labels"])


def test_chexpert_plus_has_png_files_reports_and_json_labels(sets, tmp_path, data_set):
    root, lines = tmp_path / "plus", []
    rows = [["path_to_image", "frontal_lateral", "section_findings", "split"]]
    for number, text in enumerate(["Big\nheart.", " \n"]):
        name = f"train/patient0000{number}/study1/view1_frontal"
        rows.append([f"{name}.jpg", "Frontal", text, "train"])
        sets.picture(root / f"PNG/{name}.png")
        shutil.copy(
            root / f"PNG/{name}.png", sets.picture(root / f"DICOM/{name}.png").with_suffix(".dcm")
        )
        (root / f"DICOM/{name}.png").unlink()
        labels = dict.fromkeys(OBSERVATIONS) | {"Edema": [1.0, -1.0][number]}
        lines.append(json.dumps({"path_to_image": f"{name}.jpg"} | labels))
    sets.table(root / "df_chexpert_plus_240401.csv", rows)
    (root / "impression_fixed.json").write_text("\n".join(lines))
    table = data_set(root).table
    assert table.select("report", "labels").rows() == [("Big heart.", "edema"), ("", "")]
    assert table["path"].str.ends_with(".png").all()


def test_padchest_gives_each_finding_the_places_of_its_sentence(sets, data_set):
    table = data_set(sets.padchest).table
    assert table["labels"][:6].to_list() == [
        "",
        "cardiomegaly\npleural effusion\tpleural\tright",
        "nodule\tleft upper lobe\tleft",
        "loculated pleural effusion\tbasal",
        "copd signs",
        None,
    ]
    assert (table["patient"].n_unique(), (table["path"] != "").all()) == (6, True)


WORDS = st.text("abc '", min_size=1, max_size=6).map(lambda text: "x" + "".join(text.split()))


@given(st.lists(st.tuples(WORDS, st.lists(WORDS, unique=True, max_size=2)), min_size=1, max_size=3))
def test_python_list_notation_and_packing_lose_nothing(sentences):
    cell = repr([[name, *(f"loc {place}" for place in places)] for name, places in sentences])
    findings = [Finding(name, tuple(places)) for name, places in sentences]
    assert padchest_findings(cell) == findings
    assert set(unpack(pack(findings))) == set(findings)


def test_nih_in_kaggles_folders_with_its_test_list(sets, data_set):
    table = data_set(sets.nih).table
    assert table["labels"][:3].to_list() == ["effusion\npleural thickening", "mass", ""]
    assert table["split"].to_list() == ["train"] * 5 + ["test"]
    assert (table["path"] != "").all()


def test_mimic_is_one_set_from_a_folder_or_a_zip(sets, data_set):
    data = data_set(sets.reports, sets.jpg)
    assert data.table.equals(data_set(sets.jpg, sets.zip).table)
    reports, labels = (column(data, name, "study") for name in ("report", "labels"))
    assert (reports["s50000001"], reports["s50000005"]) == (sets.mimic_text(1), "")
    assert (labels["s50000003"], labels["s50000004"]) == (None, "cardiomegaly")
    authors = data_set(sets.reports, sets.jpg, mimic_text="authors_code")
    assert column(authors, "report", "study") == {s: r or "No change." for s, r in reports.items()}


def test_mimics_reports_are_the_section_that_is_asked_for(sets, data_set):
    impression, both = (
        column(data_set(sets.reports, sets.jpg, section=name), "report", "study")
        for name in ("impression", "both")
    )
    assert set(impression.values()) == {"No change."}
    assert both["s50000001"] == f"{sets.mimic_text(1)} No change."
    assert both["s50000005"] == "No change."


def test_another_section_is_named_and_is_not_the_papers_test_set(sets, data_set, monkeypatch):
    official = len(data_set(sets.reports, sets.jpg).table.filter(split="test"))
    monkeypatch.setattr(mimic, "OFFICIAL_TEST_IMAGES", official)
    monkeypatch.setattr(index, "_code", lambda: "another reader")
    usual, other = (data_set(sets.reports, sets.jpg, section=x) for x in ("findings", "both"))
    assert usual.papers and "section" not in usual.choices
    assert not other.papers and other.choices.endswith("section=both")


def test_captions_and_tags_name_another_section(corpus):
    made = corpus({"section": "both"})
    assert "section=both" in made.tests[0].conventions
    assert made.description.count("section=both") == 2


def test_mimic_is_scored_by_image_or_by_its_frontal_one(sets, corpus):
    (images,), (studies,) = corpus().tests, corpus({"mimic_cases": "studies"}).tests
    assert (len(images.cases), len(studies.cases)) == (10, 7)
    assert all("-00000002-" in case.path.name for case in studies.cases)
    assert len({case.patient for case in images.cases}) == 4
    assert studies.conventions == "mimic_text=findings, mimic_cases=studies"
    assert not images.papers  # the official test split has 5,159 images


def test_r2gens_mimic_annotation_gives_the_same_cases(sets, tmp_path, corpus, data_set):
    annotation, root = {"train": [], "val": [], "test": []}, tmp_path / "r2gen"
    shutil.copytree(next(sets.jpg.rglob("2.1.0/files")), root / "images")
    for row in data_set(sets.reports, sets.jpg).table.filter(pl.col("report") != "").to_dicts():
        path, report = row["path"].rpartition("files/")[2], row["report"].replace(" ", "\n ")
        ids = {
            "id": row["id"],
            "study_id": int(row["study"][1:]),
            "subject_id": int(row["patient"][1:]),
        }
        annotation[row["split"]].append(ids | {"report": report, "image_path": [path]})
    (root / "annotation.json").write_text(json.dumps(annotation))
    ours, theirs = corpus().parts, corpus(reports=root, test=(root,)).parts
    assert [theirs[p] for p in ("validation", "test mimic_cxr")] == [
        ours["validation"],
        ours["test mimic_cxr"],
    ]


def test_the_three_iu_forms_agree(sets, data_set):
    kaggle, open_i, r2gen = (data_set(path) for path in (sets.kaggle, sets.open_i, sets.r2gen))
    assert [data.layout.split()[-2] for data in (kaggle, open_i, r2gen)] == [
        "Kaggle",
        "Open-i",
        "R2Gen",
    ]
    for name in ("report", "id", "split"):
        assert column(open_i, name, "study") == column(kaggle, name, "study")
        assert column(r2gen, name, "study").items() < column(kaggle, name, "study").items()
    assert column(open_i, "labels", "study") == column(kaggle, "labels", "study")
    found = [set(data.table.filter(pl.col("path") != "")["image"]) for data in (kaggle, open_i)]
    assert found[0] == found[1]
    assert r2gen.cases("test")["path"].str.contains(r"/[01]\.png$").all()


@pytest.mark.parametrize(
    "table",
    [
        "image,Sex,Pleural_Effusion,Covid,note\na.png,1,1.0,yes,x\nb.png,0,-1,,y\n",
        'Image;Labels\nb;No Finding\nimages\\a.jpg;"covid| Pleural effusion"\n',
        "image,labels\na.png,\"['COVID', 'pleural effusion']\"\nb.png,\n",
        "image,labels\na.png,\"('COVID', 'pleural effusion')\"\nb.png,[]\n",
    ],
)
def test_own_labels_in_columns_or_lists(sets, tmp_path, data_set, table):
    for name in "ab":
        sets.picture(tmp_path / f"mine/images/{name}.png")
    (tmp_path / "mine/Ward 7.csv").write_text(table)
    data = data_set(tmp_path / "mine")
    expected = {str(tmp_path / "mine/images/a.png"): "covid\npleural effusion"}
    assert column(data, "labels", "path") == expected | {str(tmp_path / "mine/images/b.png"): ""}
    assert (data.name, data.schema[:4]) == ("ward_7", "own-")


@pytest.mark.parametrize(
    ("name", "file", "old", "new", "message"),
    [
        ("chexpert", "train.csv", "Edema", "Oedema", "no column 'Edema'"),
        ("chexpert", "train.csv", "Path", "File", "no column 'Path'"),
        ("chexpert", "train.csv", "-1.0,", "2.0,", "expected 1, 0, -1 or blank"),
        ("chexpert", "valid.csv", "patient00011/", "", "a path that ends like"),
        ("padchest", "PADCHEST*", "PatientID", "Person", "no column 'PatientID'"),
        ("padchest", "PADCHEST*", "['normal'],", "normal,", "expected a list"),
        ("nih", "Data*", "Mass", "Mas", "label 'mas'"),
        ("jpg", "*split*", "validate", "holdout", "'holdout' in the column 'split'"),
        ("jpg", "*split*", ",50000001,", ",5E+07,", "expected a whole number"),
        (
            "reports",
            "s50000001.txt",
            "___F",
            "x" * 20_000,
            "longer than 20,000 characters: s50000001",
        ),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_table_is_refused_by_name(sets, copy, data_set, name, file, old, new, message):
    root = copy(getattr(sets, name))
    path = next(root.rglob(file))
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt") as before:
        text = before.read()
    with opener(path, "wt") as after:
        after.write(text.replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        data_set(root)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("name,text\na,b\n", "is in no known layout"),
        ("report\n", "has no rows"),
        ("image,a\n1,1\n2,0\n3,l\n", "'l' in the column 'a'"),
        ('image,labels\na,"[0, 1]"\nb,"[0, 0]"\n', "must hold names"),
        ("image,a\nx,1\nx,0\n", "repeats the id x"),
        ("report,PatientID\nA.,1.2E+37\n", "a spreadsheet has rounded"),
        ("report,patient\nA.,1\nB.,\n", "an id in every row"),
        (f"report\n{'x' * 20_001}\n", "longer than 20,000"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_own_table_is_refused(tmp_path, data_set, table, message):
    (tmp_path / "a.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        data_set(tmp_path / "a.csv")


def test_a_column_of_normals_alone_is_no_label(tmp_path, data_set):
    (tmp_path / "a.csv").write_text("image,normal\na,1\nb,0\n")
    assert data_set(tmp_path / "a.csv").table["labels"].to_list() == [None, None]


def test_a_folder_of_several_sets_is_refused(sets, data_set):
    with pytest.raises(InputError, match="holds several data sets"):
        data_set(sets.chexpert.parent)


def test_a_large_set_is_indexed_once_and_again_when_it_changes(sets, copy, data_set, monkeypatch):
    monkeypatch.setattr(index, "LARGE_INDEX", 10)
    reports, jpg = copy(sets.reports), copy(sets.jpg)
    first = data_set(reports, jpg)
    with monkeypatch.context() as patch:
        patch.setattr(mimic, "read", pytest.fail)
        again = data_set(reports, jpg)
    assert again.table.equals(first.table)
    assert vars(again) | {"table": 0} == vars(first) | {"table": 0}
    next(reports.rglob("s50000031.txt")).write_text(" FINDINGS: Amended.")
    assert column(data_set(reports, jpg), "report", "study")["s50000031"] == "Amended."
    lost = next(jpg.rglob("s50000031/*.jpg"))
    lost.unlink()
    assert column(data_set(reports, jpg), "path", "study")["s50000031"] == ""
    sets.picture(lost)
    assert column(data_set(reports, jpg), "path", "study")["s50000031"] == str(lost)


def test_a_large_index_follows_every_file_that_may_be_evaluated(
    sets, tmp_path, data_set, monkeypatch
):
    monkeypatch.setattr(index, "LARGE_INDEX", 2)
    paths = [sets.picture(tmp_path / f"elsewhere/{number}.png") for number in range(4)]
    whole = sets.table(tmp_path / "a/a.csv", [["image", "report"], *([p, "A."] for p in paths)])
    data_set(whole)
    paths[3].write_bytes(b"changed")
    assert data_set(whole).table["size"][3] == 7

    rows = [["image", "report", "split"], *([p, "A.", "val"] for p in paths)]
    paths[3].unlink()
    assert data_set(split := sets.table(tmp_path / "b/b.csv", rows)).table["path"][3] == ""
    sets.picture(paths[3])
    assert data_set(split).table["path"][3] == str(paths[3])


def test_a_large_index_follows_every_training_file(sets, copy, data_set, monkeypatch):
    monkeypatch.setattr(index, "LARGE_INDEX", 10)
    reports, jpg = copy(sets.reports), copy(sets.jpg)
    data_set(reports, jpg)
    next(reports.rglob("s50000007.txt")).write_text(" FINDINGS: Amended.")
    assert column(data_set(reports, jpg), "report", "study")["s50000007"] == "Amended."
    next(jpg.rglob("s50000009/*.jpg")).write_bytes(b"changed")
    assert column(data_set(reports, jpg), "size", "study")["s50000009"] == 7


def test_a_users_patient_folders_are_not_mimics(sets, tmp_path, data_set):
    sets.picture(tmp_path / "mine/p10/p10_frontal.png")
    sets.table(tmp_path / "mine/a.csv", [["image", "labels"], ["p10/p10_frontal.png", "mass"]])
    assert data_set(tmp_path / "mine").own


@pytest.mark.parametrize(("member", "message"), [("a.txt", "neither"), ("s1.txt", "Unpack it")])
def test_a_zip_without_readable_reports_is_refused(tmp_path, data_set, member, message):
    with zipfile.ZipFile(file := tmp_path / "mimic-cxr-reports.zip", "w") as archive:
        archive.writestr(member, " FINDINGS: Clear.")
        archive.infolist()[0].compress_type = 9  # Deflate64, as Windows writes large archives
    with pytest.raises(InputError, match=message):
        data_set(file)


@pytest.mark.parametrize(
    ("name", "file"), [("chexpert", "valid.csv"), ("kaggle", "annotation.json")]
)
def test_an_emptied_optional_file_is_refused_and_not_passed_over(sets, copy, data_set, name, file):
    folder = copy(getattr(sets, name))
    (folder / file).write_text("")
    with pytest.raises(InputError, match=file):
        data_set(folder)


def test_flags_as_numpy_writes_them_are_labels(sets, data_set, tmp_path):
    rows = [["image", "Edema"], *([f"{n}.png", f"{n - 1:.18e}"] for n in range(3))]
    table = data_set(sets.table(tmp_path / "own/ward.csv", rows)).table
    assert table["labels"].to_list() == ["", "", "edema"]
