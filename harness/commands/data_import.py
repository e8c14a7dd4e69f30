"""`medcycle data import`."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from medcycle.errors import InputError
from medcycle.harness.commands import options
from medcycle.harness.console import console, warn

Column = Annotated[str | None, Option(metavar="NAME", help="If it has no usual name.")]


def import_export(
    reports: Annotated[Path, Option(metavar="FILE", help="A CSV file or workbook of reports.")],
    images: Annotated[Path, Option(metavar="DIR", help="DICOM files, at any depth.")],
    out: Annotated[Path, Option(metavar="TABLE.csv", help="The table to write, for --data.")],
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="A table of labels. Default: label the reports.")
    ] = None,
    section: Annotated[
        Literal["findings", "impression", "both"], Option(help="The part of a report to keep.")
    ] = "findings",
    label: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A further label, whose name is no finding. Repeats."),
    ] = None,
    drop: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Leave out the sentences that hold this. Repeats."),
    ] = None,
    split: Annotated[
        tuple[float, float, float],
        Option(metavar="TRAIN VAL TEST", help="The shares of the patients."),
    ] = (70, 10, 20),
    accession_column: Column = None,
    study_uid_column: Column = None,
    report_column: Column = None,
    patient_column: Column = None,
    labeller: options.Labeller = "builtin",
) -> None:
    """Make a table for --data from a hospital's reports, DICOM files and labels."""
    from medcycle.harness.disk.report_csv import check_out, write_csv
    from medcycle.model.data.exports.assembly import Export, own_table

    if out.suffix.lower() != ".csv":
        raise InputError(f"--out {out} must end in .csv.")
    if label and not labels:
        raise InputError("--label names a column of --labels, so give that too.")
    if not all(0 <= share < float("inf") for share in split) or not sum(split):
        raise InputError("--split takes three shares, such as 70 10 20.")
    if not all(text.strip() for text in drop or ()):
        raise InputError("--drop needs some text.")
    check_out(out, [path for path in (reports, labels) if path and path.expanduser().exists()])
    columns = {"accession": accession_column, "study_uid": study_uid_column}
    columns |= {"report": report_column, "patient": patient_column}
    export = Export(
        reports=reports.expanduser(),
        images=images.expanduser().resolve(),
        labels=labels and labels.expanduser(),
        columns={role: name for role, name in columns.items() if name},
        listed_labels=label or (),
        labeller=labeller or "builtin",
        section=section,
        drop=drop or (),
        shares=split,
    )
    table, account = own_table(export, out.expanduser().resolve())
    write_csv(table, out)
    for title, lines in {"Took": account.taken, "Left out": account.left_out}.items():
        if lines:
            console.print(title, style="bold")
            console.print(*(f"  {line}" for line in lines), sep="\n", soft_wrap=True)
    for line in account.warnings:
        warn(line)
    console.print(
        f"Wrote {len(table):,} rows to {out}. It holds patients' ids, and is not de-identified.\n"
        f"Train on it with: {shlex.join(['medcycle', 'train', '--data', str(out)])}",
        soft_wrap=True,
    )
