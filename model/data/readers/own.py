"""Reads a user's own table: `image` with labels in any schema, or `report`, or both.

Its labels are a list of names in one column, or a column of flags for each name.
"""

import os
import re
from pathlib import Path

import polars as pl

from medcycle.columns import EMPTY, PATIENT, STUDY, id_column
from medcycle.errors import InputError
from medcycle.model.data.findings import finding_names
from medcycle.model.data.readers import cells
from medcycle.model.data.readers.data_set import DataSet, index_table
from medcycle.model.data.readers.disk import Disk, image_key
from medcycle.model.data.readers.layouts import NAMES, Layout
from medcycle.model.files import digest
from medcycle.model.labels.schema import COMPETITION_FINDINGS, FINDINGS
from medcycle.tabular import header_names, read_table

IDS = {"patient": PATIENT, "study": STUDY}
KNOWN = ("image", "report", "labels", "foreign_report", "id", "split", "view", "labelled_by")
# Each is looked for in a path's last three parts, since a folder above may be named anything.
PATIENT_IN_PATH = (
    r"(?:^|/)((?:patient|subject|sub|pat|pid)[ _-]?[0-9]+)(?:[/_.-]|$)",  # as in CheXpert or BIDS
    r"(?:^|/)(p1[0-9]{7})/",  # MIMIC-CXR
)
PATIENT_IN_NIH_NAME = r"(?:^|/)(000[0-9]{5})_[0-9]{3}(?:\.|$)"
UNKNOWN_PATIENTS = (
    "Patients are not known, so leaks by patient were not checked, and intervals may be too "
    "narrow. Give each row a 'patient'."
)

NOT_LABELS = ("sex", "gender", "age", "index", "fold", "unnamed: 0")
UNLABELLED = ("?", "unknown", "unlabelled", "unlabeled", "not labelled", "not labeled")
# Cells that say that a label is not known. A blank may mean that too, or that it is absent.
UNKNOWN = (*UNLABELLED, *(word for word in EMPTY if word not in ("", "none")))


def read(layout: Layout, disk: Disk, views: str) -> DataSet:
    """Reads a user's table of images, labels and reports. `views` is the setting `data.views`."""
    path = layout.required("table")
    main = "image" if "image" in header_names(path) else "report"
    optional = [name for name in (*KNOWN, *IDS["patient"], *IDS["study"]) if name != main]
    table = read_table(path, [main], optional, rest=True)
    if table.is_empty():
        raise InputError(f"{path} has no rows.")
    others = [name for name in table.columns[1:] if name not in optional]
    labels, schema, notes = own_labels(table, others, path)
    rows = _parsed_cells(table, path).with_columns(labels=labels)
    # A row without an id is known by its content, so that the rows' order changes nothing.
    by_report = pl.format(
        "report-{}-{}",
        cells.mapped(rows["report"], digest),
        pl.col("report").cum_count().over("report"),
    )
    name = pl.when(pl.col("image") != "").then("image").otherwise(by_report)
    given = {}
    for unit, names in {"id": ("id",), **IDS}.items():
        column = id_column(table, names)
        if column is not None:
            given[unit] = cells.ids(column, path)
    if "patient" not in given:
        patients, patient_notes = patients_in_paths(rows["image"])
        notes += patient_notes
        if patients is not None:
            given["patient"] = patients
    rows = rows.with_columns(id=given.get("id", name))
    rows = rows.with_columns(study=given.get("study", pl.col("id")))
    rows = rows.with_columns(patient=given.get("patient", pl.col("study")))
    rows = cells.distinct_rows(rows, "id", path).sort("study", cells.FRONTAL_FIRST, "id")
    reported = rows.filter(pl.col("report") != "")
    if len(reported):  # a study has one report
        cells.distinct_rows(reported.select("study", "report"), "study", path)
    has_views = rows["view"].is_in(["frontal", "lateral"]).any()
    frontal_only = has_views and views == "frontal"
    if frontal_only:  # a study is one case, which has the id of its first row
        rows = rows.with_columns(pl.col("id").first().over("study", "split"))
    labellers = {*table["labelled_by"]} - {""} if "labelled_by" in table and schema else ()
    stem = path.name.partition(".")[0] if layout.folders[0] == path.parent else path.parent.name
    return DataSet(
        name=own_name(stem),
        title=path.name,
        layout="your own table",
        schema=schema,
        split_kind="its own split" if "split" in table else "",
        own=True,
        frontal_only=frontal_only,
        conventions=f"views={views}" if has_views else "",
        labelled_by=" and ".join(sorted(labellers)),
        identifiers=tuple(unit for unit in IDS if unit in given),
        table=index_table(locate_paths(rows, path.parent, disk)),
        notes=notes,
    )


