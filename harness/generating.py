"""Loads a trained model, and writes its reports for a user's images or a ReXrank test set."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from medcycle.errors import InputError, examples
from medcycle.harness import plugins
from medcycle.harness.console import complain, warn
from medcycle.harness.disk.out import check_out, writable_folder, write_files, write_text
from medcycle.harness.models import found_model
from medcycle.harness.scoring.report_shapes import read_json
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.data.images.decode import doubt_line, is_dicom
from medcycle.model.data.readers.disk import IMAGE_SUFFIX, Disk
from medcycle.model.decoding.decoder import Written
from medcycle.model.progress import tracked
from medcycle.model.reporter import NOTICE, Pixels, Reporter
from medcycle.model.scoring.clinical import undetected_sentence
from medcycle.tabular import csv_text, read_text

# In ReXrank's files.
IMAGE = "key_image_path"
PREDICTION = "model_prediction"
ERROR = "model_error"
# Not "": the leaderboard's scorer reads a CSV file, in which an empty cell is a missing value.
NO_REPORT = "Unreported."
STOPPED = "The run stopped before it reached this study."

JSON_LINES = (".jsonl", ".ndjson")


def load_model(
    model: str | os.PathLike[str],
    runs: Path,
    tracking_uri: str | None,
    plugin: Sequence[str] | None,
) -> Reporter:
    """Loads a model by its folder, MLflow URI, sweep or trial, with the named plug-ins."""
    with plugins.named(plugin), found_model(os.fspath(model), runs, tracking_uri) as found:
        return Reporter(Checkpoint.load(found.folder))


@dataclass(frozen=True)
class RexrankSet:
    """The studies of a ReXrank test file, and the image to report on for each."""

    studies: Mapping[str, Mapping[str, Any]]  # by id, as the file has them
    images: Mapping[str, Path]

    @classmethod
    def read(cls, file: Path, root: Path | None) -> Self:
        """Reads a test file whose image paths start from `root`, by default its own folder."""
        file = file.expanduser()
        studies = read_json(file, read_text(file))
        root = (root or file.parent).expanduser()
        if not (isinstance(studies, dict) and studies):
            raise InputError(f"{file} is not a ReXrank test set: one object, keyed by study id.")
        paths = {k: v.get(IMAGE) if isinstance(v, dict) else None for k, v in studies.items()}
        named = {study: path for study, path in paths.items() if path and isinstance(path, str)}
        if lacking := [study for study in paths if study not in named]:
            raise InputError(f"{file} has no {IMAGE} for {examples(lacking)}.")
        images = {study: root / path for study, path in named.items()}
        if absent := [image for image in images.values() if not image.is_file()]:
            raise InputError(
                f"{len(absent):,} of the {len(images):,} images of {file} are not there: "
                f"{examples(absent, 3)}. Name the folder that its paths start from as --image-root."
            )
        return cls(studies, images)

    def submission(self, rows: Iterable[Mapping[str, str | None]]) -> str:
        """Returns the test file's JSON with a prediction added to every study.

        The leaderboard's script needs one for each. Each row has an `image`, and its `report` or
        its `error`.
        """
        by_image = {row["image"]: row for row in rows}
        written = {}
        for study, fields in self.studies.items():
            row = by_image.get(str(self.images[study]), {"error": STOPPED})
            written[study] = {name: value for name, value in fields.items() if name != ERROR}
            written[study][PREDICTION] = row.get("report") or NO_REPORT
            if row["error"]:
                written[study][ERROR] = row["error"]
        return json.dumps(written, indent=1) + "\n"


@dataclass(frozen=True)
class Reported:
    """One image's outcome: its report or an error, and any doubt about how it was decoded."""

    image: Path
    pixels: Pixels | None = None
    written: Written | None = None
    error: str | None = None
    doubt: str = ""
    probabilities: Mapping[str, float | None] = field(default_factory=dict)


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
    files, others = _find_images(list(rexrank.images.values()) if rexrank else images)
    if others:
        warn(f"Passed over, as not pictures or DICOM images: {examples(others)}.")
    if out:
        check_out(out, [*files, *images])
    # Among the images, the drawings would be reported on the next time.
    drawings = attention and writable_folder(attention, "--attention", images)
    reporter = load_model()
    warn(f"These reports are written by a model. {NOTICE}")
    if reporter.undetected:
        warn(undetected_sentence(reporter.undetected, "the model"))
    as_json_lines = kind == "jsonl" if kind else bool(out and out.suffix.lower() in JSON_LINES)
    rows: list[dict[str, Any]] = []
    try:
        for one in tracked(_report_on(reporter, files, any_image), len(files), "Writing"):
            report = one.written.report if one.written else None
            rows.append(
                {"image": str(one.image), "report": report, "error": one.error, **one.probabilities}
            )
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
        texts: dict[str, Any] = dict.fromkeys(["image", "report", "error"], pl.String)
        table = pl.DataFrame(rows, texts | dict.fromkeys(reporter.probability_columns, pl.Float64))
        if rows and rexrank:
            write_text(rexrank.submission(rows), out)
        elif rows:
            write_text(table.write_ndjson() if as_json_lines else csv_text(table), out)
    if failed := table["error"].count():
        raise InputError(f"{failed:,} of {len(files):,} images got no report.")


def _rexrank_set(images: Sequence[Path], kind: str | None, root: Path | None) -> RexrankSet | None:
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
                if not one.error:
                    answer = next(answers)
                    error = answer.error(one.image, "--any-image")
                    one = replace(one, written=None if error else answer.written, error=error)
                    one = replace(one, probabilities=answer.probabilities)
                yield one


def _find_images(given: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Returns the images that the paths name, each once, and the folders' other files.

    A folder gives the images at any depth below it, in order of name.
    """
    found = list[Path]()
    others = list[Path]()
    for path in (path.expanduser() for path in given):
        if path.is_dir():
            files = Disk([path]).files["path"].sort()
            named = files.to_frame().with_columns(known=pl.col("path").str.contains(IMAGE_SUFFIX))
            inside = [Path(file) for file, known in named.rows() if known or _is_bare_dicom(file)]
            if not inside:
                held = f", only {examples(files, 3)}" if len(files) else ""
                raise InputError(f"{path} holds no picture or DICOM file{held}.")
            found += inside
            others += map(Path, files)
        elif path.is_file():
            found.append(path)
        else:
            raise InputError(f"{path} is not a file or a folder.")
    return list(dict.fromkeys(found)), sorted({*others} - {*found})


def _is_bare_dicom(file: str) -> bool:
    """Returns True for a DICOM image whose name has no extension.

    Scanners export files such as IM000001, beside an index, DICOMDIR, that holds no image.
    """
    path = Path(file)
    readable = path.is_file() and os.access(path, os.R_OK)
    return readable and path.name.upper() != "DICOMDIR" and is_dicom(path)
