"""A test set of the ReXrank leaderboard, and the submission for it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from medcycle.errors import InputError, examples
from medcycle.harness.disk.report_shapes import read_json
from medcycle.tabular import read_text

IMAGE, PREDICTION = "key_image_path", "model_prediction"


@dataclass(frozen=True)
class RexrankSet:
    studies: Mapping[str, Mapping[str, Any]]  # by id, as the file has them
    images: Mapping[str, Path]

    @classmethod
    def read(cls, file: Path, root: Path | None) -> Self:
        """Its paths start from `root`, by default its own folder."""
        file = file.expanduser()
        studies, root = read_json(file, read_text(file)), (root or file.parent).expanduser()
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

    def submission(self, reports: Mapping[str, str | None]) -> str:
        """From reports by their images' paths. A study without one keeps no earlier prediction."""
        written = {}
        for study, fields in self.studies.items():
            written[study] = {name: value for name, value in fields.items() if name != PREDICTION}
            if (report := reports.get(str(self.images[study]))) is not None:
                written[study][PREDICTION] = report
        return json.dumps(written, indent=1) + "\n"
