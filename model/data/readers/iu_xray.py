"""Reads IU X-ray (Demner-Fushman et al., 2016).

It comes in three forms: Open-i's XML files, Kaggle's two tables, and R2Gen's annotation.json. They
are joined on the uid, so each adds what another lacks.
"""

import tarfile
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from medcycle.columns import EMPTY
from medcycle.errors import InputError, examples
from medcycle.model.data.findings import Finding, pack
from medcycle.model.data.images import views
from medcycle.model.data.readers import cells
from medcycle.model.data.readers.data_set import (
    ON_DISK,
    SEEDED,
    SPLITS,
    DataSet,
    first_of,
    index_table,
    section_text,
    seeded_split,
)
from medcycle.model.data.readers.disk import Disk, hidden, image_key
from medcycle.model.data.readers.layouts import Layout
from medcycle.model.data.readers.r2gen import read_annotation
from medcycle.tabular import read_table

STANDARD_SIZES = (2069, 296, 590)
MAX_XML_BYTES = 1_000_000
SEEN_VIEWS = "Views were told from the pixels, since Kaggle's indiana_projections.csv gives none."


def read(layout: Layout, disk: Disk, section: str, cache: Path) -> DataSet:
    """Reads one section of IU X-ray's reports, and its images with their studies' MeSH terms.

    The split is that of annotation.json. Without that file, the complete studies get a seeded one.
    """
    annotation = layout.one("annotation")
    entries = _entries(annotation) if annotation else None
    form, source, studies, images = _studies_and_images(layout, disk, section, entries)
    notes: tuple[str, ...] = ()
    if (images["view"] == "").all() and (images["path"] != "").any():
        images = _with_seen_views(images, entries, cache)
        notes = (SEEN_VIEWS,)
    rows = studies.join(images, on="uid", how="left").sort(pl.col("uid").cast(int), "image")
    has_views = (images["view"] != "").any()

    papers = False
    if entries is None:
        shown = ON_DISK if (images["path"] != "").any() else pl.col("image").is_not_null()
        complete = rows.filter((pl.col("report") != "") & shown & (pl.col("view") != "lateral"))
        splits = seeded_split({int(uid) for uid in complete["uid"]})
        split = pl.col("uid").cast(int).replace_strict(splits, default=None, return_dtype=pl.String)
        rows = rows.with_columns(split=split, id=None)
        kind = SEEDED
    else:
        entries = first_of(entries, "uid").select("uid", "id", "split")
        absent = entries.filter(pl.col("split") != "train").join(studies, on="uid", how="anti")
        if len(absent):
            raise InputError(
                f"{annotation} names studies that {source} lacks: {examples(absent['uid'])}."
            )
        papers = tuple((entries["split"] == split).sum() for split in SPLITS) == STANDARD_SIZES
        kind = "standard test split" if papers else "split of its own annotation.json"
        rows = rows.join(entries, on="uid", how="left", maintain_order="left")
    section = section if "impression" in rows else "findings"  # which is all that R2Gen's form has
    if section != "findings":  # only now, so that a seeded split is the same for every section
        parts = rows.select("report", "impression").rows()
        texts = (section_text(findings, impression, section) for findings, impression in parts)
        rows = rows.with_columns(report=pl.Series(texts, dtype=pl.String))
        papers = False
    study = "CXR" + pl.col("uid")
    return DataSet(
        name="iu_xray",
        title="IU X-ray",
        layout=f"IU X-ray, {form} form",
        schema="mesh" if "labels" in rows else "",
        split_kind=kind,
        papers=papers,
        section=section,
        sparse_reports=section == "impression",
        frontal_only=has_views,
        conventions="" if has_views else "iu_image=first",
        table=index_table(
            rows, study=study, id=pl.coalesce("id", study), split=pl.col("split").fill_null("extra")
        ),
        notes=notes,
    )


def _studies_and_images(
    layout: Layout, disk: Disk, section: str, entries: pl.DataFrame | None
) -> tuple[str, Path | None, pl.DataFrame, pl.DataFrame]:
    """Returns the name and file of the best form at hand, its studies, and a list of the images.

    Each form may list the images. The first list is taken of which some file is on disk.
    """
    listings = []
    if projections := layout.one("projections"):
        listings.append(disk.locate(_projections(projections), _key(pl.col("path"))))
    if source := layout.one("reports"):
        form = "Kaggle"
        more = ["impression"] if section != "findings" else []
        studies = _studies(read_table(source, ["uid", "MeSH", "findings", *more]), source)
    elif source := layout.one("xml") or layout.one("archive"):
        form = "Open-i"
        studies, listed = _open_i(source)
        listings.append(disk.locate(listed, _key(pl.col("path"))))
    elif entries is not None:
        form = "R2Gen"
        studies = first_of(entries, "uid").select("uid", "report")
    else:
        raise InputError(f"{layout.folders[0]} has no indiana_reports.csv.")
    if entries is not None and (entries["image"] != "").any():
        listed = entries.select("uid", image=image_key(pl.col("image"), 2), view=pl.lit(""))
        listings.append(disk.locate(listed, image_key(pl.col("path"), 2)))
    if not listings:
        raise InputError(f"{layout.folders[0]} has no indiana_projections.csv.")
    images = next((found for found in listings if (found["path"] != "").any()), listings[0])
    return form, source, studies, images


