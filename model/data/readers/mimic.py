"""Reads MIMIC-CXR and MIMIC-CXR-JPG (Johnson et al., 2019).

The reports are in the first, and the split and the JPEGs in the second, so all the folders that are
given are read as one data set.
"""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import polars as pl

from medcycle.errors import InputError
from medcycle.model.config.trial import DataSettings
from medcycle.model.data.readers import cells
from medcycle.model.data.readers.data_set import (
    MAX_REPORT_CHARACTERS,
    DataSet,
    first_of,
    index_table,
    left_out,
    section_text,
    too_long,
)
from medcycle.model.data.readers.disk import Disk, image_key
from medcycle.model.data.readers.layouts import Layout
from medcycle.model.labels.schema import FINDINGS
from medcycle.model.labels.sections import MimicSections, mimic_sections
from medcycle.model.progress import tracked
from medcycle.tabular import read_table

NAME = "mimic_cxr"
TITLE = "MIMIC-CXR"
OFFICIAL_TEST_IMAGES = 5159
REPORT_FILE = r"(?:^|/)(s[0-9]+)\.txt$"
VIEW_CODE = "ViewCodeSequence_CodeMeaning"
BLOCK = 1000  # reports that one thread reads


def read(layout: Layout, disk: Disk, settings: DataSettings, training_images: bool) -> DataSet:
    """Reads whichever of MIMIC-CXR's reports, split, views, labels and images are at hand.

    Without `training_images`, their folders, which are three quarters of all, are not opened.
    """

    rows = _table(layout, "split", _split, "image")
    views = _table(layout, "metadata", _views, "image")
    labels = _table(layout, "labels" if "labels" in layout.files else "negbio", _labels, "study")
    if rows is not None and not training_images:
        trained = rows.filter((pl.col("split") == "train").all().over("study"))
        disk.unwanted = set(trained["study"])
    reports = _reports(layout, disk, settings)
    notes: tuple[str, ...] = ()
    if rows is None:
        if reports.is_empty():
            place = [*layout.folders, *layout.files.get("zip", [])][0]
            raise InputError(f"{place} has neither {TITLE}'s reports nor its split.")
        table = index_table(reports.sort("study"))
        papers = False
    else:
        rows = rows.join(reports, on="study", how="left")
        if views is None:
            rows = rows.with_columns(view=pl.lit(""))
        else:
            rows = rows.join(views, on="image", how="left")
        if labels is not None:
            rows = rows.join(labels, on="study", how="left")
        rows = rows.sort("study", cells.FRONTAL_FIRST, "image")
        case = "image" if settings.mimic_cases == "images" else "study"
        table = index_table(disk.locate(rows, image_key(pl.col("path"))), id=pl.col(case))
        if case == "study" and views is None and (table["path"] != "").any():
            raise InputError(
                "data.mimic_cases=studies takes each study's frontal image, so it needs "
                "mimic-cxr-2.0.0-metadata.csv.gz, from MIMIC-CXR-JPG, beside the split file."
            )
        papers = case == "image" and (rows["split"] == "test").sum() == OFFICIAL_TEST_IMAGES
        unlisted = len(reports.join(rows, on="study", how="anti"))
        notes = left_out({"reports that the split file does not list": unlisted})
        if viewless := rows["view"].null_count():
            notes += (f"The metadata table lacks {viewless} images, so their views are not known.",)
    found = {
        "reports": len(reports),
        "split": rows is not None,
        "images": (table["path"] != "").any(),
    }
    return DataSet(
        name=NAME,
        title=TITLE,
        layout=f"{TITLE}: {', '.join(name for name, there in found.items() if there)}",
        schema="" if labels is None or rows is None else "chexpert",
        split_kind="" if rows is None else "official split",
        papers=papers and settings.section == "findings",
        section=settings.section,
        conventions=f"mimic_text={settings.mimic_text}, mimic_cases={settings.mimic_cases}",
        sparse_reports=True,
        table=table,
        notes=notes,
    )


def _table(
    layout: Layout, role: str, reader: Callable[[Path], pl.DataFrame], key: str
) -> pl.DataFrame | None:
    """Reads the tables of one role as one, or returns None. Copies must agree on each `key`."""
    if not (paths := layout.files.get(role)):
        return None
    return cells.distinct_rows(pl.concat(map(reader, paths)), key, " with ".join(map(str, paths)))


def _study(column: pl.Series, path: Path) -> pl.Series:
    """Reads a column of study ids in the form "s50414267"."""
    return "s" + cells.whole_numbers(column, path, "s")


