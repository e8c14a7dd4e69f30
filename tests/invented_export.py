"""A hospital's export of invented studies, which a test may change before it is saved."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import xlsxwriter
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

SIGNERS = ("Quillfeather", "Okonkwo-Marsh")
SIGNED = "Electronically signed by: Tamsin {signer}, MD on 03/04/2025"
WHOLE = (
    "EXAM: XR CHEST 2 VIEWS\nHISTORY: Cough, rule out pneumonia.\nCOMPARISON: None.\n"
    "FINDINGS: {findings}\nIMPRESSION: {impression}\n" + SIGNED
)


def findings_of(number):
    heart = "The heart is enlarged." if number % 3 == 0 else "The heart size is normal."
    return f"{heart} {'Small left' if number % 4 == 0 else 'No'} pleural effusion."


def chest(view, seed=0):
    """A sketch of a "frontal" or a "lateral" radiograph, which each seed shifts a little."""
    generator = np.random.default_rng(seed)
    y, x = np.mgrid[-1:1:96j, -1:1:96j] + generator.uniform(-0.06, 0.06, (2, 1, 1))

    def blob(across, down, width, height):
        return np.exp(-((((x - across) / width) ** 2 + ((y - down) / height) ** 2) ** 2))

    if view == "frontal":
        lungs = blob(-0.38, -0.15, 0.27, 0.6) + blob(0.4, -0.15, 0.25, 0.6)
        greys = 210 * blob(0, 0.2, 1.1, 1.6) - 140 * lungs
    else:
        body, lung = blob(0.1 - 0.3 * y, 0.2, 0.7, 1.8), blob(0.15 - 0.3 * y, 0, 0.5, 0.5)
        heart = blob(-0.3, 0.35, 0.3, 0.3)
        greys = 230 * body - 120 * lung * (1 - heart)
    return (greys + generator.normal(10, 2, greys.shape)).clip(0, 255).astype(np.uint8)


def write_dicom(path, pixels=None, **tags):
    """By default the pixels are noise, which shows no view."""
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    data.SOPClassUID, data.Modality = uid.DigitalXRayImageStorageForPresentation, "DX"
    if pixels is None:
        generator = np.random.default_rng(list(str(path.parts[-3:]).encode()))
        pixels = generator.integers(256, size=(32, 32))
    data.set_pixel_data(pixels.astype(np.uint8), "MONOCHROME2", 8)
    for name, value in tags.items():
        delattr(data, name) if value is None else setattr(data, name, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)


def write_table(path, rows, **sheets):
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        return path
    with xlsxwriter.Workbook(path) as book:
        for name, content in (sheets | {"Data": rows}).items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(content):
                sheet.write_row(number, 0, row)
    return path


@dataclass
class Export:
    folder: Path
    images: dict = field(default_factory=dict)  # by file, its tags
    reports: list = field(default_factory=lambda: [["Accession", "MRN", "Report Text"]])
    labels: list = field(default_factory=lambda: [["Acc #", "Cardiomegaly", "Inpatient"]])

    def add(self, numbers):
        for n in numbers:
            study = {"AccessionNumber": f"{700 + n:08}", "PatientID": f"P{n // 2}"}
            study["StudyInstanceUID"] = f"1.2.3.{n}"
            self.images[f"{n}/a"] = study | {"ViewPosition": "LL"}
            self.images[f"{n}/b"] = study | {"ViewPosition": "PA"}
            text = WHOLE.format(
                findings=findings_of(n), impression="As above.", signer=SIGNERS[n % 2]
            )
            self.reports.append([700 + n, f"P{n // 2}", text])
            self.labels.append([f"{700 + n:08}", int(n % 3 == 0), n % 2])
        return self

    def flags(self, labelled=True, **sheets):
        for name, tags in self.images.items():
            write_dicom(self.folder / "dicom" / name, **tags)
        reports = write_table(self.folder / "reports.xlsx", self.reports, **sheets)
        labels = ["--labels", write_table(self.folder / "labels.csv", self.labels)]
        return ["--reports", reports, "--images", self.folder / "dicom", *labels * labelled]
