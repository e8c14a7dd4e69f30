"""The folder named by --out: a place for each sweep, and its tables."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

from medcycle.errors import InputError

NAME = re.compile(r"\w[\w.-]{0,99}")


def out_folder(out: Path, data: Sequence[Path] = ()) -> Path:
    if set("?#%") & set(str(out.expanduser().resolve())):
        raise InputError(f"The path of --out ({out}) goes into a database URL: avoid ?, # and %.")
    return writable_folder(out, "--out", data)


def writable_folder(folder: Path, flag: str, data: Sequence[Path] = ()) -> Path:
    """The folder, made if need be. Absolute, because Ray's trials change directory."""
    folder = folder.expanduser().resolve()
    for source in data:
        if folder.is_relative_to(source.expanduser().resolve()):
            raise InputError(f"{flag} must lie outside the data folder {source}.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write to {flag} {folder}: {error.strerror}.") from error
    return folder


def check_name(out: Path, name: str, *, may_exist: bool = False) -> None:
    if not NAME.fullmatch(name):
        raise InputError(f"--name takes up to 100 letters, digits, _, - and . but not '{name}'.")
    if (out / "sweeps" / name).exists() and not may_exist:
        raise InputError(
            f"{out} already holds a sweep named {name}. Choose another --name, or --resume it."
        )


def folder_name(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name).lstrip(".-")[:100] or "sweep"


def new_sweep_folder(out: Path, name: str, taken: Collection[str] = ()) -> Path:
    """sweeps/NAME, or NAME-2, NAME-3 and so on: a sweep never overwrites another."""
    name = name if NAME.fullmatch(name) else folder_name(name)
    folders = (out / "sweeps" / (f"{name}-{n}" if n > 1 else name) for n in count(1))
    while True:
        folder = next(folders)
        with suppress(FileExistsError):
            if folder.name not in taken:
                folder.mkdir(parents=True)
                return folder


def write_files(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    try:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename or folder}: {error.strerror}.") from error
    return [folder / name for name in files]