def _parsed_cells(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Returns the columns image, report, foreign, view and split, with "" for an absent one."""
    rows = table.with_columns(**{name: pl.lit("") for name in KNOWN if name not in table})
    return rows.select(
        image=pl.col("image").str.replace_all("\\", "/", literal=True),
        report=cells.reports(rows["report"]),
        foreign=cells.one_line("foreign_report"),
        view=cells.free_text_views(rows["view"]),
        split=cells.chosen(rows["split"], cells.SPLIT_NAMES, path) if "split" in table else "split",
    )


def patients_in_paths(images: pl.Series) -> tuple[pl.Series | None, tuple[str, ...]]:
    """Returns the patient that each image's path names, and a note for the user.

    If any path names none, it returns None in place of the patients.
    """
    end = images.str.to_lowercase().str.replace_all("\\", "/", literal=True)
    end = end.str.split("/").list.tail(3).list.join("/")
    found = [end.str.extract(pattern) for pattern in PATIENT_IN_PATH]
    # Without the prefix, NIH's 00000007 would be patient 7 of another table.
    found.append("nih" + end.str.extract(PATIENT_IN_NIH_NAME))
    patients = pl.select(pl.coalesce(found)).to_series()
    if patients.has_nulls():
        return None, (UNKNOWN_PATIENTS,)
    return patients, (f"Patients were taken from the images' paths, such as {patients.min()!s}.",)


def own_name(stem: str) -> str:
    """Turns a file's or folder's name into a data set's name, for settings and metrics.

    It is never the name of a known data set, whose scores stand beside published ones.
    """
    name = re.sub("[^a-z0-9]+", "_", stem.lower()).strip("_") or "table"
    return f"own_{name}" if name in (*NAMES, "phantom", "all") else name


def locate_paths(rows: pl.DataFrame, folder: Path, disk: Disk) -> pl.DataFrame:
    """Adds the `path` of each row's `image`, or "" if no such file is found.

    An `image` is absolute, or relative to the folder or its images/. Failing that, it is the one
    file below the folder whose path ends the same way, whatever its extension.
    """

    def places(image: str) -> list[str]:
        return [image] if image[:1] == "/" else [f"{folder}/{image}", f"{folder}/images/{image}"]

    def exact(image: str) -> str:
        found = filter(os.path.isfile, places(image))
        return os.path.normpath(next(found, "")).removesuffix(".") if image else ""

    rows = rows.with_columns(path=cells.mapped(rows["image"], exact))
    lost = rows.filter((pl.col("path") == "") & (pl.col("image") != ""))
    disk.read += [place for image in lost["image"] for place in places(image)]
    lost = lost.select(listed="image", parts=pl.col("image").str.count_matches("/") + 1).unique()
    for (parts,), group in lost.group_by("parts"):
        keyed = group.with_columns(image=image_key(pl.col("listed"), parts))
        found = disk.locate(keyed, image_key(pl.col("path"), parts))
        path = pl.col("image").replace_strict(
            found["listed"], found["path"], default=pl.col("path")
        )
        rows = rows.with_columns(path=path)
    return rows


def own_labels(
    table: pl.DataFrame, others: list[str], path: Path
) -> tuple[pl.Series, str, tuple[str, ...]]:
    """Returns a user's packed labels, the name of their schema, and notes.

    `others` are the columns of no known meaning, among which flags are looked for.
    """
    columns = [] if "labels" in table else [c for c in others if _holds_flags(table[c])]
    findings = [column for column in columns if cells.plain(column) not in cells.NORMAL]
    if "labels" in table and not table["labels"].str.contains("(?i)^(nan)?$").all():
        labels = _from_lists(table["labels"])
        names = finding_names(labels)
        if names and all(re.match(cells.FLAG, name) for name in names):
            raise InputError(
                f"{path} has only flags such as 1 and 0 in the column 'labels', which must hold "
                "names. Give each label a column of its own, named after it."
            )
    elif any(table[column].str.contains(cells.STATED).any() for column in findings):
        names = {cells.plain(column) for column in findings}
        labels, unknown = label_flags(table.select(columns), path)
        incomplete = pl.select(pl.any_horizontal(unknown.get_columns())).to_series()
        labels = labels.set(incomplete, None)
        if labels.is_null().all():
            raise InputError(
                f"Every row of {path} has an unknown label, such as NaN, n/a or ?. Write 0 where a "
                "finding is absent, or remove the columns that are mostly unknown."
            )
    else:
        labels = pl.Series([None] * len(table), dtype=pl.String)
        names = set()
        columns = []
    ignored = [name for name in others if name not in columns]
    notes: tuple[str, ...] = ()
    if ignored:
        notes += (f"Not read as labels: the columns {', '.join(ignored)}.",)
    if labels.is_null().all():
        return labels, "", notes
    if count := labels.null_count():
        notes += (f"Not labelled: {count} rows in which some or all labels are unknown.",)
    blank = int(((table["labels"] == "") & (labels == "")).sum()) if "labels" in table else 0
    if blank:
        notes += (f"Read as normal: {blank} rows whose cell of labels is empty.",)
    return labels, _schema(names), notes


def label_flags(flags: pl.DataFrame, path: Path) -> tuple[pl.Series, pl.DataFrame]:
    """Returns the packed labels of a table of flags, and a table that marks the unknown cells.

    A row that states nothing is null if the table has another way to say "normal": zeros, or a
    column for it. CheXpert's labellers leave most cells blank, so there a blank is an absence.
    """
    marked_unknown = flags.select(pl.all().str.to_lowercase().is_in(UNKNOWN))
    flags = flags.select(column.set(marked_unknown[column.name], "") for column in flags)
    labels = cells.flagged_labels(flags, flags.columns, path)
    used = [column.name for column in flags if column.str.contains(cells.STATED).any()]
    findings = [name for name in used if cells.plain(name) not in cells.NORMAL]
    if not findings:
        return labels.clear(len(labels)), pl.DataFrame()

    stated = flags.select(pl.col(used).str.contains(cells.STATED))
    with_zeros = {x for x in used if (stated[x] & ~flags[x].str.contains(cells.PRESENT)).any()}
    filled = pl.select(pl.sum_horizontal(stated[x] | marked_unknown[x] for x in used)).to_series()
    # Where most rows fill every cell, a blank is a gap and no absence.
    is_dense = bool(with_zeros) and 2 * (filled == len(used)).sum() > (filled > 0).sum()
    is_chexpert = _schema({*map(cells.plain, flags.columns)} - {*cells.NORMAL}) == "chexpert"
    has_normal_column = not is_chexpert and len(findings) < len(used)
    unlabelled = (stated.sum_horizontal() == 0) & ((filled > 0) | is_dense | has_normal_column)
    unknown = (marked_unknown[x] | (~stated[x] & (is_dense and x in with_zeros)) for x in findings)
    return labels.set(unlabelled, None), pl.select(unknown)


def _schema(names: set[str]) -> str:
    """Names the schema of these labels: chexpert if they fit it, and else one from a hash."""
    least = {name.lower() for name in (*COMPETITION_FINDINGS, "Pneumothorax")}
    chexpert = least <= names <= {name.lower() for name in FINDINGS}
    return "chexpert" if chexpert else f"own-{digest(sorted(names))[:8]}"


def _holds_flags(column: pl.Series) -> bool:
    """Returns whether most of a column's filled cells are flags such as 1 and 0.

    Most is enough, so that a slip in a column of labels is refused and not ignored.
    """
    filled = column.filter(~column.str.to_lowercase().is_in(["", *UNKNOWN]))
    odd = filled.filter(~filled.str.contains(cells.FLAG))
    return column.name not in NOT_LABELS and 2 * len(odd) < max(len(filled), 1)


def _from_lists(column: pl.Series) -> pl.Series:
    """Packs a column of lists of names. An empty cell is normal, unless other rows say "normal"."""
    listed = {cell: _names(cell) for cell in column.unique()}
    says_normal = any(names and {*names} <= {*cells.NORMAL} for names in listed.values())

    def packed(cell: str) -> str | None:
        if not listed[cell]:
            return None if says_normal else ""
        return cells.listed_labels(name for name in listed[cell] if name not in UNKNOWN)

    return cells.mapped(column, packed)


def _names(cell: str) -> list[str]:
    """Splits a cell into names, written as a|b, a; b, a, b, ['a', 'b'] or one on each line."""
    quoted = []
    if cell.startswith(("[", "(", "{")):
        quoted = cells.quoted_texts(cell)
    separator = "[|;\n]" if re.search("[|;]", cell) else "[,\n]"
    names = quoted or re.split(separator, cell.strip("[]"))
    return [name for name in map(cells.plain, names) if name not in ("", "none")]
