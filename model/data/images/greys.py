"""Scales stored pixel values to the greys 0..255, for pictures and DICOM alike."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

MAX_PIXELS = 50_000_000  # a large detector has 4,300 x 4,300
SAMPLE_SIDE = 256  # rows and columns, enough to find the depth
CUT_SHORT = "the file is cut short"


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels")


def black_and_white(values: NDArray, bits: int = 16) -> tuple[int, int]:
    """Returns the values of black and white: the ends of the fewest bits that hold the image.

    Tools often put a detector's 10 to 15 bits, unscaled, into a file of 16. The lowest and the
    highest value are ignored, since markers and padding have them, however large those are. So are
    the outer 1% of the other pixels, which may be faulty.
    """
    sample = subsampled(values, SAMPLE_SIDE)
    inner = sample[(sample > sample.min()) & (sample < sample.max())]
    low, high = np.percentile(inner if inner.size else sample, [1, 99], method="nearest")
    black = -(2 ** int(-low - 1).bit_length()) if low < 0 else 0
    white = 2 ** int(max(high, 0)).bit_length() - 1
    return black, max(white, black + 2 ** min(bits, 8) - 1)


def subsampled(values: NDArray, side: int | None) -> NDArray:
    """Keeps every n-th row and column, so that at least `side` of each are left. None keeps all."""
    if side is None or values.ndim < 2:
        return values
    step = max(1, min(values.shape[:2]) // side)
    return values[::step, ::step]


def scaled(values: NDArray, black: float, white: float) -> Image.Image:
    """Maps values linearly to an 8-bit image, with `black` at 0 and `white` at 255."""
    grey = (values.astype(np.float32) - black) * (255 / (white - black))
    return Image.fromarray(grey.round().clip(0, 255).astype(np.uint8))