def _split(path: Path) -> pl.DataFrame:
    table = read_table(path, ["dicom_id", "study_id", "subject_id", "split"])
    return table.select(
        image=cells.ids(table["dicom_id"], path).str.to_lowercase(),
        study=_study(table["study_id"], path),
        patient="p" + cells.whole_numbers(table["subject_id"], path, "p"),
        split=cells.chosen(table["split"], cells.SPLIT_NAMES, path),
    )


def _views(path: Path) -> pl.DataFrame:
    """Reads each image's view from the metadata table: its ViewPosition, or else its view code."""
    table = read_table(path, ["dicom_id", "ViewPosition"], [VIEW_CODE])
    view = cells.views(table["ViewPosition"])
    if VIEW_CODE in table:  # some codes, such as "Erect", say nothing of the view
        view = view.zip_with(view != "", cells.views(table[VIEW_CODE]).replace("other", ""))
    return table.select(image=pl.col("dicom_id").str.to_lowercase(), view=view)


def _labels(path: Path) -> pl.DataFrame:
    """Reads each study's labels from the CheXpert or the NegBio table."""
    table = read_table(path, ["study_id", *FINDINGS])
    return table.select(
        study=_study(table["study_id"], path), labels=cells.flagged_labels(table, FINDINGS, path)
    )


def _reports(layout: Layout, disk: Disk, settings: DataSettings) -> pl.DataFrame:
    """Returns each study's `report`, from its text file, or else from a zip, or else a table."""

    def wanted(parts: MimicSections) -> str:
        if settings.mimic_text == "findings":
            return section_text(parts.findings, parts.impression, settings.section)
        return parts.findings or parts.last_paragraph or parts.impression

    files = disk.files.select(study=pl.col("path").str.extract(REPORT_FILE), file="path")
    files = first_of(files.drop_nulls(), "study")
    disk.read += files["file"].to_list()
    zips = (_read_zip(path, set(files["study"])) for path in layout.files.get("zip", []))
    contents = chain(_read_files(files.rows()), *zips)
    rows = [(study, wanted(_parsed(study, data))) for study, data in contents]
    tables = [pl.DataFrame(rows, {"study": pl.String, "report": pl.String}, orient="row")]
    for path in layout.files.get("sectioned", []):
        table = read_table(path, ["study", *MimicSections._fields])
        parts = table.select(map(cells.one_line, MimicSections._fields)).iter_rows()
        report = pl.Series([wanted(MimicSections(*row)) for row in parts], dtype=pl.String)
        table = table.select(study=_study(table["study"], path), report=report)
        tables.append(cells.distinct_rows(table, "study", path))
    return first_of(pl.concat(tables), "study")


def _parsed(study: str, data: bytes) -> MimicSections:
    """Splits a report file into sections. Raises InputError if it is too long or not UTF-8."""
    if len(data) > MAX_REPORT_CHARACTERS:
        raise too_long([study])
    try:
        return mimic_sections(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"The report {study}.txt is not UTF-8 text.") from error


def _read_files(files: Sequence[tuple[str, str]]) -> Iterator[tuple[str, bytes]]:
    """Yields each study with the bytes of its report file, which several threads read."""

    def read_block(start: int) -> list[tuple[str, bytes]]:
        block = []
        for study, path in files[start : start + BLOCK]:
            try:
                with open(path, "rb", buffering=0) as file:  # noqa: PTH123, for speed
                    block.append((study, file.read(MAX_REPORT_CHARACTERS + 1)))
            except OSError as error:
                raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        return block

    starts = range(0, len(files), BLOCK)
    pool = ThreadPoolExecutor(4)  # network disks answer slowly, but several readers at once
    try:
        for block in tracked(pool.map(read_block, starts), len(starts), "Reading reports"):
            yield from block
    finally:
        pool.shutdown(cancel_futures=True)


def _read_zip(path: Path, known: set[str]) -> Iterator[tuple[str, bytes]]:
    """Yields each study that is not `known` with its report's bytes, without unpacking the zip."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            for member in tracked(members, len(members), "Reading reports"):
                name = re.search(REPORT_FILE, member.filename)
                if name and name[1] not in known:
                    with archive.open(member) as file:
                        yield name[1], file.read(MAX_REPORT_CHARACTERS + 1)
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a whole zip file ({error}). Download it again.") from error
    except RuntimeError as error:  # a password, or a compression that Python lacks
        raise InputError(
            f"Cannot read {path} ({error}). Unpack it, and give the folder."
        ) from error
