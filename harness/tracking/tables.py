"""What a sweep prints and writes at its end."""

from pathlib import Path

from medcycle.harness.console import console
from medcycle.harness.disk.out import write_files
from medcycle.harness.tracking.client import Tracker
from medcycle.results import outputs
from medcycle.results.formats import plain
from medcycle.results.recorded.sweeps import all_sweeps, named_sweep
from medcycle.results.tables.measurements import Measurements, set_name
from medcycle.results.tables.sweep_tables import sweep_tables


def publish_tables(tracker: Tracker, run: str, out: Path, name: str) -> None:
    """The sweep's own tables, printed, under `out` and on its run."""
    sweep = named_sweep(all_sweeps(tracker.reader), run)
    sweep.stem = name
    measurements = Measurements(sweep)
    tables = sweep_tables(measurements)
    for table in tables:
        console.print()
        console.print(plain.terminal(table, console.width))
    verdicts = [v for table in outputs.papers_tables([measurements]) for v in table.verdicts]
    if verdicts:
        console.print("\nThe paper's claims, by these runs:")
    for verdict in verdicts:
        console.print(f"  {verdict.verdict:<13}{verdict.claim}, on {set_name(verdict.test_set)}")
    files = outputs.table_files(tables) | outputs.winner_files(sweep)
    files[f"{name}.cells.csv"] = plain.cells_csv(tables).encode()
    written = write_files(out / "tables", files)
    for path in written:
        tracker.client.log_artifact(run, str(path), "tables")
    console.print("", *(f"Wrote {path}" for path in written), sep="\n", soft_wrap=True)
    console.print("`medcycle tables` adds the papers' layouts and the figures.")