def _with_seen_views(
    images: pl.DataFrame, entries: pl.DataFrame | None, cache: Path
) -> pl.DataFrame:
    """Fills in each image's view from its pixels.

    A validation or test study of annotation.json always keeps its best image as frontal.
    """
    paths = images.filter(ON_DISK)["path"].unique().sort().to_list()
    scores = views.cached_frontal_scores(paths, cache)
    score = pl.col("path").replace_strict(paths, pl.Series(scores, dtype=pl.Float64), default=None)
    evaluated = [] if entries is None else [*entries.filter(pl.col("split") != "train")["uid"]]
    needed = pl.col("uid").is_in(evaluated) & (score == score.max().over("uid"))
    view = pl.when(needed).then(pl.lit("frontal")).otherwise(views.seen_view(score, "uid"))
    return images.with_columns(view=view.fill_null(""))


def mesh_findings(cell: str) -> tuple[Finding, ...] | None:
    """Parses MeSH terms such as "Opacity/lung/left;Cardiomegaly". An uncoded study gives None."""
    terms = [
        [" ".join(part.split()) for part in term.strip(" .").split("/") if part.strip()]
        for term in unicodedata.normalize("NFKC", cell).lower().split(";")
    ]
    findings = [Finding(term[0], tuple(term[1:])) for term in terms if term]
    if cells.plain(cell) in EMPTY or not findings or Finding("no indexing") in findings:
        return None
    return tuple(finding for finding in findings if finding.name != "normal")


def _key(name: pl.Expr) -> pl.Expr:
    """Returns the key by which an image's name matches in both Kaggle's and Open-i's spelling.

    Kaggle's names are Open-i's without "CXR", and study 1 loses a doubled "1_" too.
    """
    return image_key(name).str.strip_prefix("cxr").str.replace("^1_1_", "1_")


def _studies(table: pl.DataFrame, source: Path) -> pl.DataFrame:
    """Parses a table with Kaggle's columns into a row for each study, with labels and report."""
    studies = table.select(
        uid=cells.whole_numbers(table["uid"], source, "CXR"),
        labels=cells.mapped(table["MeSH"], lambda cell: pack(mesh_findings(cell))),
        report=cells.reports(table["findings"]),
    )
    if "impression" in table:
        studies = studies.with_columns(impression=cells.reports(table["impression"]))
    return cells.distinct_rows(studies, "uid", source)


def _projections(path: Path) -> pl.DataFrame:
    """Reads each image's uid and view from Kaggle's indiana_projections.csv."""
    table = read_table(path, ["uid", "filename", "projection"])
    rows = table.select(
        uid=cells.whole_numbers(table["uid"], path),
        image=_key(pl.col("filename")),
        view=cells.chosen(table["projection"], cells.FRONTAL_OR_LATERAL, path),
    )
    return cells.distinct_rows(rows, "image", path)


def _entries(path: Path) -> pl.DataFrame:
    """Reads annotation.json and adds each entry's uid, which must stand in only one split."""
    entries = read_annotation(path)
    uid = cells.extracted(entries["id"], "^CXR0*([0-9]{1,9})(?:_|$)", "ids like CXR2_IM-0652", path)
    entries = entries.with_columns(uid=uid)
    twice = entries.filter(pl.col("split").n_unique().over("uid") > 1)["uid"]
    if len(twice):
        first, second, *_ = entries.filter(uid=twice[0])["split"].unique(maintain_order=True)
        raise InputError(f"{path} puts CXR{twice[0]} in both {first} and {second}.")
    return entries.unique(maintain_order=True)


def _open_i(source: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Reads Open-i's XML files, and returns a table of the studies and one of their images."""
    studies = []
    images = []
    for name, content in _xml_files(source):
        try:
            root = ElementTree.fromstring(content)
            (identity,) = root.iter("uId")
        except (ElementTree.ParseError, ValueError) as error:
            raise InputError(f"{name} in {source} is not an Open-i report: {error}.") from error
        uid = identity.get("id", "").removeprefix("CXR")
        terms = ";".join(term.text or "" for term in root.iterfind("MeSH/major"))
        texts = (f".//AbstractText[@Label='{label}']" for label in ("FINDINGS", "IMPRESSION"))
        studies.append((uid, terms, *(root.findtext(text) or "" for text in texts)))
        images += [(uid, image.get("id", ""), "") for image in root.iter("parentImage")]
    study_columns = dict.fromkeys(["uid", "MeSH", "findings", "impression"], pl.String)
    image_columns = dict.fromkeys(["uid", "image", "view"], pl.String)
    table = pl.DataFrame(studies, study_columns, orient="row")
    listed = pl.DataFrame(images, image_columns, orient="row")
    return _studies(table, source), listed.with_columns(_key(pl.col("image"))).unique()


def _xml_files(source: Path) -> Iterator[tuple[str, bytes]]:
    """Yields each XML file's name and bytes, from the unpacked folder or from the archive."""
    try:
        if source.is_dir():
            for path in source.glob("[!.]*.xml"):
                with path.open("rb") as unpacked:
                    yield path.name, unpacked.read(MAX_XML_BYTES)
            return
        with tarfile.open(source) as archive:
            for member in archive:
                wanted = member.name.endswith(".xml") and not hidden(Path(member.name).name)
                if wanted and member.isfile() and (file := archive.extractfile(member)):
                    yield member.name, file.read(MAX_XML_BYTES)
    except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
        raise InputError(f"Cannot read {source}: {error}. Download it again.") from error
