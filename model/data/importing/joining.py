"""Joins an export's images, reports and labels by study, and settles patients and splits.

Whatever could be joined in two ways is left out and counted.
"""

from collections.abc import Sequence

import polars as pl

from medcycle.errors import InputError, examples
from medcycle.model.data.importing import ImportLog
from medcycle.model.data.importing.tables import KEY_WORDS, KEYS, comparable_ids
from medcycle.model.data.readers import cells
from medcycle.model.data.readers.data_set import SPLITS
from medcycle.model.files import digest

MOST_STUDIES = 20  # of one accession number. With more, it is a placeholder such as ANON
FEWEST = 10  # studies, to say that most of them have one patient id
RISK = "so one patient could be in both training and test"
# Patients' ids in comparable form. The first begins as the DICOM headers', and ends as the choice.
PATIENT_KEY = pl.col("patient_key")
TABLE_KEY = pl.col("table_key")


def as_studies(images: pl.DataFrame, log: ImportLog) -> pl.DataFrame:
    """Groups images into studies: adds each one's `study`, and `shown` to name it in messages.

    The study UID and the accession number become comparable ids, to join on. An accession number
    that cannot tell studies apart becomes null.
    """
    accession, uid = (pl.col(key).replace("", None) for key in ("accession", "study_uid"))
    images = images.with_columns(
        study=pl.coalesce(uid, accession), shown=pl.coalesce(accession, uid), spelt=accession
    )
    nameless = pl.col("study").is_null()
    images = log.without(images, nameless, "path", "images with no study UID or accession number")
    images = images.with_columns(**{key: comparable_ids(images[key]) for key in KEYS})
    # 0041 and 41 are two studies here, and one in a spreadsheet.
    unclear = pl.struct("spelt", "patient").n_unique().over("accession") > 1
    unclear |= pl.col("study").n_unique().over("accession") > MOST_STUDIES
    log.count(
        images.filter(unclear & pl.col("accession").is_not_null())["shown"],
        "accession numbers that stand for several patients, or differ only by zeros or case",
    )
    return images.with_columns(accession=pl.when(~unclear).then("accession"))


def joined(
    images: pl.DataFrame, table: pl.DataFrame, value: str, what: str, log: ImportLog
) -> pl.DataFrame:
    """Matches a table's rows to the images' studies, by study UID or else by accession number.

    Returns a row for each study to which the table gives one `value`: `study` and the table's other
    columns. `what` names the rows in messages.
    """
    table = table.with_row_index()
    studies = images.unique(["study", *KEYS], maintain_order=True)
    by_uid = studies.select("study", "study_uid").join(table, on="study_uid")
    # A study's own UID outranks a number that it may share with another.
    others = studies.join(by_uid, on="study", how="anti").select(
        "study", "accession", own="study_uid"
    )
    by_number = others.join(table.join(by_uid, on="index", how="anti"), on="accession")
    if len(by_uid):  # else one side's UIDs were made anew, as anonymisers do
        by_number = by_number.filter(pl.col("own").is_null() | pl.col("study_uid").is_null())
    by_number = by_number.drop("own")
    rows = pl.concat([by_uid, by_number], how="diagonal").sort("study", "index")
    if rows.is_empty():
        lines = [
            f"The table's {KEY_WORDS[key]}s look like {_some(table, key)}, and the images' like "
            f"{_some(images, key)}."
            for key in KEYS
            if table[key].count()
        ]
        lines = lines or ["The table's ids are all empty."]
        raise InputError(" ".join([f"None of the {what} matches an image.", *lines]) + log.so_far)
    log.count(table.join(rows, on="index", how="anti")["name"], f"{what} that match no image")
    differ = pl.col(value).n_unique().over("study") > 1
    if rows.select(differ.all()).item():
        raise InputError(
            f"Every study has several rows of {what} that differ, as {rows['name'][0]} has. Give "
            "one row for each study. Rows that are a report's lines need their number in 'line'."
        )
    rows = log.without(rows, differ, "name", f"studies whose rows of {what} differ")
    # Sorted, so that the order of the table's rows decides nothing.
    rows = rows.drop(*KEYS, "name", "index")
    return rows.sort(rows.columns).unique("study", keep="last", maintain_order=True)


def _some(table: pl.DataFrame, key: str) -> str:
    shown = "spelt" if key == "accession" and "spelt" in table else key
    return examples(table[shown].drop_nulls().unique(maintain_order=True)[:2]) or "nothing"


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
