"""A trained model in use: image files in, reports out, prepared exactly as in evaluation."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from medcycle.errors import InputError
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.data.images import Decoded, decode, doubt_line
from medcycle.model.data.memory_images import IN_MEMORY, decode_in_memory
from medcycle.model.generation.attention_maps import attention_maps
from medcycle.model.interface.method import Written
from medcycle.model.networks.augmentation import central_crop
from medcycle.model.networks.devices import default_device
from medcycle.model.networks.stages import Network

NOTICE = "For research only, not for diagnosis."
GivenImage = str | PathLike[str] | bytes | Image.Image | NDArray
Pixels = NDArray[np.uint8]  # [S, S]


class Reporter:
    """What `medcycle.load` gives. Its reports are for research only, not for diagnosis."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._network = checkpoint.network.to(default_device())
        self._config, self._vocabulary = checkpoint.config, checkpoint.vocabulary
        self.batch_size = self._config.generate.batch_size

    def report(self, image: GivenImage) -> str:
        """Of a picture or DICOM file, its bytes, a PIL image, or an array of greys or colours."""
        return self.reports([image])[0]

    def reports(self, images: Iterable[GivenImage]) -> list[str]:
        """Of many images, in their order. It is faster than one at a time."""
        if isinstance(images, str | bytes | PathLike) or _is_one_array(images):
            raise TypeError("reports takes a list of images. For one image, call report.")
        pixels = map(self.read, images)
        written: list[str] = []
        while batch := list(islice(pixels, self.batch_size)):
            written += [one.report for one in self.write(batch)]
        if empty := written.count(""):
            warnings.warn(
                f"{empty} of the reports are empty, which does not mean normal.", stacklevel=2
            )
        return written

    def read(self, image: GivenImage) -> Pixels:
        """It warns of an image that is in doubt, such as a nearly flat one."""
        pixels, doubt = self.decode(image)
        if doubt:
            name = image if isinstance(image, str | PathLike) else IN_MEMORY
            warnings.warn(doubt_line(name, doubt), stacklevel=2)
        return pixels

    def decode(self, image: GivenImage) -> Decoded:
        if isinstance(image, str | PathLike):
            return decode(Path(image).expanduser(), self._config.image.resize)
        return decode_in_memory(image, self._config.image.resize)

    def write(self, pixels: Sequence[Pixels]) -> list[Written]:
        return self._network.write(np.array(pixels), self._vocabulary)

    def attended(
        self, pixels: Pixels, written: Written
    ) -> tuple[NDArray, list[tuple[str, NDArray]]]:
        """The crop that the model saw, and each sentence with its attention over that."""
        if not isinstance(network := self._network, Network):
            raise InputError(f"{self._config.method} has no decoder, so no attention to draw.")
        image = torch.tensor(pixels, device=default_device())
        seen = central_crop(image[None], self._config.image)[0, 0].cpu().numpy()
        return seen, attention_maps(network, image, *written, self._vocabulary)


def _is_one_array(images: object) -> bool:
    """Its rows would each pass for an image."""
    shape: tuple[int, ...] = getattr(images, "shape", ())
    return len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)
