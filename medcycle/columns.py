"""The names that users give their tables' columns, and the rules for reading ids.

Where a tuple holds several names for one thing, the first is preferred.
"""

from collections.abc import Sequence

import polars as pl

PATIENT = ("patient", "patient_id", "patientid", "subject", "subject_id", "subjectid")
STUDY = ("study", "study_id", "studyid")
# Columns that identify a report in a file to score or label. A data set has `id`, or else `image`.
REPORT_ID = ("id", "dicom_id", "study_id", "image", "study", "studyid", "image_id")
# Columns that hold a report's text: on either side, a model's, or a radiologist's.
REPORT = ("report", "report_impression", "caption")
PREDICTION = ("model_prediction", "prediction", "predict", "pred", "generated", "output")
REFERENCE = ("reference", "ground_truth", "gt")
SECTIONS = {name: (f"section_{name}", name) for name in ("findings", "impression")}
# Columns whose text may hold commas.
FREE_TEXT = (*REPORT, *PREDICTION, *REFERENCE, "foreign_report", "translation", "labels")

EMPTY = ("", "nan", "na", "n/a", "#n/a", "<na>", "null", "none")  # as programs write an empty cell
ROUNDED_ID = r"^[0-9]([.,][0-9]+)?[eE]\+[0-9]+$"  # a long number, after a spreadsheet saved it
_GROUPED = r"^[0-9]{1,3}([,. ][0-9]{3})+$"  # 12,345, or as other countries write it


def id_column(table: pl.DataFrame, names: Sequence[str]) -> pl.Series | None:
    """Returns the first of the named columns that holds any id, or None if none does.

    A cell such as "nan" or "null" becomes "".
    """
    for cells in (table[name] for name in names if name in table):
        # Among other pairs of letters, "NA" is someone's initials.
        empty = cells.str.to_lowercase().is_in(EMPTY)
        if not cells.filter(~empty).str.contains(r"^\p{L}{2}$").any():
            cells = cells.set(empty, "")
        if (cells != "").any():
            return cells
    return None


def plain_ids(cells: pl.Series) -> pl.Series:
    """Returns the ids without the ".0" that a spreadsheet adds to whole numbers."""
    cells = cells.str.normalize("NFKC")
    if (cells.str.contains(_GROUPED) & ~cells.str.ends_with(".000")).any():  # 1.000 is a thousand
        return cells
    return cells.str.replace(r"^([0-9]+)\.0+$", "$1")


def same_id(column: pl.Expr) -> pl.Expr:
    """Returns a key for matching ids that ignores case, leading zeros and thousands separators."""
    digits = column.str.replace_all("[,. ]", "")
    column = pl.when(column.str.contains(_GROUPED)).then(digits).otherwise(column)
    return column.str.to_lowercase().str.strip_chars_start("0")
