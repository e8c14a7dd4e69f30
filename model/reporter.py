"""A trained model in use: image files in, reports out, prepared exactly as in evaluation."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.nn import functional as F

from medcycle.errors import InputError
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.data.images.decode import (
    IN_MEMORY,
    Decoded,
    decode,
    decode_in_memory,
    doubt_line,
)
from medcycle.model.decoding.decoder import Written
from medcycle.model.interface.method import DecoderMethod, in_batches
from medcycle.model.labels.schema import FINDINGS
from medcycle.model.networks.backbone import fixed_view
from medcycle.model.networks.devices import default_device
from medcycle.model.scoring.clinical import OBSERVATION_KEYS

if TYPE_CHECKING:
    import polars as pl

NOTICE = "For research only, not for diagnosis."
COLUMNS = tuple(f"p_{key}" for key in OBSERVATION_KEYS[1:])
MAPPED_FINDINGS = 3  # the likeliest
GivenImage = str | PathLike[str] | bytes | Image.Image | NDArray
Pixels = NDArray[np.uint8]  # [S, S]


class Answer(NamedTuple):
    """The model's report on one image, or its refusal to write one."""

    written: Written | None  # None if it refused the image
    probabilities: Mapping[str, float | None] = {}  # by column, if it has a classifier

    def error(self, name: object, override: str) -> str | None:
        """Returns a message on why there is no report, or None if there is one.

        `override` is the flag or parameter with which the user can ask for a report on any image.
        """
        if self.written is None:
            return (
                f"The image {name} is unlike those that the model was trained on. It may be "
                "another view, rotated, inverted, or no chest X-ray. "
                f"{override} asks for a report anyway."
            )
        if not self.written.report:
            return (
                f"The model wrote an empty report for the image {name}. That does not mean normal."
            )
        return None


