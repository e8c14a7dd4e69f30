"""`medcycle data ...`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from medcycle.errors import InputError
from medcycle.harness.commands import options

if TYPE_CHECKING:
    from medcycle.model.data.records import Study

app = typer.Typer(help="Export and examine data sets.", no_args_is_help=True)

Folder = Annotated[
    Path | None, typer.Argument(metavar="[DIR]", help="IU X-ray. Default: the phantom set.")
]
Split = Annotated[Literal["train", "val", "test"], typer.Option(help="Which split.")]


@app.command()
def references(
    folder: Folder = None,
    split: Split = "test",
    out: options.OutFile = None,
    cache: options.Cache = None,
) -> None:
    """Export a split's ids and reports, with the image to report on, for `medcycle score`."""
    import polars as pl

    from medcycle.harness.report_files import write_csv

    rows = [
        (
            study.alias or study.id,
            study.report,
            study.id,
            str(study.images[0]) if study.images else None,
        )
        for study in _reported_studies(folder, split, cache)
    ]
    schema = dict.fromkeys(["id", "report", "patient", "image"], pl.String)
    inputs = folder.expanduser().iterdir() if folder else ()
    write_csv(pl.DataFrame(rows, schema, orient="row").sort("id"), out, inputs)


@app.command()
def similarity(
    folder: Folder = None,
    split: Split = "test",
    chexbert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="chexbert.pth, for the second measure.")
    ] = None,
    encoder: Annotated[
        tuple[str, int, float] | None,
        typer.Option(metavar="MODEL LAYER BASELINE", help="For BERTScore. Default: DistilRoBERTa."),
    ] = None,
    cache: options.Cache = None,
) -> None:
    """Print how close pseudo-reports are to the real reports, by the paper's two measures."""
    from medcycle.model.data.pseudo_reports import pseudo_report
    from medcycle.model.labels import load_chexbert
    from medcycle.model.scoring.similarity import (
        DISTILROBERTA,
        Encoder,
        bertscores,
        embedding_cosines,
    )

    studies = [s for s in _reported_studies(folder, split, cache) if s.findings is not None]
    pseudo = [pseudo_report(study.findings or (), seed=study.id) for study in studies]
    real, bert = (
        [study.report for study in studies],
        Encoder(*encoder) if encoder else DISTILROBERTA,
    )
    result: dict[str, object] = {"studies": len(studies)}
    if chexbert:
        model = load_chexbert(chexbert)
        result["chexbert"] = float(embedding_cosines(pseudo, real, model.embed).mean())
        result["chexbert_signature"] = model.signature
    result["bertscore"] = float(bertscores(pseudo, real, bert).mean())
    typer.echo(json.dumps(result | {"bertscore_signature": bert.signature}, indent=2))


def _reported_studies(folder: Path | None, split: str, cache: Path | None) -> list["Study"]:
    from medcycle.harness.sources import cache_folder, read_paired

    studies = read_paired(folder, cache_folder(cache, [folder] if folder else [])).studies
    if reported := [study for study in studies if study.split == split and study.report]:
        return reported
    raise InputError(f"The {split} split has no reports.")
