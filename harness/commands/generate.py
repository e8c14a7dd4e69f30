"""`medcycle generate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from medcycle.errors import InputError, examples
from medcycle.harness.commands import options

JSON_LINES = (".jsonl", ".ndjson")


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
    import polars as pl

    from medcycle.harness.console import complain, warn
    from medcycle.harness.disk.out import writable_folder, write_files
    from medcycle.harness.disk.report_csv import check_out, write_text
    from medcycle.harness.reporting.image_files import find_images, report_on
    from medcycle.harness.reporting.rexrank import RexrankSet
    from medcycle.harness.reporting.trained_models import load_model
    from medcycle.model.data.images import doubt_line
    from medcycle.model.progress import tracked
    from medcycle.model.reporter import NOTICE
    from medcycle.tabular import csv_text

    rexrank = None
    if len(images) == 1 and images[0].suffix.lower() == ".json":
        if kind:
            raise InputError("A ReXrank file gives a ReXrank submission, so drop --format.")
        rexrank = RexrankSet.read(images[0], image_root)
    elif image_root:
        raise InputError("--image-root goes with one ReXrank file, whose name ends in .json.")
    files, others = find_images(list(rexrank.images.values()) if rexrank else images)
    if others:
        warn(f"Passed over, as not pictures or DICOM images: {examples(others)}.")
    if out:
        check_out(out, [*files, *images])
    # Among the images, the drawings would be reported on the next time.
    drawings = attention and writable_folder(attention, "--attention", images)
    reporter, rows = load_model(model, runs, tracking_uri, plugin), []
    warn(f"These reports are written by a model. {NOTICE}")
    lines = kind == "jsonl" if kind else bool(out and out.suffix.lower() in JSON_LINES)
    try:
        for one in tracked(report_on(reporter, files, any_image), len(files), "Writing"):
            report = one.written.report if one.written else None
            rows.append({"image": str(one.image), "report": report, "error": one.error})
            if one.doubt:
                warn(doubt_line(one.image, one.doubt))
            if one.error:
                complain(one.error)
            elif drawings and one.pixels is not None and one.written:
                from medcycle.results.figures.attention import attention_png

                name = f"{len(rows):0{len(str(len(files)))}}-{one.image.stem[:100]}.png"
                drawn = attention_png(*reporter.attended(one.pixels, one.written), NOTICE)
                write_files(drawings, {name: drawn})
    finally:  # Ctrl-C or a full disk loses no report that is written already
        table = pl.DataFrame(rows, dict.fromkeys(["image", "report", "error"], pl.String))
        if rows and rexrank:
            write_text(rexrank.submission(rows), out)
        elif rows:
            write_text(table.write_ndjson() if lines else csv_text(table), out)
    if failed := table["error"].count():
        raise InputError(f"{failed:,} of {len(files):,} images got no report.")
