"""Reads a test set of the ReXrank leaderboard, and writes the submission for it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from medcycle.errors import InputError, examples
from medcycle.harness.scoring.report_shapes import read_json
from medcycle.tabular import read_text

IMAGE = "key_image_path"
PREDICTION = "model_prediction"
ERROR = "model_error"
# Not "": the leaderboard's scorer reads a CSV file, in which an empty cell is a missing value.
NO_REPORT = "Unreported."
STOPPED = "The run stopped before it reached this study."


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
