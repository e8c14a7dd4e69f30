"""`medcycle label`."""

from pathlib import Path
from typing import Annotated

import typer

from medcycle.harness.commands import options


def label(
    file: Annotated[Path, typer.Argument(help="CSV with the columns id and report.")],
    out: options.OutFile = None,
    labeller: options.Labeller = "builtin",
) -> None:
    """Label reports with the 14 CheXpert observations: 1, 0, -1 (uncertain) or blank."""
    from medcycle.harness.disk.report_csv import read_reports, write_csv
    from medcycle.model.labels import load_labeller
    from medcycle.model.labels.table import label_table

    reports, chosen = read_reports(file), load_labeller(labeller or "builtin")
    labels = label_table(chosen, reports["report"].to_list())
    write_csv(reports.select("id").hstack(labels), out, inputs=[file])
    empty = (reports["report"] == "").sum()
    count = f"{len(reports):,} reports" + (f", {empty:,} of them empty," if empty else "")
    typer.echo(f"Labelled {count} with {chosen.signature}.", err=True)
