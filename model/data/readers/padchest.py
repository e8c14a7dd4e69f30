"""PadChest (Bustos et al., 2020)."""

import re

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
    by_sentence, whole = (cells.mapped(table[name], _labels) for name in (BY_SENTENCE, "Labels"))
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
    findings, labelled = [], False
    for sentence in re.findall(r"\[([^\[\]]*)\]", cell):
        quoted = re.findall(r"""'([^']*)'|"([^"]*)\"""", sentence.translate(_STRAIGHT))
        terms = [term for single, double in quoted if (term := cells.plain(single or double))]
        places = tuple(dict.fromkeys(term[4:] for term in terms if term.startswith("loc ")))
        names = [term for term in terms if not term.startswith("loc ")]
        findings += [Finding(name, places) for name in names if name not in NOT_FINDINGS]
        labelled |= bool(names)
    return findings if labelled else None


_STRAIGHT = str.maketrans("\u2018\u2019", "''")


def _labels(cell: str) -> str | None:
    return pack(padchest_findings(cell))
