"""The chest radiographs in a tree of DICOM files, known by their headers alone."""

import math
import warnings
from io import BytesIO
from pathlib import Path

import polars as pl
from pydicom import Dataset, dcmread
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian, SecondaryCaptureImageStorage

from medcycle.errors import InputError
from medcycle.model.data.images.decode import is_dicom
from medcycle.model.data.importing.account import Account
from medcycle.model.data.readers.disk import Disk
from medcycle.model.data.readers.views import stated_view
from medcycle.model.progress import tracked

TAGS = {
    "accession": "AccessionNumber",
    "study_uid": "StudyInstanceUID",
    "patient": "PatientID",
    "instance": "SOPInstanceUID",
    "modality": "Modality",
    "class": "SOPClassUID",
    "part": "BodyPartExamined",
    "exam": "StudyDescription",
    "series": "SeriesDescription",
    "intent": "PresentationIntentType",
    "rows": "Rows",
    "frames": "NumberOfFrames",
}
DESCRIPTIONS = ("ViewPosition", "ViewCodeSequence", "SeriesDescription")
READ = [*TAGS.values(), *DESCRIPTIONS, "PatientOrientation", "Columns", "BitsAllocated"]
COLUMNS = dict.fromkeys(["path", "fault", "view", *TAGS], pl.String)
RADIOGRAPHS = ("CR", "DX", "DR", "RG", "XR", "")
CHEST = "(?i)^$|chest|thora[xc]|torax|lung|heart|rib|port|unknown"
ELSEWHERE = (
    r"(?i)(\b|_)(abd|kub|pelvi|hip|knee|ankle|foot|hand|wrist|elbow|shoulder|femur|tibia|humerus"
    r"|forearm|finger|spine|skull|neck)"
)
BLOCK = 1000  # files, whose headers are held as Python objects


def read_headers(folder: Path, account: Account) -> pl.DataFrame:
    """path, view, accession, study_uid and patient, in order of path."""
    if not folder.is_dir():
        raise InputError(f"--images {folder} is not a folder.")
    paths = Disk([folder]).files["path"].sort()
    if paths.is_empty():
        raise InputError(f"{folder} holds no files.")
    blocks, block = [], []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pydicom's, of each value that breaks the standard
        for number, path in enumerate(tracked(paths, len(paths), "Reading DICOM headers"), 1):
            block.append(_header(path))
            if number % BLOCK == 0 or number == len(paths):
                blocks.append(pl.DataFrame(block, COLUMNS).fill_null(""))
                block = []
    rows = pl.concat(blocks).with_columns(file=pl.col("path").str.strip_prefix(f"{folder}/"))
    for fault in sorted({*rows["fault"]} - {""}):
        rows = account.without(rows, pl.col("fault") == fault, "file", fault)
    kind = pl.col("modality").str.to_uppercase()
    # Pictures converted to DICOM are OT. Beside true radiographs, that is a scanned form.
    radiograph = kind.is_in(RADIOGRAPHS) | (
        kind.is_in(["OT", "SC"]) & ~kind.is_in(RADIOGRAPHS).any()
    )
    copy = ~pl.struct("study_uid", "instance", "view").is_first_distinct() & (
        pl.col("instance") != ""
    )
    said = pl.concat_str("exam", "series", separator=" ")
    elsewhere = said.str.contains(ELSEWHERE) & ~said.str.contains("(?i)chest|thorax|cxr")
    captured = pl.col("class").str.starts_with(SecondaryCaptureImageStorage)
    for what, bad in {
        "DICOM files that hold no image": pl.col("rows") == "",
        "images of another modality than radiography": ~radiograph,
        "screen captures beside radiographs": captured & ~captured.all().over("study_uid"),
        "files of several frames": pl.col("frames").cast(int, strict=False).fill_null(1) > 1,
        "raw images, marked FOR PROCESSING": pl.col("intent") == "FOR PROCESSING",
        "images of another body part": ~pl.col("part").str.contains(CHEST) | elsewhere,
        "second copies of an image": copy,
    }.items():
        rows = account.without(rows, bad, "file", what)
    if rows.is_empty():
        raise InputError(f"{folder} holds no chest radiograph in DICOM.{account.so_far}")
    return rows.select("path", "view", "accession", "study_uid", "patient")


def _header(path: str) -> dict[str, str]:
    try:
        if not is_dicom(file := Path(path)):
            return {"path": path, "fault": "files that are not DICOM"}
        with file.open("rb") as opened:
            lacks_preamble = opened.read(4) == b"DICM"
            opened.seek(0)
            source = BytesIO(bytes(128) + opened.read()) if lacks_preamble else opened
            data = dcmread(source, stop_before_pixels=True, force=True, specific_tags=READ)
            if file.stat().st_size + 128 * lacks_preamble - source.tell() < _pixel_bytes(data):
                return {"path": path, "fault": "files that are cut short"}
        values = {name: str(data.get(tag) or "").strip(" \0") for name, tag in TAGS.items()}
        return values | {"path": path, "view": _view(data)}
    except Exception:  # pydicom raises almost anything on a damaged file
        return {"path": path, "fault": "files that cannot be read"}


def _pixel_bytes(data: Dataset) -> int:
    """At least. Of compressed pixels, nothing can be said."""
    if data.file_meta.get("TransferSyntaxUID") not in (
        ImplicitVRLittleEndian,
        ExplicitVRLittleEndian,
    ):
        return 0
    return math.prod(data.get(name) or 0 for name in ("Rows", "Columns", "BitsAllocated")) // 8


def _view(data: Dataset) -> str:
    # The first of the DESCRIPTIONS that states a view decides, and else PatientOrientation.
    position, codes, series = map(data.get, DESCRIPTIONS)
    texts = (position, *(code.get("CodeMeaning") for code in codes or ()), series)
    if view := next(filter(None, (stated_view(str(text or "")) for text in texts)), ""):
        return view
    # The patient's direction along the image's rows.
    along = "".join(data.get("PatientOrientation") or "")[:1]
    return {"L": "frontal", "R": "frontal", "A": "lateral", "P": "lateral"}.get(along, "")
