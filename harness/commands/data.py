"""`medcycle data ...`."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from medcycle.errors import InputError
from medcycle.harness.commands import options
from medcycle.harness.console import console, warn

app = typer.Typer(help="Get, examine, prepare and export data sets.", no_args_is_help=True)

Folders = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[DIR]...", help="One data set; MIMIC-CXR may be two. Default: the phantom set."
    ),
]
Split = Annotated[Literal["train", "val", "test"], typer.Option(help="Which split.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a data.* setting. Repeats."),
]
Column = Annotated[str | None, typer.Option(metavar="NAME", help="If it has no usual name.")]
OPEN_I = "https://openi.nlm.nih.gov/imgs/collections"
TRANSLATOR = "Helsinki-NLP/opus-mt-es-en"


@app.command("import")
def import_export(
    reports: Annotated[
        Path, typer.Option(metavar="FILE", help="A CSV file or workbook of reports.")
    ],
    images: Annotated[Path, typer.Option(metavar="DIR", help="DICOM files, at any depth.")],
    out: Annotated[Path, typer.Option(metavar="TABLE.csv", help="The table to write, for --data.")],
    labels: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of labels. Default: label the reports."),
    ] = None,
    section: Annotated[
        Literal["findings", "impression", "both"],
        typer.Option(help="The part of a report to keep."),
    ] = "findings",
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A further label, whose name is no finding. Repeats."),
    ] = None,
    drop: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="Leave out the sentences that hold this. Repeats."),
    ] = None,
    split: Annotated[
        tuple[float, float, float],
        typer.Option(metavar="TRAIN VAL TEST", help="The shares of the patients."),
    ] = (70, 10, 20),
    accession_column: Column = None,
    study_uid_column: Column = None,
    report_column: Column = None,
    patient_column: Column = None,
    labeller: options.Labeller = "builtin",
) -> None:
    """Make a table for --data from a hospital's reports, DICOM files and labels."""
    from medcycle.harness.disk.out import check_out, write_csv
    from medcycle.model.data.importing.assembly import Export, own_table

    if out.suffix.lower() != ".csv":
        raise InputError(f"--out {out} must end in .csv.")
    if label and not labels:
        raise InputError("--label names a column of --labels, so give that too.")
    if not all(0 <= share < float("inf") for share in split) or not sum(split):
        raise InputError("--split takes three shares, such as 70 10 20.")
    if not all(text.strip() for text in drop or ()):
        raise InputError("--drop needs some text.")
    check_out(out, [path for path in (reports, labels) if path and path.expanduser().exists()])
    columns = {
        "accession": accession_column,
        "study_uid": study_uid_column,
        "report": report_column,
        "patient": patient_column,
    }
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


@app.command()
def check(
    folders: Folders = None,
    decode: Annotated[bool, typer.Option(help="Decode every image, to find corrupt ones.")] = True,
    as_json: options.Json = False,
    assignments: Assignments = None,
    cache: options.Cache = None,
) -> None:
    """Print what a data set holds, what is left out of it, and what would stop a sweep."""
    from medcycle.harness.data_sets import open_data
    from medcycle.model.data.survey import survey, survey_text

    opened = open_data(folders, assignments, cache, afresh=True)
    found = survey(opened.data, opened.cache, decode=decode)
    typer.echo(json.dumps(found, indent=2) if as_json else survey_text(found))
    if found["problems"]:
        raise InputError("\n".join(found["problems"]))
    if not as_json:
        typer.echo("\nThese checks found nothing that would stop a sweep.")


@app.command()
def fetch(
    name: Annotated[Literal["iu-xray"], typer.Argument(help="The only open set with reports.")],
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("iu_xray"),
    url: Annotated[str, typer.Option(help="Where the two archives lie.")] = OPEN_I,
) -> None:
    """Download IU X-ray from Open-i (1.4 GB) and unpack it. Run it again to continue."""
    from medcycle.harness.disk.out import writable_folder
    from medcycle.model.data.readers.fetch import fetch_iu_xray

    folder = writable_folder(folder, "the folder")
    fetch_iu_xray(url, folder)
    console.print(
        f"IU X-ray (Demner-Fushman et al., 2016; CC BY-NC-ND 4.0) is in {folder}.\n"
        "Open-i gives no split and no views. Add R2Gen's annotation.json for the standard split, "
        "and Kaggle's indiana_projections.csv for the views.",
        soft_wrap=True,
    )


@app.command()
def pseudo_reports(
    folders: Folders = None,
    count: Annotated[int, typer.Option(min=0, help="How many images; 0 for all.")] = 10,
    assignments: Assignments = None,
    out: options.OutFile = None,
    cache: options.Cache = None,
) -> None:
    """Preview some images' labels and pseudo-reports, as CSV."""
    from medcycle.harness.data_sets import open_data, pseudo_report_table
    from medcycle.harness.disk.out import write_csv

    opened = open_data(folders, assignments, cache)
    write_csv(pseudo_report_table(opened, count), out, opened.files())


@app.command()
def translate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="PadChest, or your own table.")],
    model: Annotated[str, typer.Option(help="A Hugging Face name, or a folder.")] = TRANSLATOR,
    prompt: Annotated[str, typer.Option(help="Put before each sentence, as T5 needs.")] = "",
    batch_size: Annotated[int, typer.Option(min=1, help="Sentences translated together.")] = 64,
    given: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Take these translations instead.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Default: the cache, where a sweep finds it."),
    ] = None,
    cache: options.Cache = None,
) -> None:
    """Translate a data set's reports into English on this machine. Run it again to continue."""
    from medcycle.harness.data_sets import open_data, write_translations

    opened = open_data([folder], None, cache)
    file, count = write_translations(opened, out, given, model, prompt, batch_size)
    use = f" --set data.translations={out}" if out else ""
    console.print(
        f"Wrote {count:,} translations to {file}.\n"
        f"Train on them with --set data.pseudo_reports=translations{use}",
        soft_wrap=True,
    )


@app.command()
def references(
    folders: Folders = None,
    split: Split = "test",
    assignments: Assignments = None,
    out: options.OutFile = None,
    cache: options.Cache = None,
) -> None:
    """Export a split's ids and reports, with the image to report on, for `medcycle score`."""
    from medcycle.harness.data_sets import open_data, reference_table
    from medcycle.harness.disk.out import write_csv

    opened = open_data(folders, assignments, cache)
    write_csv(reference_table(opened.data, split), out, opened.files())


@app.command()
def similarity(
    folders: Folders = None,
    split: Split = "test",
    chexbert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="chexbert.pth, for the second measure.")
    ] = None,
    encoder: Annotated[
        tuple[str, int, float] | None,
        typer.Option(metavar="MODEL LAYER BASELINE", help="For BERTScore. Default: DistilRoBERTa."),
    ] = None,
    assignments: Assignments = None,
    cache: options.Cache = None,
) -> None:
    """Print how close pseudo-reports are to the real reports, by the paper's two measures."""
    from medcycle.harness.data_sets import open_data, pseudo_report_similarity

    opened = open_data(folders, assignments, cache)
    typer.echo(json.dumps(pseudo_report_similarity(opened, split, chexbert, encoder), indent=2))
