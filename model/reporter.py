"""A trained model in use: image files in, reports out, prepared exactly as in evaluation."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import compress, islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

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
from medcycle.model.interface.method import DecoderMethod
from medcycle.model.networks.backbone import fixed_view
from medcycle.model.networks.devices import default_device

NOTICE = "For research only, not for diagnosis."
GivenImage = str | PathLike[str] | bytes | Image.Image | NDArray
Pixels = NDArray[np.uint8]  # [S, S]


class Answer(NamedTuple):
    """The model's report on one image, or its refusal to write one."""

    written: Written | None  # None if it refused the image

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
        written = iter(self._network.write(images))
        return [Answer(next(written) if is_accepted else None) for is_accepted in accepted]

    def attended(
        self, pixels: Pixels, written: Written
    ) -> tuple[NDArray, list[tuple[str, NDArray]]]:
        """Returns the crop that the model saw, and each sentence with its attention over it."""
        if not isinstance(self._network, DecoderMethod):
            raise InputError(f"{self._config.method} has no decoder, so no attention to draw.")
        image = torch.tensor(pixels, device=default_device())
        seen = fixed_view(image[None], self._config.image)[0, 0].cpu().numpy()
        return seen, self._network.attention_maps(image, written)


def _is_one_array(images: object) -> bool:
    """Tells whether this is a single image array, whose rows could be mistaken for images."""
    shape: tuple[int, ...] = getattr(images, "shape", ())
    return len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)
