"""Whose each study is, and so which split it is in."""

from collections.abc import Sequence

import polars as pl

from medcycle.errors import InputError
from medcycle.model.data.importing.account import Account
from medcycle.model.data.importing.tables import loose
from medcycle.model.data.readers import cells
from medcycle.model.data.readers.data_set import SPLITS
from medcycle.model.files import digest

FEWEST = 10  # studies, to say that most of them have one patient id
RISK = "so one patient could be in both training and test"
OURS, THEIRS = pl.col("ours"), pl.col("theirs")  # the headers' ids and the table's, to compare


def with_patients(rows: pl.DataFrame, named: bool, account: Account) -> pl.DataFrame:
    """Settles `patient` from the headers' and from `listed`, which is the table of reports'.

    PatientID is preferred. The table's column is taken if the user has `named` it, if the headers
    do not tell patients apart, or if they give one of its patients several ids.
    """
    rows = rows.with_columns(
        ours=loose(rows["patient"]), theirs=loose(rows["listed"].fill_null(""))
    )
    studies, source = rows.unique("study"), "the DICOM headers"
    both, usable = studies.drop_nulls(["ours", "theirs"]), _tell_apart(studies["theirs"])
    agree = 2 * (both["ours"] == both["theirs"]).sum() > len(both)
    # Pseudonyms may be new for each study, or for each site.
    merges = usable and not agree and _covers_several(both, "theirs", "ours")
    if not _tell_apart(studies["ours"]) and not usable:
        raise InputError(
            f"The DICOM headers do not tell the patients apart, {RISK}. Name the reports' column "
            "of patients with --patient-column. If each patient has one study, a copy of the "
            "accession numbers will do."
        )
    if not _tell_apart(studies["ours"]) or merges or (named and not agree):
        if not named and _tell_apart(studies["ours"]) and _covers_several(both, "ours", "theirs"):
            raise InputError(
                f"The table and the DICOM headers group the studies into other patients, {RISK}."
                " If the table is right, name its column with --patient-column."
            )
        rows, source = rows.with_columns(patient="listed", ours="theirs"), "the table of reports"
    elif agree:
        rows = rows.with_columns(
            patient=pl.when(OURS.is_null()).then("listed").otherwise("patient"),
            ours=pl.coalesce(OURS, THEIRS),
        )
        other = (OURS != THEIRS).fill_null(False)
        rows = account.without(rows, other, "shown", "studies whose report is of another patient")
    rows = account.without(rows, OURS.is_null(), "shown", "studies that name no patient")
    several = OURS.n_unique().over("study") > 1
    rows = account.without(rows, several, "shown", "studies that name several patients")
    account.taken.append(f"Patients: {rows['ours'].n_unique():,}, from {source}")
    return rows.with_columns(pl.col("patient").min().over("ours"))


def _tell_apart(ids: pl.Series) -> bool:
    """Not if they are absent, or mostly one such as ANONYMOUS."""
    counts = ids.drop_nulls().unique_counts().to_list()
    return bool(counts) and (sum(counts) < FEWEST or 2 * max(counts) <= sum(counts))


def _covers_several(studies: pl.DataFrame, one: str, other: str) -> bool:
    return studies[one].n_unique() < studies.n_unique([one, other])


def with_splits(rows: pl.DataFrame, shares: Sequence[float]) -> pl.DataFrame:
    """By a hash of the patient alone, so that no other row moves one."""
    train, val, _ = (share / sum(shares) for share in shares)

    def split(patient: str) -> str:
        place = int(digest(["split", patient]), 16) / 16**16
        return SPLITS[(place >= train) + (place >= train + val)]

    return rows.with_columns(split=cells.mapped(rows["ours"], split))
