"""`medcycle generate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import medcycle
from medcycle.harness.commands import options


def generate(
    model: Annotated[
        str,
        typer.Argument(help="A checkpoint's folder, an MLflow URI, SWEEP or SWEEP/TRIAL."),
    ],
    images: Annotated[
        list[Path],
        typer.Argument(help="Pictures or DICOM files, or folders. Or one ReXrank .json."),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The file to write. Default: print it.")
    ] = None,
    kind: Annotated[
        Literal["csv", "jsonl"] | None,
        typer.Option("--format", help="Default: JSON Lines if --out ends in .jsonl, else CSV."),
    ] = None,
    attention: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Draw where each sentence attended, a PNG an image."),
    ] = None,
    image_root: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where a ReXrank file's paths start. Default: beside it."),
    ] = None,
    any_image: Annotated[
        bool, typer.Option("--any-image", help="Report also on images unlike the training images.")
    ] = False,
    runs: Annotated[
        Path, typer.Option(metavar="DIR", help="The --out of the sweep that trained it.")
    ] = options.DEFAULT_OUT,
    tracking_uri: options.TrackingUri = None,
    plugin: options.Plugins = None,
) -> None:
    """Write reports for new images. They are for research only, not for diagnosis."""
    from medcycle.harness.generating.write import write_reports

    write_reports(
        lambda: medcycle.load(model, runs=runs, tracking_uri=tracking_uri, plugin=plugin),
        images,
        out=out,
        kind=kind,
        attention=attention,
        image_root=image_root,
        any_image=any_image,
    )
