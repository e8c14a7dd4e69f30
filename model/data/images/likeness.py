"""Tells whether an image is of the kind that a model was trained on.

An image is shrunk to 16 pixels a side. The middle 12 give its *layout*: their brightness, and the
direction of its gradient. One Gaussian is fitted to the training images' layouts, and an image is
refused if it lies much further from that than they do. Nobody can be recognised at this size, so
the summary may go to a server. The constants were chosen as docs/generate.md describes.

Shapes: N images, L numbers of a layout, K principal axes.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SIDE = 16
WINDOW = 12
MARGIN = (SIDE - WINDOW) // 2
SHIFTS = (-1, 0, 1)  # of the window, since a patient need not stand in the middle
MOST_IMAGES = 2_000  # of each source, evenly spaced
FOLDS = 5
AXES = 64
RIDGE = 2  # this over L is added to the variance along every axis


@dataclass(frozen=True)
class Likeness:
    """A Gaussian model of the training images' layouts, and the distance that it still accepts."""

    mean: NDArray[np.float32]  # [L]
    axes: NDArray[np.float32]  # [L, K], each scaled by how much of a difference it discounts
    limit: NDArray[np.float32]  # a scalar: the greatest distance that is accepted

    @classmethod
    def of(cls, sources: Iterable[NDArray[np.uint8]]) -> Self:
        """Fits the model to sets of uint8 [N, side, side], without drawing a random number."""
        thumbnails = np.concatenate([_thumbnails(_evenly_spaced(pixels)) for pixels in sources])
        layouts = _layouts(thumbnails)
        held_out = []
        # Neighbouring rows are often of one patient, so a fold is a run of rows.
        for fold in np.array_split(np.arange(len(layouts)), min(FOLDS, len(layouts))):
            others = np.delete(layouts, fold, axis=0)
            held_out.append(_distances(thumbnails[fold], *_gaussian(others)))
        return cls(*_gaussian(layouts), np.asarray(_limit(np.concatenate(held_out)), np.float32))

    def accepts(self, pixels: Sequence[NDArray[np.uint8]]) -> list[bool]:
        """Returns for each image whether it is like those that were trained on."""
        return (_distances(_thumbnails(pixels), self.mean, self.axes) <= self.limit).tolist()


def _limit(held_out: NDArray) -> float:
    """Returns the greatest distance to accept, given those of the held-out training images.

    The first bound leaves room for another hospital's images, and more of it the less the model has
    seen. The second widens that for varied training images, such as frontals and laterals. It
    passes over the last hundredth, since real data sets hold strays.
    """
    usual = 0.4 + 1.3 / math.sqrt(len(held_out))
    return max(usual, 1.25 * float(np.quantile(held_out, 0.99, method="higher")))


def _evenly_spaced(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return pixels[np.linspace(0, len(pixels) - 1, min(len(pixels), MOST_IMAGES)).astype(np.int64)]


def _thumbnails(pixels: Iterable[NDArray[np.uint8]]) -> NDArray[np.float64]:
    pictures = (Image.fromarray(image).convert("F") for image in pixels)
    small = [np.asarray(one.resize((SIDE, SIDE), Image.Resampling.BOX)) for one in pictures]
    return np.array(small, np.float64).reshape(-1, SIDE, SIDE)


def _layouts(thumbnails: NDArray, down: int = 0, right: int = 0) -> NDArray[np.float64]:
    """Returns [N, L]: the brightness and gradient directions in a window, shifted by some pixels.

    Each row has length 1, whatever an image's brightness and contrast. A blank image gives zeros.
    """
    window = thumbnails[:, MARGIN + down :, MARGIN + right :][:, :WINDOW, :WINDOW]
    brightness = window - window.mean(axis=(1, 2), keepdims=True)
    directions = _unit(np.stack(np.gradient(window, axis=(1, 2)), axis=-1))
    parts = brightness.reshape(-1, WINDOW**2), directions.reshape(-1, 2 * WINDOW**2)
    return _unit(np.hstack([_unit(part) for part in parts]))


def _unit(vectors: NDArray) -> NDArray:
    """Scales vectors to length 1, apart from those that are nearly zero."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-3)


def _gaussian(layouts: NDArray) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Fits a Gaussian to layouts, and returns its mean and its scaled principal axes."""
    mean = layouts.mean(axis=0)
    _, singular_values, directions = np.linalg.svd(layouts - mean, full_matrices=False)
    variances = singular_values[:AXES] ** 2 / len(layouts)
    axes = directions[:AXES].T
    discounts = variances / (variances + RIDGE / len(mean))
    return mean.astype(np.float32), (axes * np.sqrt(discounts)).astype(np.float32, order="C")


def _distances(thumbnails: NDArray, mean: NDArray, axes: NDArray) -> NDArray[np.float64]:
    """Returns [N]: each image's distance from the Gaussian, at the shift where it is least.

    The distance is the squared Mahalanobis distance, times the ridge.
    """
    by_shift = []
    for down, right in product(SHIFTS, SHIFTS):
        layouts = _layouts(thumbnails, down, right)
        offsets = layouts - mean
        distances = (offsets**2).sum(axis=1) - ((offsets @ axes) ** 2).sum(axis=1)
        by_shift.append(np.where(layouts.any(axis=1), distances, np.inf))
    return np.min(by_shift, axis=0)
