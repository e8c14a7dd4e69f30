"""What pictures and DICOM share: limits, and stored values as the greys 0..255."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

MAX_PIXELS = 50_000_000  # a large detector has 4,300 x 4,300
CUT_SHORT = "the file is cut short"


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels")


def held_range(values: NDArray, bits: int, signed: bool = False) -> tuple[int, int]:
    """Of the bits in use. Tools often put a detector's 12 bits, unscaled, into a file of 16.

    One idle bit proves nothing: the image may just be dark.
    """
    least, most = int(values.min()), int(values.max())
    negative = least < 0
    used = max(most, -least - 1).bit_length() + negative
    if used <= bits - 2:
        bits = min(bits, max(8, used + used % 2))
    elif signed and not negative:
        bits -= 1
    lowest = -(2 ** (bits - 1)) if negative else 0
    return lowest, lowest + 2**bits - 1


def scaled(values: NDArray, black: float, white: float) -> Image.Image:
    grey = (values.astype(np.float32) - black) * (255 / (white - black))
    return Image.fromarray(grey.round().clip(0, 255).astype(np.uint8))
