"""A trained model in use: image files in, reports out, prepared exactly as in evaluation."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from medcycle.model.checkpoints import Checkpoint
from medcycle.model.data.images import Decoded, decode, doubt_line
from medcycle.model.generation.attention_maps import attention_maps
from medcycle.model.generation.write import printed, write
from medcycle.model.networks.augmentation import central_crop
from medcycle.model.networks.devices import default_device

NOTICE = "For research only, not for diagnosis."
Image = str | PathLike[str]
Pixels = NDArray[np.uint8]  # [S, S]
Tokens = list[int]


class Reporter:
    """What `medcycle.load` gives. Its reports are for research only, not for diagnosis."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._network = checkpoint.network.to(default_device())
        self._config, self._vocabulary = checkpoint.config, checkpoint.vocabulary
        self.batch_size = self._config.generate.batch_size

    def report(self, image: Image) -> str:
        """Of one picture or DICOM file."""
        return self.reports([image])[0]

    def reports(self, images: Iterable[Image]) -> list[str]:
        """Of many files, in their order. It is faster than one at a time."""
        if isinstance(images, str):
            raise TypeError("reports takes a list of files. For one file, call report.")
        pixels = map(self.read, images)
        written: list[str] = []
        while batch := list(islice(pixels, self.batch_size)):
            written += map(self.printed, self.write(batch))
        return written

    def read(self, image: Image) -> Pixels:
        """It warns of an image that is in doubt, such as a nearly flat one."""
        pixels, doubt = self.decode(image)
        if doubt:
            warnings.warn(doubt_line(image, doubt), stacklevel=2)
        return pixels

    def decode(self, image: Image) -> Decoded:
        return decode(Path(image).expanduser(), self._config.image.resize)

    def write(self, pixels: Sequence[Pixels]) -> list[Tokens]:
        return write(self._network, np.array(pixels), self._vocabulary, self._config)

    def printed(self, tokens: Tokens) -> str:
        return printed(tokens, self._vocabulary, self._config)

    def attended(self, pixels: Pixels, tokens: Tokens) -> tuple[NDArray, list[tuple[str, NDArray]]]:
        """The crop that the model saw, and each sentence with its attention over that."""
        image = torch.tensor(pixels, device=default_device())
        seen = central_crop(image[None], self._config.image)[0, 0].cpu().numpy()
        return seen, attention_maps(self._network, image, tokens, self._vocabulary, self._config)
