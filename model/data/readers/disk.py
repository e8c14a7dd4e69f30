"""The files under a data set's folders, listed once."""

import os
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from medcycle.errors import InputError, examples
from medcycle.model.data.readers.data_set import first_of, stamp

# Of several files of one image, that of the earliest kind is read.
KINDS = ("png|jpe?g", "dcm|dicom", "tiff?|bmp|webp|jp2|j2k|jfif|p[gpn]m|gif|avif")
IMAGE_SUFFIX = rf"(?i)(\.({'|'.join(KINDS)}))+$"


def image_key(path: pl.Expr, parts: int = 1) -> pl.Expr:
    """The last parts of a path, in lower case. Converted copies change the extension, so it goes:
    images/1_IM-0001-4001.dcm.png is 1_im-0001-4001."""
    plain = path.str.replace_all("\\", "/", literal=True).str.to_lowercase()
    return plain.str.replace(IMAGE_SUFFIX, "").str.split("/").list.tail(parts).list.join("/")


def hidden(name: str) -> bool:
    """Such as the `._view1_frontal.jpg` that macOS leaves in archives."""
    return name.startswith((".", "__MACOSX"))


class Disk:
    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = folders
        self.unwanted: Collection[str] = ()  # names of folders that need no listing
        self.walked: dict[
            str, tuple[int, int]
        ] = {}  # each listed folder, and its stamp before that
        self.read: list[str] = []  # other files that were read or looked for, besides tables

    @cached_property
    def files(self) -> pl.DataFrame:
        """The column `path`, and `folder`: the number of the given folder that it is under."""
        paths, numbers, links = list[str](), list[int](), set[str]()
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
        """Adds `path` to rows, from the image file whose `key`, made of its path, is their `image`.

        Two of the given folders may each hold a copy, unless the sizes show that they differ.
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
            _refuse_rivals(found.filter(pl.col("image").is_duplicated()))
        found = first_of(found, "image").select("image", "path")
        located = rows.join(found, on="image", how="left", maintain_order="left")
        return located.with_columns(pl.col("path").fill_null(""))


def _refuse_rivals(files: pl.DataFrame) -> None:
    sizes = pl.Series("size", [stamp(path)[0] for path in files["path"]], pl.Int64)
    differ = pl.col("size").n_unique().over("image") > 1
    rivals = files.with_columns(sizes).filter(differ | (pl.len().over("image", "folder") > 1))
    if len(rivals):
        name = rivals["image"].sort()[0]
        copies = examples(rivals.filter(image=name)["path"].sort())
        raise InputError(f"Two files are the image {name}: {copies}. Keep one.")


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            # A name that is not valid text is in no table.
            return [e for e in entries if not hidden(e.name) and e.name.isprintable()]
    except OSError as error:
        if folder.endswith("lost+found"):
            return []
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from error


def _leads_elsewhere(link: str, top: Path, followed: set[str]) -> bool:
    target = Path(link).resolve()
    if str(target) in followed or target.is_relative_to(top) or top.is_relative_to(target):
        return False
    followed.add(str(target))
    return True
