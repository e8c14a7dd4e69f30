"""Tells image files apart by their content, without reading a terabyte of them at each start."""

import hashlib
from pathlib import Path

import polars as pl

from medcycle.columns import same_id
from medcycle.errors import InputError
from medcycle.model.data.caching import cached_json, table_digest
from medcycle.model.data.readers.data_set import DataSet
from medcycle.model.data.readers.disk import read_files
from medcycle.model.files import file_digest

LARGE = 20_000  # rows; a larger set of training images is not hashed
SAMPLE = 4096  # bytes


def file_digests(files: pl.DataFrame, cache: Path, *, sample: bool = False) -> pl.Series:
    """Returns a hash of each file or, with `sample`, of a few of its bytes.

    The hashes are cached for as long as the files keep their sizes and times.
    """

    def read(path: str) -> str:
        try:
            return (_sample_digest if sample else file_digest)(Path(path))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error

    def compute() -> list[str]:
        return list(read_files(read, files["path"].to_list(), "Hashing images"))

    key = table_digest(files.select("path", "size", "mtime"))
    kind = "samples" if sample else "digests"
    return pl.Series("digest", cached_json(cache, kind, key, compute), pl.String)


def with_identities(images: pl.DataFrame, cache: Path) -> pl.DataFrame:
    """Adds two columns that identify each image: `content` and `key`.

    `content` is the same in every copy of a file, and serves fingerprints. `key` changes whenever
    the file does, and serves caches. A large set is known by names, sizes and times, not by hashes.
    """
    if len(images) <= LARGE:
        digests = file_digests(images, cache)
        return images.with_columns(content=digests, key=digests)
    content = pl.format("{} {}", "image", "size")
    return images.with_columns(content=content, key=pl.format("{} {}", content, "mtime"))


def id_marks(source: DataSet, rows: pl.DataFrame) -> pl.Series:
    """Returns a mark for each study and patient of these rows, if the data set has real ids."""
    marks = [pl.Series([], dtype=pl.String)]
    for unit in (unit for unit in ("study", "patient") if unit in source.identifiers):
        key = same_id(pl.col(unit)) if source.own else pl.col(unit)
        marks.append(rows.select(pl.lit(f"{source.family} {unit} ") + key).to_series().unique())
    return pl.concat(marks).drop_nulls()


def case_marks(source: DataSet, rows: pl.DataFrame) -> pl.Series:
    """Adds to the ids of test or validation cases the marks that a large set's images go by."""
    files = rows.select(pl.format("image {} {}", "image", "size")).to_series()
    return pl.concat([id_marks(source, rows), files])


def same_files(
    one: pl.DataFrame, other: pl.DataFrame, cache: Path, *, public: bool
) -> list[tuple[str, str]]:
    """Returns the pairs of paths, one from each table, whose files have equal bytes.

    Only files that agree in size and in a sample are read whole. Nobody renames the files of
    `public` data sets, so between two large ones the names must agree too. That saves opening half
    a million files.
    """
    one = one.filter(pl.col("size") > 0).select("path", "size", "mtime")
    other = other.filter(pl.col("size") > 0).select("path", "size", "mtime")
    on = [pl.col("size")]
    if public and min(len(one), len(other)) > LARGE:
        on.append(pl.col("path").str.split("/").list.last())
    for sample in (True, False):
        one = one.join(other, on=on, how="semi", maintain_order="left")
        other = other.join(one, on=on, how="semi", maintain_order="left")
        if one.is_empty():
            return []
        one = one.with_columns(file_digests(one, cache, sample=sample))
        other = other.with_columns(file_digests(other, cache, sample=sample))
        on = [pl.col("size"), pl.col("digest")]
    same = one.join(other.unique("digest", keep="first"), on="digest", maintain_order="left")
    return same.select("path", "path_right").rows()


def _sample_digest(path: Path) -> str:
    """Returns a hash of some bytes from the middle of a file, where the pixels are."""
    with path.open("rb") as file:
        file.seek(path.stat().st_size // 2)
        return hashlib.sha256(file.read(SAMPLE)).hexdigest()[:16]
