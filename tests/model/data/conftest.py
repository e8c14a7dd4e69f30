"""Small invented data sets in the real layouts, with the real files' quirks."""

import csv
import gzip
import io
import json
import shutil
import tarfile
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from medcycle.harness.plan.data_flags import Sources, read_corpus, read_data_set
from medcycle.model.config.trial import DataSettings
from medcycle.model.data.phantom import describe, phantom_findings
from medcycle.model.labels.schema import OBSERVATIONS


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def write_picture(path, dtype=np.uint8):
    """Noise that the file's last three names decide."""
    path.parent.mkdir(parents=True, exist_ok=True)
    generator = np.random.default_rng(list("".join(path.parts[-3:]).encode()))
    Image.fromarray(generator.integers(0, np.iinfo(dtype).max, (20, 24), dtype)).save(path)
    return path


def flags(number, names=OBSERVATIONS):
    given = {
        "Cardiomegaly": ["1.0", "0.0", "-1.0", ""][number % 4],
        "Pleural Effusion": "1.0" if number % 3 == 0 else "",
        "Support Devices": "1.0" if number == 5 else "",
        "No Finding": "1.0" if number % 4 and number % 3 else "",
    }
    return [given.get(name, "") for name in names]


def make_chexpert(root):
    """Patients 1-10 train, each with a lateral if even; 11 and 12 valid. The root was renamed."""
    for split, patients in {"train": range(1, 11), "valid": (11, 12)}.items():
        rows = [["Path", "Sex", "Age", "Frontal/Lateral", "AP/PA", *OBSERVATIONS]]
        for number in patients:
            for view in ("view1_frontal", "view2_lateral")[: 2 - number % 2]:
                path = f"{split}/patient{number:05}/study1/{view}.jpg"
                position = ["Frontal", "AP"] if "frontal" in view else ["Lateral", ""]
                rows.append([f"CheXpert-v1.0-small/{path}", "Male", 60, *position, *flags(number)])
                write_picture(root / path).with_name(f"._{view}.jpg").write_bytes(b"\0\5\26\7")
        write_table(root / f"{split}.csv", rows)
    return root


PADCHEST = [  # Labels, LabelsLocalizationsBySentence, Report
    ("['normal']", "[['normal'], ['normal']]", " sin hallazg relev ."),
    (
        "['pleural effusion', ' cardiomegaly']",
        "[['pleural effusion', 'loc pleural', 'loc right'], ['normal'], [' cardiomegaly', '']]",
        "derram pleural derech . cardiomegali .",
    ),
    (
        "['nodule', 'unchanged']",
        "[['nodule', 'loc left upper lobe', 'loc left'], ['unchanged']]",
        "nodul lsi . sin cambi .",
    ),
    ("['loculated pleural effusion']", "['loculated pleural effusion', 'loc basal']", "derram ."),
    ("['COPD signs']", "", ""),
    ("", "", ""),
]


def make_padchest(root):
    """12 images, of which 2 have no labels; half lie in numbered folders."""
    header = ["", "ImageID", "ImageDir", "StudyID", "PatientID", "Projection", "Report", "Labels"]
    rows = [[*header, "LabelsLocalizationsBySentence", "labelCUIS"]]
    for number in range(12):
        labels, by_sentence, report = PADCHEST[number % 6]
        study, patient = 10**37 + number, 10**38 + number // 2
        name, view = f"{study}_x{number}.png", ["PA", "L", "AP_horizontal", "COSTAL"][number % 4]
        rows.append(
            [number, name, 54, study, patient, view, report, labels, by_sentence, "['C' 'D']"]
        )
        write_picture(root / ("54" if number % 2 else "") / name, np.uint16)
    write_table(root / "PADCHEST_chest_x_ray_images_labels_160K_01.02.19.csv.gz", rows)
    return root


def mimic_text(number):
    return describe(phantom_findings(f"mimic {number}"), str(number))


def make_mimic(reports, jpg):
    """Studies 0-19 train, 20-25 validate, 26-33 test; two a patient. Each fifth has no findings
    section, each even one has a lateral that sorts first, and study 3 has no labels."""
    jpg = jpg / "physionet.org/files/mimic-cxr-jpg/2.1.0"
    split = [["dicom_id", "study_id", "subject_id", "split"]]
    metadata, labels = (
        [["dicom_id", "ViewPosition"]],
        [["subject_id", "study_id", *sorted(OBSERVATIONS)]],
    )
    for number in range(34):
        study, subject = 50000000 + number, 10000000 + number // 2
        place = f"files/p10/p{subject}/s{study}"
        wrapped = mimic_text(number).replace(". ", ".\n ")
        findings = f" FINDINGS: \n \n {wrapped}\n \n" if number % 5 else ""
        (reports / place).parent.mkdir(parents=True, exist_ok=True)
        (reports / f"{place}.txt").write_text(
            f"{' ' * 33}FINAL REPORT\n EXAMINATION:  CHEST (PA AND LAT)\n \n INDICATION:  ___F\n \n"
            f"{findings} IMPRESSION: \n \n No change.\n"
        )
        for shot, view in ((2, "PA" if number != 1 else ""), (1, "LATERAL"))[: 2 - number % 2]:
            image = f"{number:08x}-0000000{shot}-aaaaaaaa-bbbbbbbb-cccccccc"
            part = "train" if number < 20 else "validate" if number < 26 else "test"
            split.append([image, study, subject, part])
            metadata.append([image, view])
            write_picture(jpg / place / f"{image}.jpg")
        labels += [[subject, study, *flags(number, sorted(OBSERVATIONS))]] if number != 3 else []
    for name, rows in {"split": split, "metadata": metadata, "chexpert": labels}.items():
        write_table(jpg / f"mimic-cxr-2.0.0-{name}.csv.gz", rows)
    with zipfile.ZipFile(reports.with_name("mimic-cxr-reports.zip"), "w") as archive:
        for path in reports.rglob("*.txt"):
            archive.write(path, path.relative_to(reports))


