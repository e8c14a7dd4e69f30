"""The folder named by --out: a place for each sweep, and its tables."""

import os
import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from medcycle.errors import InputError
from medcycle.harness.console import console
from medcycle.harness.sources import writable_folder
from medcycle.harness.tracking import DATABASE, Tracker
from medcycle.results import formats
from medcycle.results.store import read_sweep
from medcycle.results.tables import build_tables

NAME = re.compile(r"\w[\w.-]{0,99}")


def out_folder(out: Path, data: Path | None = None) -> Path:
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


def publish_tables(tracker: Tracker, run: str, out: Path, name: str) -> None:
    """Reads a sweep back from MLflow, then prints and writes its tables."""
    tables, written = build_tables(read_sweep(tracker.client, run)), []
    (out / "tables").mkdir(exist_ok=True)
    for table in tables:
        console.print()
        console.print(formats.terminal(table, console.width))
        stem = name if len(tables) == 1 else f"{name}.{table.test_set}"
        for ending, text in formats.files(table).items():
            written.append(out / "tables" / f"{stem}{ending}")
            written[-1].write_text(text, encoding="utf-8")
            tracker.client.log_artifact(run, str(written[-1]), "tables")
    console.print("", *(f"Wrote {path}" for path in written), sep="\n", soft_wrap=True)
    console.print(f"Open MLflow: {tracker.how_to_open()}", soft_wrap=True)
