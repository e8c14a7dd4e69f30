"""The folder named by --out: a place for each sweep, and its tables."""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from medcycle.errors import InputError
from medcycle.harness.sources import writable_folder
from medcycle.results.store import DATABASE

if TYPE_CHECKING:
    from medcycle.harness.tracking import Tracker

NAME = re.compile(r"\w[\w.-]{0,99}")


def out_folder(out: Path, data: Sequence[Path] = ()) -> Path:
    if set("?#%") & set(str(out.expanduser().resolve())):
        raise InputError(f"The path of --out ({out}) goes into a database URL: avoid ?, # and %.")
    return writable_folder(out, "--out", data)


def open_store(out: Path, uri: str | None) -> tuple[Path, "Tracker"]:
    """The store of earlier runs. A mistyped --out must not become a new, empty one."""
    from medcycle.harness.tracking import Tracker

    if not (uri or os.environ.get("MLFLOW_TRACKING_URI") or (out.expanduser() / DATABASE).exists()):
        raise InputError(f"{out} holds no runs ({DATABASE}). Name their folder with --out.")
    out = out_folder(out)
    return out, Tracker(out, uri)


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
