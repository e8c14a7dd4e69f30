"""Reads a file of translated reports, which serve as pseudo-reports (PadChest-Xlate)."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from medcycle.errors import InputError, examples
from medcycle.model.data.readers.data_set import MAX_REPORT_CHARACTERS, too_long
from medcycle.model.data.readers.disk import image_key
from medcycle.tabular import read_table

CACHE_FORMAT = 1


@dataclass(frozen=True)
class Translations:
    """The English text of each image's foreign report, and what translated them."""

    texts: pl.Series  # row for row with the images; "" for one with no report
    translator: str


def translations_file(source: str, cache: Path) -> Path:
    """Returns the path in the cache at which `medcycle data translate` leaves its result."""
    return cache / f"translations-v{CACHE_FORMAT}" / f"{source}.csv"


def read_translations(file: Path, images: pl.DataFrame) -> Translations:
    """Finds the translation of each image's report in a table. Raises InputError if one is absent.

    The table has a column `translation`, and either the original `report` or the image's name.
    """
    keys = ["report", "ImageID", "image"]
    table = read_table(file, ["translation"], [*keys, "translator"])
    key = next((name for name in keys if name in table), None)
    if key is None:
        raise InputError(f"{file} needs a column 'report' or 'ImageID' beside 'translation'.")

    def matched(column: str) -> pl.Expr:
        """Normalises a column of reports, or of images' names, so that it can be joined on."""
        if key == "report":
            return pl.col(column).str.replace_all(r"\s+", " ").str.to_lowercase()
        return image_key(pl.col(column))

    known = table.filter(pl.col("translation") != "").select("translation", match=matched(key))
    known = known.unique(maintain_order=True)
    twice = known.filter(pl.col("match").is_duplicated())["match"].unique()
    if len(twice):
        raise InputError(f"{file} has two translations for {examples(twice.str.head(40), 3)}.")
    long = known.filter(pl.col("translation").str.len_chars() > MAX_REPORT_CHARACTERS)
    if len(long):
        raise too_long(long["match"].str.head(40))
    rows = images.select("path", "foreign", match=matched("foreign" if key == "report" else "path"))
    if key != "report" and rows["match"].n_unique() < len(rows):
        raise InputError(f"Images in different folders share a name, so {file} needs 'report'.")
    rows = rows.join(known, on="match", how="left", maintain_order="left")
    absent = rows.filter((pl.col("foreign") != "") & pl.col("translation").is_null())
    if len(absent):
        raise InputError(
            f"{file} lacks the translation for {examples(absent['path'], 3)}. Add them, or run "
            "`medcycle data translate`."
        )
    named = sorted(set(table["translator"]) - {""}) if "translator" in table else []
    return Translations(rows["translation"].fill_null(""), ", ".join(named) or f"file {file.name}")
