"""Lists the files under a data set's folders, finds each listed image, and reads many at once."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import polars as pl

from medcycle.errors import InputError, examples
from medcycle.model.data.readers.data_set import first_of, stamp
from medcycle.model.progress import tracked

# Of several files of one image, that of the earliest kind is read.
KINDS = ("png|jpe?g", "dcm|dicom", "tiff?|bmp|webp|jp2|j2k|jfif|p[gpn]m|gif|avif")
IMAGE_SUFFIX = rf"(?i)(\.({'|'.join(KINDS)}))+$"
BLOCK = 256  # files that are handed to the threads at a time
T = TypeVar("T")


def image_key(path: pl.Expr, parts: int = 1) -> pl.Expr:
    """Returns the key by which an image is matched: its path's last `parts`, without the extension.

    It is in lower case: images/1_IM-0001-4001.dcm.png gives 1_im-0001-4001. The extension goes
    because converted copies change it.
    """
    plain = path.str.replace_all("\\", "/", literal=True).str.to_lowercase()
    return plain.str.replace(IMAGE_SUFFIX, "").str.split("/").list.tail(parts).list.join("/")


def hidden(name: str) -> bool:
    """Returns whether a file is hidden, like the `._view1.jpg` that macOS puts in archives."""
    return name.startswith((".", "__MACOSX"))


def read_files(read: Callable[[str], T], paths: Sequence[str], what: str) -> Iterator[T]:
    """Yields `read` of each path in order, from several threads. `what` titles the progress bar."""
    starts = range(0, len(paths), BLOCK)
    with ThreadPoolExecutor() as pool:
        for start in tracked(starts, len(starts), what):
            yield from pool.map(read, paths[start : start + BLOCK])


class Disk:
    """The files under some folders, listed once and only when they are needed."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = folders
        self.unwanted: Collection[str] = ()  # names of folders that need no listing
        # A cached index stays valid while these folders and files keep their stamps.
        self.walked: dict[str, tuple[int, int]] = {}  # each folder, stamped before its listing
        self.read: list[str] = []  # other files that were read or looked for, besides tables

    @cached_property
    def files(self) -> pl.DataFrame:
        """Every file's `path`, and as `folder` the number of the given folder that it is under."""
        paths: list[str] = []
        numbers: list[int] = []
        links: set[str] = set()
        for number, top in enumerate(self.folders):
            pending = [str(top)]
            while pending:
                folder = pending.pop()
                self.walked[folder] = stamp(folder)
                for entry in _entries(folder):
                    if entry.name in self.unwanted:
                        continue
                    if not entry.is_dir():
                        if not entry.is_symlink() or Path(entry.path).exists():
                            paths.append(entry.path)
                    elif not entry.is_symlink() or _leads_elsewhere(entry.path, top, links):
                        pending.append(entry.path)
            numbers += [number] * (len(paths) - len(numbers))
        return pl.DataFrame([paths, numbers], {"path": pl.String, "folder": pl.Int32}, orient="col")

    def locate(self, rows: pl.DataFrame, key: pl.Expr) -> pl.DataFrame:
        """Adds to each row the `path` of the file whose `key` equals the row's `image`, or "".

        `key` is computed from a file's path. Two of the given folders may each hold a copy of an
        image, unless their sizes show that they differ.
        """
        found = self.files.filter(pl.col("path").str.contains(IMAGE_SUFFIX))
        kind = pl.coalesce(
            pl.when(pl.col("path").str.contains(rf"(?i)\.({endings})$")).then(number)
            for number, endings in enumerate(KINDS)
        )
        found = found.select("path", "folder", image=key, kind=kind)
        found = found.join(rows, on="image", how="semi", maintain_order="left")
        if found["image"].n_unique() < len(found):
            found = found.filter(pl.col("kind") == pl.col("kind").min().over("image"))
            _refuse_ambiguous(found.filter(pl.col("image").is_duplicated()))
        found = first_of(found, "image").select("image", "path")
        located = rows.join(found, on="image", how="left", maintain_order="left")
        return located.with_columns(pl.col("path").fill_null(""))


class UndoubledDisk(Disk):
    """A Disk that lists a file once if a download holds it twice.

    Kaggle's downloads may hold their files in sample/, and again in sample/sample/.
    """

    @cached_property
    def files(self) -> pl.DataFrame:
        """The files, without those of an inner folder that the outer one has with the same size."""
        files = super().files
        for inner in self.walked:
            outer, _, name = inner.rpartition("/")
            if not outer.endswith(f"/{name}"):
                continue
            listed = set(files["path"])
            inside = files.filter(pl.col("path").str.starts_with(f"{inner}/"))["path"]
            twins = ((path, outer + path.removeprefix(inner)) for path in inside)
            copies = [a for a, b in twins if b in listed and stamp(a)[0] == stamp(b)[0]]
            files = files.filter(~pl.col("path").is_in(copies))
        return files


def _refuse_ambiguous(files: pl.DataFrame) -> None:
    """Raises InputError if files that match one image differ in size, or lie under one folder."""
    sizes = pl.Series("size", [stamp(path)[0] for path in files["path"]], pl.Int64)
    differ = pl.col("size").n_unique().over("image") > 1
    ambiguous = files.with_columns(sizes).filter(differ | (pl.len().over("image", "folder") > 1))
    if len(ambiguous):
        name = ambiguous["image"].sort()[0]
        copies = examples(ambiguous.filter(image=name)["path"].sort())
        raise InputError(f"Two files are the image {name}: {copies}. Keep one.")


def _entries(folder: str) -> list[os.DirEntry[str]]:
    """Lists a folder without its hidden entries. Raises InputError if it cannot be listed."""
    try:
        with os.scandir(folder) as entries:
            # A name that is not valid text is in no table.
            return [e for e in entries if not hidden(e.name) and e.name.isprintable()]
    except OSError as error:
        if folder.endswith("lost+found"):
            return []
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from error


def _leads_elsewhere(link: str, top: Path, followed: set[str]) -> bool:
    """Returns whether to follow a link to a folder: not into or above `top`, and never twice."""
    target = Path(link).resolve()
    if str(target) in followed or target.is_relative_to(top) or top.is_relative_to(target):
        return False
    followed.add(str(target))
    return True
