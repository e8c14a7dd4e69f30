"""Writes a report for each of a user's images, to a table or a ReXrank submission."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from medcycle.errors import InputError, examples
from medcycle.harness.console import complain, warn
from medcycle.harness.disk.out import check_out, writable_folder, write_files, write_text
from medcycle.harness.generating.images import find_images
from medcycle.harness.generating.rexrank import RexrankSet
from medcycle.model.data.images.decode import doubt_line
from medcycle.model.decoding.decoder import Written
from medcycle.model.progress import tracked
from medcycle.model.reporter import NOTICE, Pixels, Reporter
from medcycle.tabular import csv_text

JSON_LINES = (".jsonl", ".ndjson")


@dataclass(frozen=True)
class Reported:
    """One image's outcome: its report or an error, and any doubt about how it was decoded."""

    image: Path
    pixels: Pixels | None = None
    written: Written | None = None
    error: str | None = None
    doubt: str = ""


def write_reports(
    load_model: Callable[[], Reporter],
    images: Sequence[Path],
    *,
    out: Path | None,
    kind: str | None,
    attention: Path | None,
    image_root: Path | None,
    any_image: bool,
) -> None:
    """Reports on the images, and writes the result to `out` or to standard output.

    The model is loaded once the paths are checked. If an image got no report, it raises an
    `InputError` after it has written the others'.
    """
    rexrank = _rexrank_set(images, kind, image_root)
    files, others = find_images(list(rexrank.images.values()) if rexrank else images)
    if others:
        warn(f"Passed over, as not pictures or DICOM images: {examples(others)}.")
    if out:
        check_out(out, [*files, *images])
    # Among the images, the drawings would be reported on the next time.
    drawings = attention and writable_folder(attention, "--attention", images)
    reporter = load_model()
    warn(f"These reports are written by a model. {NOTICE}")
    as_json_lines = kind == "jsonl" if kind else bool(out and out.suffix.lower() in JSON_LINES)
    rows = []
    try:
        for one in tracked(_report_on(reporter, files, any_image), len(files), "Writing"):
            report = one.written.report if one.written else None
            rows.append({"image": str(one.image), "report": report, "error": one.error})
            if one.doubt:
                warn(doubt_line(one.image, one.doubt))
            if one.error:
                complain(one.error)
            elif drawings and one.pixels is not None and one.written:
                from medcycle.results.figures.attention import attention_png

                number = str(len(rows)).zfill(len(str(len(files))))
                drawn = attention_png(*reporter.attended(one.pixels, one.written), NOTICE)
                write_files(drawings, {f"{number}-{one.image.stem[:100]}.png": drawn})
    finally:  # Ctrl-C or a full disk loses no report that is written already
        table = pl.DataFrame(rows, dict.fromkeys(["image", "report", "error"], pl.String))
        if rows and rexrank:
            write_text(rexrank.submission(rows), out)
        elif rows:
            write_text(table.write_ndjson() if as_json_lines else csv_text(table), out)
    if failed := table["error"].count():
        raise InputError(f"{failed:,} of {len(files):,} images got no report.")


def _rexrank_set(images: Sequence[Path], kind: str | None, root: Path | None) -> RexrankSet | None:
    """Reads the ReXrank test set, if that is what the user gave in place of images."""
    if len(images) == 1 and images[0].suffix.lower() == ".json":
        if kind:
            raise InputError("A ReXrank file gives a ReXrank submission, so drop --format.")
        return RexrankSet.read(images[0], root)
    if root:
        raise InputError("--image-root goes with one ReXrank file, whose name ends in .json.")
    return None


def _report_on(reporter: Reporter, images: Sequence[Path], any_image: bool) -> Iterator[Reported]:
    """Gives each image either a report or an error, so that a bad one costs no other its report."""

    def read(path: Path) -> Reported:
        try:
            pixels, doubt = reporter.decode(path)
            return Reported(path, pixels, doubt=doubt)
        except InputError as error:
            return Reported(path, error=str(error))

    with ThreadPoolExecutor() as pool:
        for start in range(0, len(images), reporter.batch_size):
            batch = list(pool.map(read, images[start : start + reporter.batch_size]))
            pixels = [one.pixels for one in batch if one.pixels is not None]
            answers = iter(reporter.answers(pixels, any_image=any_image))
            for one in batch:
                if one.error:
                    yield one
                else:
                    answer = next(answers)
                    error = answer.error(one.image, "--any-image")
                    yield replace(one, written=None if error else answer.written, error=error)
