"""`medcycle label`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from medcycle.errors import InputError
from medcycle.harness.commands import options


def label(
    file: Annotated[Path, typer.Argument(help="CSV, JSON, JSON Lines or a report a line.")],
    out: options.OutFile = None,
    labeller: options.Labeller = "builtin",
    side: Annotated[
        Literal["predictions", "references"] | None,
        typer.Option(help="Of a file that holds both. Default: the predictions."),
    ] = None,
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column or JSON field of the reports.")
    ] = None,
    section: options.Section = None,
) -> None:
    """Label reports with the 14 CheXpert observations: 1, 0, -1 (uncertain) or blank."""
    from medcycle.harness.disk.out import write_csv
    from medcycle.harness.scoring.report_files import missing, numbered, read_report_file
    from medcycle.model.labels import load_labeller
    from medcycle.model.labels.table import label_table

    if section and side == "predictions":
        raise InputError("--section is for references. A prediction is labelled whole.")
    reports = numbered(read_report_file(file, side, section, column, flags="--column").table)
    chosen = load_labeller(labeller or "builtin")
    labels = label_table(chosen, reports["report"].to_list())
    write_csv(reports.select("id").hstack(labels), out, inputs=[file])
    empty = missing(reports["report"]).sum()
    count = f"{len(reports):,} reports" + (f", {empty:,} of them empty," if empty else "")
    typer.echo(f"Labelled {count} with {chosen.signature}.", err=True)
