"""Reads a sweep back from MLflow, then prints and writes its tables."""

from pathlib import Path

from mlflow import MlflowClient

from medcycle.harness.console import console
from medcycle.results import formats
from medcycle.results.store import read_sweep
from medcycle.results.tables import build_tables


def publish_tables(client: MlflowClient, run: str, out: Path, name: str) -> None:
    tables, written = build_tables(read_sweep(client, run)), []
    (out / "tables").mkdir(exist_ok=True)
    for table in tables:
        console.print()
        console.print(formats.terminal(table, console.width))
        stem = name if len(tables) == 1 else f"{name}.{table.test_set}"
        for ending, text in formats.files(table).items():
            written.append(out / "tables" / f"{stem}{ending}")
            written[-1].write_text(text, encoding="utf-8")
            client.log_artifact(run, str(written[-1]), "tables")
    console.print("", *(f"Wrote {path}" for path in written), sep="\n", soft_wrap=True)
