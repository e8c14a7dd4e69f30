"""Settles which patient each study belongs to, and so which split it is in."""

from collections.abc import Sequence

import polars as pl

from medcycle.errors import InputError
from medcycle.model.data.importing.log import ImportLog
from medcycle.model.data.importing.tables import comparable_ids
from medcycle.model.data.readers import cells
from medcycle.model.data.readers.data_set import SPLITS
from medcycle.model.files import digest

FEWEST = 10  # studies, to say that most of them have one patient id
RISK = "so one patient could be in both training and test"
# Patients' ids in comparable form. The first begins as the DICOM headers', and ends as the choice.
PATIENT_KEY = pl.col("patient_key")
TABLE_KEY = pl.col("table_key")


def with_patients(rows: pl.DataFrame, named: bool, log: ImportLog) -> pl.DataFrame:
    """Settles each row's `patient`, from the DICOM headers' id and the reports' id in `listed`.

    PatientID is preferred. The table's column is taken if the user has `named` it, if the headers
    do not tell patients apart, or if they give one of its patients several ids. The column
    `patient_key` ends up with the chosen ids in comparable form. Studies whose patient is unclear
    are left out.
    """
    rows = rows.with_columns(
        patient_key=comparable_ids(rows["patient"]),
        table_key=comparable_ids(rows["listed"].fill_null("")),
    )
    studies = rows.unique("study")
    both = studies.drop_nulls(["patient_key", "table_key"])
    headers_serve = _tell_apart(studies["patient_key"])
    table_serves = _tell_apart(studies["table_key"])
    agree = 2 * (both["patient_key"] == both["table_key"]).sum() > len(both)
    # Pseudonyms may be new for each study, or for each site.
    merges = table_serves and not agree and _covers_several(both, "table_key", "patient_key")
    source = "the DICOM headers"
    if not headers_serve and not table_serves:
        raise InputError(
            f"The DICOM headers do not tell the patients apart, {RISK}. Name the reports' column "
            "of patients with --patient-column. If each patient has one study, a copy of the "
            "accession numbers will do."
        )
    if not headers_serve or merges or (named and not agree):
        if not named and headers_serve and _covers_several(both, "patient_key", "table_key"):
            raise InputError(
                f"The table and the DICOM headers group the studies into other patients, {RISK}."
                " If the table is right, name its column with --patient-column."
            )
        rows = rows.with_columns(patient="listed", patient_key="table_key")
        source = "the table of reports"
    elif agree:
        rows = rows.with_columns(
            patient=pl.when(PATIENT_KEY.is_null()).then("listed").otherwise("patient"),
            patient_key=pl.coalesce(PATIENT_KEY, TABLE_KEY),
        )
        other = (PATIENT_KEY != TABLE_KEY).fill_null(False)
        rows = log.without(rows, other, "shown", "studies whose report is of another patient")
    rows = log.without(rows, PATIENT_KEY.is_null(), "shown", "studies that name no patient")
    several = PATIENT_KEY.n_unique().over("study") > 1
    rows = log.without(rows, several, "shown", "studies that name several patients")
    log.taken.append(f"Patients: {rows['patient_key'].n_unique():,}, from {source}")
    return rows.with_columns(pl.col("patient").min().over("patient_key"))


def _tell_apart(ids: pl.Series) -> bool:
    """Returns whether ids distinguish patients: not if they are absent, or mostly one like ANON."""
    counts = ids.drop_nulls().unique_counts().to_list()
    return bool(counts) and (sum(counts) < FEWEST or 2 * max(counts) <= sum(counts))


def _covers_several(studies: pl.DataFrame, one: str, other: str) -> bool:
    """Returns whether some id in the column `one` stands beside several ids in `other`."""
    return studies[one].n_unique() < studies.n_unique([one, other])


def with_splits(rows: pl.DataFrame, shares: Sequence[float]) -> pl.DataFrame:
    """Adds each row's `split` by a hash of its `patient_key`, so that no other row can move it."""
    train, val, _ = (share / sum(shares) for share in shares)

    def split(patient: str) -> str:
        place = int(digest(["split", patient]), 16) / 16**16
        return SPLITS[(place >= train) + (place >= train + val)]

    return rows.with_columns(split=cells.mapped(rows["patient_key"], split))
