"""Finds the chest radiographs in a tree of DICOM files, by their headers alone."""

import math
import warnings
from io import BytesIO
from itertools import islice
from pathlib import Path

import polars as pl
from pydicom import Dataset, dcmread
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian, SecondaryCaptureImageStorage

from medcycle.errors import InputError
from medcycle.model.data.images.decode import is_dicom
from medcycle.model.data.importing import ImportLog
from medcycle.model.data.readers.cells import stated_view
from medcycle.model.data.readers.disk import Disk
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


def read_headers(folder: Path, log: ImportLog) -> pl.DataFrame:
    """Returns each chest radiograph's path, view, accession, study_uid and patient, by path.

    Every other file under the folder is left out and logged.
    """
    if not folder.is_dir():
        raise InputError(f"--images {folder} is not a folder.")
    paths = Disk([folder]).files["path"].sort()
    if paths.is_empty():
        raise InputError(f"{folder} holds no files.")
    headers = map(_header, tracked(paths, len(paths), "Reading DICOM headers"))
    blocks = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pydicom warns of each value that breaks the standard
        while block := list(islice(headers, BLOCK)):
            blocks.append(pl.DataFrame(block, COLUMNS).fill_null(""))
    rows = pl.concat(blocks).with_columns(file=pl.col("path").str.strip_prefix(f"{folder}/"))
    for fault in sorted({*rows["fault"]} - {""}):
        rows = log.without(rows, pl.col("fault") == fault, "file", fault)
    kind = pl.col("modality").str.to_uppercase()
    # Pictures converted to DICOM are OT. Beside true radiographs, that is a scanned form.
    converted = kind.is_in(["OT", "SC"]) & ~kind.is_in(RADIOGRAPHS).any()
    radiograph = kind.is_in(RADIOGRAPHS) | converted
    repeated = ~pl.struct("study_uid", "instance", "view").is_first_distinct()
    copy = repeated & (pl.col("instance") != "")
    description = pl.concat_str("exam", "series", separator=" ")
    elsewhere = description.str.contains(ELSEWHERE) & ~description.str.contains(
        "(?i)chest|thorax|cxr"
    )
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
        rows = log.without(rows, bad, "file", what)
    if rows.is_empty():
        raise InputError(f"{folder} holds no chest radiograph in DICOM.{log.so_far}")
    return rows.select("path", "view", "accession", "study_uid", "patient")


def _header(path: str) -> dict[str, str]:
    """Returns the values of TAGS and the view from a file's header, or else a `fault`."""
    file = Path(path)
    try:
        if not is_dicom(file):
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
    """Returns the fewest bytes that a file's pixels can take, which is 0 if they are compressed."""
    syntax = data.file_meta.get("TransferSyntaxUID")
    if syntax not in (ImplicitVRLittleEndian, ExplicitVRLittleEndian):
        return 0
    return math.prod(data.get(name) or 0 for name in ("Rows", "Columns", "BitsAllocated")) // 8


def _view(data: Dataset) -> str:
    """Returns the view that a header states, or "".

    The first of the DESCRIPTIONS that states one decides, and else PatientOrientation.
    """
    position, codes, series = map(data.get, DESCRIPTIONS)
    texts = (position, *(code.get("CodeMeaning") for code in codes or ()), series)
    for text in texts:
        if view := stated_view(str(text or "")):
            return view
    # The patient's direction along the image's rows.
    along = "".join(data.get("PatientOrientation") or "")[:1]
    return {"L": "frontal", "R": "frontal", "A": "lateral", "P": "lateral"}.get(along, "")
