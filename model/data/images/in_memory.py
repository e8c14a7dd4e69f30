"""Decodes an image that a caller holds in memory."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageOps

from medcycle.errors import InputError
from medcycle.model.data.images.decode import Decoded, decode

IN_MEMORY = "that was given in memory"


def decode_in_memory(image: object, size: int, *, whole: bool = False) -> Decoded:
    """Decodes bytes, a PIL image or an array as `decode` does a file.

    The image is saved as a temporary file, so that one reader serves every kind of input.
    """
    with TemporaryDirectory() as folder:
        file = Path(folder, "image")
        if isinstance(image, bytes | bytearray | memoryview):
            file.write_bytes(image)
        else:
            _as_picture(image).save(file, "TIFF", compression="raw")
        try:
            return decode(file, size, whole=whole)
        except InputError as error:
            raise InputError(str(error).replace(str(file), IN_MEMORY)) from error


def _as_picture(image: object) -> Image.Image:
    """Converts a PIL image or an array to an upright grey PIL image, keeping its bit depth."""
    if isinstance(image, Image.Image):
        upright = ImageOps.exif_transpose(image)
        return upright if upright.mode.startswith(("I", "F")) else upright.convert("L")
    values = np.asarray(image)
    if values.ndim == 3 and values.shape[0] in (1, 3) and values.shape[2] > 4:  # as torch has them
        values = values.transpose(1, 2, 0)
    channels = values.shape[2] if values.ndim == 3 else 1
    has_image_shape = values.ndim in (2, 3) and channels in (1, 3, 4) and values.size
    if not has_image_shape or values.dtype.kind not in "uif":
        raise InputError(
            "An image is a file, bytes, a PIL image, or numbers as [height, width] or with 1, 3 or "
            f"4 channels, and not {type(image).__name__} of shape {values.shape}."
        )
    if channels > 1 and values.dtype == np.uint8:
        return Image.fromarray(values).convert("L")
    if channels > 1:
        grey = values[..., :3] @ np.array([0.299, 0.587, 0.114])  # as Pillow weighs them
        values = grey.round(6) if values.dtype.kind == "f" else grey.round().astype(values.dtype)
    values = values.reshape(values.shape[:2])
    if values.dtype in (np.uint8, np.uint16):
        return Image.fromarray(values)
    return Image.fromarray(values.astype(np.float32 if values.dtype.kind == "f" else np.int32))
