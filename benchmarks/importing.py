"""How `medcycle data import` grows, from 10,000 studies to 100,000.

    python -m benchmarks.importing [FOLDER]

It writes 220,000 small DICOM files to FOLDER, by default the temporary one, and removes them again.
Each study has two images and a report of its own, which the labeller labels. Real images are
larger, so it also times the check of a view on one file of a detector's size.
"""

import json
import os
import subprocess
import sys
import time
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from medcycle.model.data.images.views import frontal_scores
from medcycle.model.data.phantom import draw

STUDIES = (10_000, 100_000)
SMALL, FULL_SIZE = (32, 32), (2500, 2048)
STUDY, PATIENT, VIEW = "77777777", "88888888", "ZZ"  # replaced in one file's bytes
REPORT = (
    "EXAM: XR CHEST 2 VIEWS\nHISTORY: Cough, rule out pneumonia.\nCOMPARISON: None.\nFINDINGS: The "
    "heart size is normal. A nodule of {} mm lies {} mm above the left hilum. There is no pleural "
    "effusion or pneumothorax. The mediastinum and the bones are unremarkable.\nIMPRESSION: A lung "
    "nodule.\nElectronically signed by: Reader {} on 03/04/2025"
)


def _template(size: tuple[int, int] = SMALL) -> bytes:
    """Returns the bytes of one DICOM file, with stand-ins for its study, patient and view."""
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    data.SOPClassUID = uid.DigitalXRayImageStorageForPresentation
    data.Modality = "DX"
    greys = np.asarray(Image.fromarray(draw((), "benchmark")).resize(size), np.uint16)
    data.set_pixel_data(16 * greys, "MONOCHROME2", 12)
    data.WindowCenter, data.WindowWidth = 2048, 4096
    data.AccessionNumber, data.StudyInstanceUID = STUDY, f"1.2.1{STUDY}"
    data.PatientID = PATIENT
    data.ViewPosition = VIEW
    data.SOPInstanceUID = "1.2.4"
    file = BytesIO()
    data.save_as(file, enforce_file_format=True)
    return file.getvalue()


def write_export(folder: Path, count: int) -> None:
    """Writes a hospital's export of `count` studies: two DICOM files each, and one workbook."""
    template = _template()
    for number in range(count):
        place = folder / f"dicom/{number // 1000}/{number}"
        place.mkdir(parents=True)
        study = template.replace(PATIENT.encode(), b"%08d" % (1 + number // 2))
        study = study.replace(STUDY.encode(), b"%08d" % (1 + number))
        for view in ("PA", "LL"):
            (place / view).write_bytes(study.replace(VIEW.encode(), view.encode()))
    reports = [REPORT.format(*divmod(number, 400), number % 20) for number in range(count)]
    table = pl.DataFrame({"Accession": range(1, count + 1), "Report Text": reports})
    table.write_excel(folder / "reports.xlsx")


def measure(count: int, folder: str | None = None) -> dict[str, float]:
    """Imports an export of `count` studies, and returns the time and peak memory that it took."""
    with TemporaryDirectory(dir=folder) as scratch:
        write_export(Path(scratch), count)
        flags = ["--reports", "reports.xlsx", "--images", "dicom", "--out", "table.csv"]
        command = [sys.executable, "-m", "medcycle", "data", "import", *flags]
        began = time.perf_counter()
        _, status, used = os.wait4(subprocess.Popen(command, cwd=scratch, stdout=sys.stderr).pid, 0)
        seconds = time.perf_counter() - began
        assert not status and len(pl.read_csv(Path(scratch, "table.csv"))) == 2 * count
    return {
        "seconds": seconds,
        "cpu_seconds": used.ru_utime + used.ru_stime,
        "megabytes": used.ru_maxrss / 1024,
    }


def full_size_cpu_seconds(folder: str | None = None, count: int = 200) -> float:
    """Returns the CPU time to check the view of one full-size image whose file is in memory."""
    with TemporaryDirectory(dir=folder) as scratch:
        file = Path(scratch, "image")
        file.write_bytes(_template(FULL_SIZE))
        began = time.process_time()
        assert all(frontal_scores([str(file)] * count))
        return (time.process_time() - began) / count


if __name__ == "__main__":
    few, many = (measure(count, *sys.argv[1:2]) for count in STUDIES)
    ratios = {name: many[name] / few[name] for name in few}
    found = {STUDIES[0]: few, STUDIES[1]: many, "ratio": ratios}
    found["one full-size view"] = {"cpu_seconds": full_size_cpu_seconds(*sys.argv[1:2])}
    print(json.dumps(found, indent=2))
