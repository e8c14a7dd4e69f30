"""Joins an export's images, reports and labels.

Whatever could be joined in two ways is left out and counted.
"""

import polars as pl

from medcycle.errors import InputError, examples
from medcycle.model.data.importing.log import ImportLog
from medcycle.model.data.importing.tables import KEY_WORDS, KEYS, comparable_ids

MOST_STUDIES = 20  # of one accession number. With more, it is a placeholder such as ANON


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
    """Returns two of a table's ids as examples, for a message."""
    shown = "spelt" if key == "accession" and "spelt" in table else key
    return examples(table[shown].drop_nulls().unique(maintain_order=True)[:2]) or "nothing"
