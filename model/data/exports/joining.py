"""Joins an export's images, reports and labels, and splits them by patient.

Whatever could be joined in two ways is left out and counted.
"""

from collections.abc import Sequence

import polars as pl

from medcycle.errors import InputError, examples
from medcycle.model.data.data_set import SPLITS
from medcycle.model.data.exports.account import Account
from medcycle.model.data.exports.tables import KEY_WORDS, KEYS, loose
from medcycle.model.data.readers import cells
from medcycle.model.files import digest

FEWEST = 10  # studies, to say that most of them have one patient id


def as_studies(images: pl.DataFrame, account: Account) -> pl.DataFrame:
    """Adds `study`, and `shown` for messages. The keys become those to join on."""
    accession, uid = (pl.col(key).replace("", None) for key in ("accession", "study_uid"))
    images = images.with_columns(
        study=pl.coalesce(uid, accession), shown=pl.coalesce(accession, uid), spelt=accession
    )
    nameless = pl.col("study").is_null()
    images = account.without(
        images, nameless, "path", "images with no study UID or accession number"
    )
    images = images.with_columns(**{key: loose(images[key]) for key in KEYS})
    # 0041 and 41 are two studies here, and one in a spreadsheet.
    unclear = pl.struct("spelt", "patient").n_unique().over("accession") > 1
    account.count(
        images.filter(unclear & pl.col("accession").is_not_null())["shown"],
        "accession numbers that stand for several patients, or differ only by zeros or case",
    )
    return images.with_columns(accession=pl.when(~unclear).then("accession"))


def joined(
    images: pl.DataFrame, table: pl.DataFrame, value: str, what: str, account: Account
) -> pl.DataFrame:
    """`study` and the table's other columns, for each study that the table gives one `value`."""
    table, studies = table.with_row_index(), images.unique(["study", *KEYS], maintain_order=True)
    by_uid, by_number = (studies.select("study", key).join(table, on=key) for key in KEYS)
    # A study's own UID outranks a number that it may share with another.
    by_number = by_number.join(by_uid, on="study", how="anti").join(by_uid, on="index", how="anti")
    rows = pl.concat([by_uid, by_number], how="diagonal").sort("study", "index")
    if rows.is_empty():
        lines = [
            f"The table's {KEY_WORDS[key]}s look like {_some(table, key)}, and the images' like "
            f"{_some(images, key)}."
            for key in KEYS
            if table[key].count()
        ]
        lines = lines or ["The table's ids are all empty."]
        raise InputError(
            " ".join([f"None of the {what} matches an image.", *lines]) + account.so_far
        )
    account.count(table.join(rows, on="index", how="anti")["name"], f"{what} that match no image")
    differ = pl.col(value).n_unique().over("study") > 1
    if rows.select(differ.all()).item():
        raise InputError(
            f"Every study has several rows of {what} that differ, as {rows['name'][0]} has. Give "
            "one row for each study. Rows that are a report's lines need their number in 'line'."
        )
    rows = account.without(rows, differ, "name", f"studies whose rows of {what} differ")
    # Sorted, so that the order of the table's rows decides nothing.
    rows = rows.drop(*KEYS, "name", "index")
    return rows.sort(rows.columns).unique("study", keep="last", maintain_order=True)


def _some(table: pl.DataFrame, key: str) -> str:
    shown = "spelt" if key == "accession" and "spelt" in table else key
    return examples(table[shown].drop_nulls().unique(maintain_order=True)[:2]) or "nothing"


def with_patients(rows: pl.DataFrame, account: Account) -> pl.DataFrame:
    """Settles `patient` from the headers' and from `listed`, which is the table of reports'."""
    rows = rows.with_columns(
        ours=loose(rows["patient"]), theirs=loose(rows["listed"].fill_null(""))
    )
    studies = rows.unique("study")
    header = studies["ours"].drop_nulls()
    commonest = header.value_counts()["count"].max() if len(header) else 0
    blanked = len(studies) >= FEWEST and 2 * int(commonest) > len(studies)  # type: ignore[arg-type]
    if blanked or header.is_empty():
        if studies["theirs"].is_null().all():
            raise InputError(
                "The DICOM headers do not tell the patients apart, so one patient could be in both "
                "training and test. Name the reports' column of patients with --patient-column. If "
                "each patient has one study, a copy of the accession numbers will do."
            )
        account.taken.append(
            "Patients: from the table, as the DICOM headers do not tell them apart"
        )
        rows = rows.with_columns(patient="listed", ours="theirs")
    elif 2 * (studies["ours"] == studies["theirs"]).sum() > studies["theirs"].count():
        rows = rows.with_columns(
            patient=pl.when(pl.col("ours").is_null()).then("listed").otherwise("patient"),
            ours=pl.coalesce("ours", "theirs"),
        )
        other = (pl.col("ours") != pl.col("theirs")).fill_null(False)
        rows = account.without(rows, other, "shown", "studies whose report is of another patient")
    rows = account.without(rows, pl.col("ours").is_null(), "shown", "studies that name no patient")
    several = pl.col("ours").n_unique().over("study") > 1
    rows = account.without(rows, several, "shown", "studies that name several patients")
    return rows.with_columns(pl.col("patient").min().over("ours"))


def with_splits(rows: pl.DataFrame, shares: Sequence[float]) -> pl.DataFrame:
    """By a hash of the patient alone, so that no other row moves one."""
    train, val, _ = (share / sum(shares) for share in shares)

    def split(patient: str) -> str:
        place = int(digest(["split", patient]), 16) / 16**16
        return SPLITS[(place >= train) + (place >= train + val)]

    return rows.with_columns(split=cells.mapped(rows["ours"], split))
