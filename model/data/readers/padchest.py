"""PadChest (Bustos et al., 2020)."""

import re
from functools import lru_cache

import polars as pl

from medcycle.model.data.data_set import DataSet, index_table, left_out
from medcycle.model.data.disk import Disk, image_key
from medcycle.model.data.readers import cells
from medcycle.model.data.readers.layouts import Layout
from medcycle.model.data.records import Finding, pack
from medcycle.tabular import read_table

BY_SENTENCE, POLARITY = "LabelsLocalizationsBySentence", "PhotometricInterpretation_DICOM"
COLUMNS = ("ImageID", "StudyID", "PatientID", "Projection", "Labels", BY_SENTENCE)
NOT_FINDINGS = ("normal", "unchanged", "exclude")  # skipped, as in the authors' code
LIST = r"(?is)^(\[.*\]|nan|none|)$"
SENTENCE = re.compile(r"\[([^\[\]]*)\]")


def read(layout: Layout, disk: Disk) -> DataSet:
    path = layout.one("table")
    assert path is not None
    table = read_table(path, COLUMNS, ["Report", POLARITY])
    for column in ("Labels", BY_SENTENCE):
        cells.extracted(table[column], LIST, "a list such as ['cardiomegaly']", path)
    table = table.with_columns(cells.ids(table[name], path) for name in COLUMNS[:3])
    listed = len(table)
    if POLARITY in table:  # the makers' own code excludes these, whose polarity is not known
        table = table.filter(pl.col(POLARITY).str.to_uppercase() != "MONOCHROME1")
    by_sentence = cells.mapped(table[BY_SENTENCE], _labels)
    whole = cells.mapped(table["Labels"].set(by_sentence.is_not_null(), ""), _labels)
    rows = table.select(
        image=image_key(pl.col("ImageID")),
        study="StudyID",
        patient="PatientID",
        view=cells.views(table["Projection"]),
        labels=pl.coalesce(by_sentence, whole),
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
        notes=left_out({"MONOCHROME1 images": listed - len(table)}),
    )


def padchest_findings(cell: str) -> list[Finding] | None:
    """ "[['nodule', 'loc left'], ['normal']]": each label takes the places of its own sentence."""
    sentences = [s for s in map(_sentence, SENTENCE.findall(cell)) if s is not None]
    return [finding for sentence in sentences for finding in sentence] if sentences else None


@lru_cache(maxsize=2**16)
def _sentence(terms: str) -> list[Finding] | None:
    quoted = re.findall(r"""'([^']*)'|"([^"]*)\"""", re.sub("[\u2018\u2019]", "'", terms))
    plain = [term for single, double in quoted if (term := cells.plain(single or double))]
    places = tuple(dict.fromkeys(term[4:] for term in plain if term.startswith("loc ")))
    names = [term for term in plain if not term.startswith("loc ")]
    return [Finding(name, places) for name in names if name not in NOT_FINDINGS] if names else None


def _labels(cell: str) -> str | None:
    return pack(padchest_findings(cell))