def make_nih(root):
    header = "Image Index,Finding Labels,Follow-up #,Patient ID,View Position,"
    lines = [header + "OriginalImage[Width,Height],OriginalImagePixelSpacing[x,y],"]
    for number in range(1, 7):
        labels = ["No Finding", "Effusion|Pleural_Thickening", "Mass"][number % 3]
        lines.append(f"{number:08}_000.png,{labels},0,{number},PA,2500,2048,0.1,0.1,")
        write_picture(root / f"images_00{number % 2 + 1}/images/{number:08}_000.png")
    (root / "Data_Entry_2017.csv").write_text("\n".join(lines))
    (root / "test_list.txt").write_text("00000006_000.png\n")
    (root / "BBox_List_2017.csv").write_text("Image Index,Finding Label\n")
    return root


def make_iu_forms(kaggle, open_i, r2gen):
    """The invented Kaggle folder's studies as Open-i and R2Gen give them."""
    reports = csv.DictReader((kaggle / "indiana_reports.csv").read_text().splitlines())
    annotation = json.loads((kaggle / "annotation.json").read_text())
    entries = {e["id"].split("_")[0]: e for split in annotation.values() for e in split}
    (open_i / "png").mkdir(parents=True)
    (open_i / "png/Thumbs.db").write_bytes(b"\0")
    with tarfile.open(open_i / "NLMCXR_reports.tgz", "w:gz") as archive:
        for row in reports:
            uid, images = row["uid"], ""
            entry = entries.get(f"CXR{uid}")
            for shot, path in enumerate(sorted(kaggle.glob(f"images/{uid}_*"))):
                name = ("CXR1_" if uid == "1" else "CXR") + path.name.removesuffix(".dcm.jpg")
                images += f'<parentImage id="{name}"><url>/hadoop/x.jpg</url></parentImage>'
                Image.open(path).save(open_i / "png" / f"{name}.png", compress_level=0)
                if entry and shot < 2:
                    entry.setdefault("image_path", []).append(f"{entry['id']}/{shot}.png")
                    (r2gen / "images" / entry["id"]).mkdir(parents=True, exist_ok=True)
                    shutil.copy(
                        open_i / "png" / f"{name}.png", r2gen / "images" / entry["image_path"][-1]
                    )
            terms = "".join(f"<major> {term} </major>" for term in row["MeSH"].split(";"))
            xml = (
                f'<?xml version="1.0" encoding="utf-8"?><eCitation><uId id="CXR{uid}"/><Abstract>'
                f'<AbstractText Label="COMPARISON"/><AbstractText Label="FINDINGS">'
                f"{row['findings']}</AbstractText></Abstract>"
                f"<MeSH>{terms}<automatic>x</automatic></MeSH>{images}</eCitation>"
            ).encode()
            member = tarfile.TarInfo(f"ecgen-radiology/{uid}.xml")
            member.size = len(xml)
            archive.addfile(member, io.BytesIO(xml))
    for folder in (open_i, r2gen):
        (folder / "annotation.json").write_text(json.dumps(annotation))


@pytest.fixture(scope="session")
def sets(tmp_path_factory, invented_iu):
    root = tmp_path_factory.mktemp("sets")
    make_mimic(root / "mimic-cxr", root / "mimic-cxr-jpg")
    make_iu_forms(invented_iu, root / "open_i", root / "r2gen")
    return SimpleNamespace(
        chexpert=make_chexpert(root / "chexpert"),
        padchest=make_padchest(root / "padchest"),
        nih=make_nih(root / "nih"),
        reports=root / "mimic-cxr",
        jpg=root / "mimic-cxr-jpg",
        zip=root / "mimic-cxr-reports.zip",
        kaggle=invented_iu,
        open_i=root / "open_i",
        r2gen=root / "r2gen",
        mimic_text=mimic_text,
        flags=flags,
        table=write_table,
        picture=write_picture,
    )


@pytest.fixture
def copy(tmp_path):
    return lambda folder: shutil.copytree(folder, tmp_path / "copies" / folder.name)


@pytest.fixture
def data_set(tmp_path):
    return lambda *paths, **changes: read_data_set(
        paths, tmp_path / "cache", DataSettings(**changes)
    )


@pytest.fixture
def corpus(sets, tmp_path):
    """By default the paper's set-up: CheXpert's images, and MIMIC-CXR in its two folders."""

    def read(settings=None, **flags):
        paper = {"images": (sets.chexpert,), "reports": sets.reports, "test": (sets.jpg,)}
        sources = Sources(**({} if "data" in flags else paper) | flags)
        return read_corpus(sources, tmp_path / "cache", DataSettings(**settings or {}))

    return read
