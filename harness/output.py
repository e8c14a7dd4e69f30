"""The folder named by --out: a place for each sweep, and its tables."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from medcycle.errors import InputError
from medcycle.harness.sources import writable_folder
from medcycle.harness.tracking import DATABASE, Tracker

NAME = re.compile(r"\w[\w.-]{0,99}")


def out_folder(out: Path, data: Sequence[Path] = ()) -> Path:
    if set("?#%") & set(str(out.expanduser().resolve())):
        raise InputError(f"The path of --out ({out}) goes into a database URL: avoid ?, # and %.")
    return writable_folder(out, "--out", data)


def open_store(out: Path, uri: str | None) -> tuple[Path, Tracker]:
    """The store of earlier runs. A mistyped --out must not become a new, empty one."""
    if not (uri or os.environ.get("MLFLOW_TRACKING_URI") or (out.expanduser() / DATABASE).exists()):
        raise InputError(f"{out} holds no runs ({DATABASE}). Name their folder with --out.")
    out = out_folder(out)
    return out, Tracker(out, uri)


def check_name(out: Path, name: str) -> None:
    if not NAME.fullmatch(name):
        raise InputError(f"--name takes up to 100 letters, digits, _, - and . but not '{name}'.")
    if (out / "sweeps" / name).exists():
        raise InputError(f"{out} already holds a sweep named {name}. Choose another --name.")


def new_sweep_folder(out: Path, name: str) -> Path:
    """sweeps/NAME, or NAME-2, NAME-3 and so on: a sweep never overwrites another."""
    name = re.sub(r"[^\w.-]", "_", name)[:100]
    folders = (out / "sweeps" / (f"{name}-{n}" if n > 1 else name) for n in count(1))
    while True:
        folder = next(folders)
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            return folder
