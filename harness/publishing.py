"""What a sweep prints and writes at its end, and how results reach the disk."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from medcycle.errors import InputError
from medcycle.harness.console import console
from medcycle.results import formats, outputs
from medcycle.results.measurements import Measurements, set_name
from medcycle.results.sweep_tables import sweep_tables
from medcycle.results.sweeps import all_sweeps, named_sweep

if TYPE_CHECKING:
    from medcycle.harness.tracking import Tracker


def publish_tables(tracker: "Tracker", run: str, out: Path, name: str) -> None:
    """The sweep's own tables, printed, under `out` and on its run."""
    sweep = named_sweep(all_sweeps(tracker.reader), run)
    sweep.stem = name
    measurements = Measurements(sweep)
    tables = sweep_tables(measurements)
    for table in tables:
        console.print()
        console.print(formats.terminal(table, console.width))
    verdicts = [v for table in outputs.papers_tables([measurements]) for v in table.verdicts]
    if verdicts:
        console.print("\nThe paper's claims, by these runs:")
    for verdict in verdicts:
        console.print(f"  {verdict.verdict:<13}{verdict.claim}, on {set_name(verdict.test_set)}")
    files = outputs.table_files(tables) | outputs.winner_files(sweep)
    files[f"{name}.cells.csv"] = formats.cells_csv(tables).encode()
    written = write_files(out / "tables", files)
    for path in written:
        tracker.client.log_artifact(run, str(path), "tables")
    console.print("", *(f"Wrote {path}" for path in written), sep="\n", soft_wrap=True)
    console.print("`medcycle tables` adds the papers' layouts and the figures.")


def write_files(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    try:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename or folder}: {error.strerror}.") from error
    return [folder / name for name in files]
