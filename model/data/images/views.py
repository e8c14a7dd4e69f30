"""Tells frontal from lateral chest radiographs by their pixels, since headers often cannot.

The rule needs no reference image, so a study gets the same views in an export of any size.
It looks at the image without its blank borders, squeezed to [SIDE, SIDE].
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from medcycle.errors import InputError
from medcycle.model.data.caching import cached_json
from medcycle.model.data.images.decode import decoding_code, thumbnail
from medcycle.model.data.readers.data_set import stamp
from medcycle.model.data.readers.disk import read_files
from medcycle.model.files import code_digest, digest

SIDE = 32
HALF_CHEST = 8  # columns on each side of the spine
OFF_CENTRE = 4  # columns by which the spine may miss the middle
BLANK = 8  # the greys of a border's row or column differ by no more
# The differences between neighbouring pixels correlate by -0.5 in noise, and positively in a body.
NOISE = -0.25
# The least scores of a frontal image, chosen on IU X-ray's even uids and NIH's even patients.
# Less is asked of a study's best image, since to lose that is to lose the study.
FRONTAL = 0.8
FRONTAL_IF_BEST = 0.6


def cached_frontal_scores(paths: Sequence[str], cache: Path) -> list[float | None]:
    """Returns `frontal_scores`, computed again only if the files' sizes and times change."""
    key = digest([paths, [*map(stamp, paths)], decoding_code(), code_digest(__name__)])
    return cached_json(cache, "views", key, lambda: frontal_scores(paths))


def frontal_scores(paths: Sequence[str]) -> list[float | None]:
    """Decodes each image and scores how frontal it looks. An unreadable or blank one gets None."""

    def score(path: str) -> float | None:
        try:
            return frontal_score(thumbnail(Path(path), 4 * SIDE))
        except InputError:  # it is reported when the images are decoded for training
            return None

    return list(read_files(score, paths, "Checking views"))


def seen_view(score: pl.Expr, study: str) -> pl.Expr:
    """Gives "frontal" or "lateral" for each image's score, and null where it has none."""
    is_best = score == score.max().over(study)
    least = pl.when(is_best).then(FRONTAL_IF_BEST).otherwise(FRONTAL)
    return (
        pl.when(score >= least).then(pl.lit("frontal")).when(score < least).then(pl.lit("lateral"))
    )


def frontal_score(pixels: NDArray[np.uint8]) -> float | None:
    """Scores how frontal an image looks, or returns None if it is blank or noise.

    It adds up three signs, each between -1 and 1. They use the directions of edges and the order of
    greys, so contrast does not matter.
    """
    greys = _without_borders(pixels)
    steps = np.diff(greys)
    if (steps[:, 1:] * steps[:, :-1]).sum() <= NOISE * (steps**2).sum():  # or the image is blank
        return None
    down, right = np.gradient(greys)
    strength = np.hypot(down, right)
    strength += 0.1 * strength.mean()  # so that a flat area has no direction
    down = down / strength
    right = right / strength
    return _symmetry(down, right) + _mediastinum(right) + _shoulders(greys)


def _without_borders(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Cuts off an image's blank borders, and squeezes the rest to [SIDE, SIDE]."""
    rows, columns = (np.flatnonzero(np.ptp(pixels, axis=axis) > BLANK) for axis in (1, 0))
    if rows.size and columns.size:
        pixels = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    squeezed = Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BOX)
    return np.asarray(squeezed, np.float32)


def _symmetry(down: NDArray, right: NDArray) -> float:
    """Measures how well the edges mirror each other about the best upright axis."""
    vertical = down[2:-2].T @ down[2:-2]  # [columns, columns]
    horizontal = right[2:-2].T @ right[2:-2]
    mirrored = vertical - horizontal  # a mirror turns the horizontal gradient round
    energy = np.diag(vertical + horizontal)
    agreements = []
    for twice_axis in range(SIDE - 2 * OFF_CENTRE, SIDE + 2 * OFF_CENTRE + 1):
        first = twice_axis // 2 - HALF_CHEST
        columns = np.arange(first, twice_axis - first)
        agreements.append(mirrored[columns, columns[::-1]].sum() / (energy[columns].sum() + 1e-6))
    return float(max(agreements))


def _mediastinum(right: NDArray) -> float:
    """Measures how steadily the grey rises towards a line near the middle, at lung height."""
    reach = HALF_CHEST // 2
    middle = slice(SIDE // 2 - OFF_CENTRE - reach, SIDE // 2 + OFF_CENTRE + reach)
    slopes = sliding_window_view(right[6:20, middle].mean(axis=0), reach).mean(axis=1)
    return float((slopes[:-reach] - slopes[reach:]).max() / 2)


def _shoulders(greys: NDArray) -> float:
    """Measures how much brighter the upper sides are than the upper middle.

    A lateral view has air at the sides.
    """
    ranks = np.searchsorted(np.sort(greys, axis=None), greys[4:16]) / greys.size
    sides = np.hstack([ranks[:, :5], ranks[:, -5:]])
    return float(sides.mean() - ranks[:, HALF_CHEST:-HALF_CHEST].mean())
