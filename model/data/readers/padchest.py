"""Reads PadChest (Bustos et al., 2020)."""

import re
from functools import lru_cache

import polars as pl

from medcycle.model.data.findings import Finding, pack
from medcycle.model.data.readers import cells
from medcycle.model.data.readers.data_set import DataSet, index_table, left_out
from medcycle.model.data.readers.disk import Disk, image_key
from medcycle.model.data.readers.layouts import Layout
from medcycle.tabular import read_table

BY_SENTENCE = "LabelsLocalizationsBySentence"
POLARITY = "PhotometricInterpretation_DICOM"
COLUMNS = ("ImageID", "StudyID", "PatientID", "Projection", "Labels", BY_SENTENCE)
UNINFORMATIVE = ("unchanged", "exclude")  # they do not say whether the image is normal
LIST = r"(?is)^(\[.*\]|nan|none|)$"
BRACKET = re.compile(r"[\[\]]")


def read(layout: Layout, disk: Disk) -> DataSet:
    """Reads PadChest's images, labels with places, and Spanish excerpts, all as training rows."""
    path = layout.required("table")
    table = read_table(path, COLUMNS, ["Report", POLARITY])
    for column in ("Labels", BY_SENTENCE):
        cells.extracted(table[column], LIST, "a list such as ['cardiomegaly']", path)
    table = table.with_columns(cells.ids(table[name], path) for name in COLUMNS[:3])
    listed = len(table)
    if POLARITY in table:  # the makers' own code excludes these, whose polarity is not known
        table = table.filter(pl.col(POLARITY).str.to_uppercase() != "MONOCHROME1")
    by_sentence = cells.mapped(table[BY_SENTENCE], _labels)
    # One normal sentence does not make an image normal, so `Labels` decides where none is abnormal.
    whole = table["Labels"].set(by_sentence.fill_null("") != "", "")
    summed_up = whole.str.contains(r"\pL") & whole.str.starts_with("[")
    labels = cells.mapped(whole, _labels).zip_with(summed_up, by_sentence)
    notes = left_out({"MONOCHROME1 images": listed - len(table)})
    silent = (labels.is_null() & table["Labels"].str.contains("(?i)exclude|unchanged")).sum()
    if silent:
        notes += (f"Not labelled: {silent} images that have only 'exclude' or 'unchanged'.",)
    rows = table.select(
        image=image_key(pl.col("ImageID")),
        study="StudyID",
        patient="PatientID",
        view=cells.views(table["Projection"]),
        labels=labels,
        foreign=cells.one_line("Report") if "Report" in table else pl.lit(""),
    )
    rows = cells.distinct_rows(rows, "image", path).sort("image")
    rows = disk.locate(rows, image_key(pl.col("path")))
    return DataSet(
        name="padchest",
        title="PadChest",
        layout="PadChest",
        schema="padchest",
        table=index_table(rows, id=pl.col("image"), split=pl.lit("train")),
        notes=notes,
    )


def padchest_findings(cell: str) -> list[Finding] | None:
    """Parses a cell such as "[['nodule', 'loc left'], ['normal']]" as findings.

    Each label takes the places of its own sentence. A cell that says nothing gives None.
    """
    sentences = [s for s in map(_sentence, BRACKET.split(cell)) if s is not None]
    return [finding for sentence in sentences for finding in sentence] if sentences else None


@lru_cache(maxsize=2**16)
def _sentence(terms: str) -> list[Finding] | None:
    """Parses one sentence's quoted terms as findings, or returns None if they say nothing."""
    quoted = cells.quoted_texts(re.sub("[\u2018\u2019]", "'", terms))
    plain = [term for term in map(cells.plain, quoted) if term]
    places = tuple(dict.fromkeys(term[4:] for term in plain if term.startswith("loc ")))
    names = [term for term in plain if not term.startswith("loc ") and term not in UNINFORMATIVE]
    return [Finding(name, places) for name in names if name != "normal"] if names else None


def _labels(cell: str) -> str | None:
    return pack(padchest_findings(cell))