class Reporter:
    """Writes reports with a trained model. `medcycle.load` returns one.

    Its reports are for research only, not for diagnosis.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._network = checkpoint.network.to(default_device())
        self._config = checkpoint.config
        self._likeness = checkpoint.likeness
        self._typical = checkpoint.typical
        self._classifier = self._network.finding_classifier() if self._typical else None
        self.undetected = list(checkpoint.undetected)  # the findings that it missed on validation
        self.probability_columns = list(COLUMNS) if self._classifier else []
        self.batch_size = self._config.generate.batch_size

    def report(self, image: GivenImage, *, any_image: bool = False) -> str:
        """Reports on a picture or DICOM file, its bytes, a PIL image, or an array.

        An image unlike the training images raises InputError, unless `any_image` is true.
        """
        return self.reports([image], any_image=any_image)[0]

    def reports(self, images: Iterable[GivenImage], *, any_image: bool = False) -> list[str]:
        """Reports on many images, in their order. It is faster than calling `report` on each."""
        if isinstance(images, str | bytes | PathLike) or _is_one_array(images):
            raise TypeError("reports takes a list of images. For one image, call report.")
        remaining = iter(images)
        written: list[str] = []
        while batch := list(islice(remaining, self.batch_size)):
            answers = self.answers([self.read(image) for image in batch], any_image=any_image)
            for image, answer in zip(batch, answers, strict=True):
                if answer.written is None:
                    name = (
                        image if isinstance(image, str | PathLike) else f"at index {len(written)}"
                    )
                    raise InputError(answer.error(name, "any_image=True"))
                written.append(answer.written.report)
        if empty := written.count(""):
            warnings.warn(
                f"{empty} of the reports are empty, which does not mean normal.", stacklevel=2
            )
        return written

    def read(self, image: GivenImage) -> Pixels:
        """Decodes an image to the model's pixels, and warns of any doubt, such as a flat image."""
        pixels, doubt = self.decode(image)
        if doubt:
            name = image if isinstance(image, str | PathLike) else IN_MEMORY
            warnings.warn(doubt_line(name, doubt), stacklevel=2)
        return pixels

    def decode(self, image: GivenImage) -> Decoded:
        """Decodes an image to the model's pixels, and returns them with any doubt about it."""
        size = None if self._config.full_size else self._config.image.resize
        whole = self._config.image.test_view == "whole"
        if isinstance(image, str | PathLike):
            return decode(Path(image).expanduser(), size, whole=whole)
        return decode_in_memory(image, size, whole=whole)

    def answers(self, pixels: Sequence[Pixels], *, any_image: bool) -> list[Answer]:
        """Writes a report for each image that is like the training images, or for every one."""
        accepted = [True] * len(pixels)
        if self._likeness and not any_image:
            accepted = self._likeness.accepts(pixels)
        chosen = compress(pixels, accepted)
        images = np.fromiter(chosen, object) if self._config.full_size else np.array(list(chosen))
        probabilities = self._probabilities(images) if len(images) else []
        answers = map(Answer, self._network.write(images), probabilities)
        return [next(answers) if is_accepted else Answer(None) for is_accepted in accepted]

    def probabilities(self, images: Iterable[GivenImage]) -> "pl.DataFrame":
        """Returns a row for each image, with each finding's probability by the model's classifier.

        A finding that the training labels never record has null.
        """
        import polars as pl

        if not self._classifier:
            raise InputError("This model has no classifier of findings, or predates that output.")
        rows = self._probabilities(np.array([self.read(image) for image in images]))
        return pl.DataFrame(rows, dict.fromkeys(COLUMNS, pl.Float64))

    def _probabilities(self, images: NDArray) -> list[dict[str, float | None]]:
        if not self._classifier:
            return [{}] * len(images)
        rows = self._classifier.probabilities(in_batches(images, self.batch_size)).tolist()
        return [
            {
                name: None if math.isnan(p) else round(p, 4)
                for name, p in zip(COLUMNS, row, strict=True)
            }
            for row in rows
        ]

    def attended(
        self, pixels: Pixels, written: Written
    ) -> tuple[NDArray, list[tuple[str, NDArray]]]:
        """Returns the crop that the model saw, and maps over it with their titles.

        A decoder gives one for each sentence, and a classifier one for each likeliest finding.
        """
        network = self._network
        if not (isinstance(network, DecoderMethod) or self._classifier):
            raise InputError(
                f"This model of {self._config.method} has no decoder or classifier to draw."
            )
        image = torch.tensor(pixels, device=default_device())
        seen = fixed_view(image[None], self._config.image)[0, 0].cpu().numpy()
        maps = network.attention_maps(image, written) if isinstance(network, DecoderMethod) else []
        brightest = max((float(weights.max()) for _, weights in maps), default=1.0)
        return seen, maps + [(title, brightest * x) for title, x in self._evidence(pixels)]

    def _evidence(self, pixels: Pixels) -> list[tuple[str, NDArray]]:
        """Returns maps of what speaks for the likeliest findings, with a greatest value of 1."""
        if not (self._classifier and self._typical):
            return []
        (probabilities,) = self._classifier.probabilities([pixels[None]])
        known = np.flatnonzero(~np.isnan(probabilities)).tolist()
        maps = {}
        for finding in sorted(known, key=lambda i: -probabilities[i])[:MAPPED_FINDINGS]:
            cells = self._classifier.evidence(pixels, self._typical, finding).clip(min=0)
            if self._classifier.sees_uncropped:
                whole = F.interpolate(torch.tensor(cells)[None, None], len(pixels), mode="bilinear")
                cells = fixed_view(255 * whole[0], self._config.image)[0, 0].numpy()
            maps[f"Classifier: {FINDINGS[finding].lower()}, p = {probabilities[finding]:.2f}"] = (
                cells
            )
        most = max((float(cells.max()) for cells in maps.values()), default=0) or 1
        return [(title, cells / most) for title, cells in maps.items()]


def _is_one_array(images: object) -> bool:
    """Tells whether this is a single image array, whose rows could be mistaken for images."""
    shape: tuple[int, ...] = getattr(images, "shape", ())
    return len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)
