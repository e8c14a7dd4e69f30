"""One image file to grey bytes."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageOps

from medcycle.errors import InputError

MAX_PIXELS = 50_000_000  # a large detector has 4,300 x 4,300


def read_image(path: Path, size: int, contrast: float = 1.0) -> NDArray[np.uint8]:
    """[size, size]: the shorter edge resized to `size`, and the middle of the longer one."""
    try:
        grey = _from_dicom(path) if is_dicom(path) else _from_picture(path)
    except MemoryError:
        raise
    except Exception as error:  # decoders raise almost anything on a damaged file
        reason = " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"Cannot read the image {path}: {reason}") from error
    if contrast != 1:
        grey = ImageEnhance.Contrast(grey).enhance(contrast)
    return np.asarray(ImageOps.fit(grey, (size, size), Image.Resampling.BILINEAR))


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM" or path.suffix.lower() in (".dcm", ".dicom")


def _from_picture(path: Path) -> Image.Image:
    with Image.open(path) as image:
        _check_size(*image.size)
        ImageOps.exif_transpose(image, in_place=True)
        if not image.mode.startswith(("I", "F")):
            return image.convert("L")
        values = np.asarray(image)  # 16 bits, which Pillow would clip and not scale
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            raise ValueError("its pixels are neither 8 nor 16 bits")
        return _scaled(values, 0, 65535)


def _from_dicom(path: Path) -> Image.Image:
    from pydicom import dcmread
    from pydicom.pixels import apply_modality_lut, apply_voi, apply_windowing

    data = dcmread(path, defer_size="1 MB", force=True)
    _check_size(data.Columns, data.Rows)
    if int(data.get("NumberOfFrames") or 1) > 1:
        raise ValueError("it has several frames")
    if data.SamplesPerPixel == 3 and data.BitsAllocated == 8:
        return Image.fromarray(data.pixel_array).convert("L")
    if not data.PhotometricInterpretation.startswith("MONOCHROME"):
        raise ValueError(f"its pixels are {data.PhotometricInterpretation}")
    values = apply_modality_lut(data.pixel_array, data)
    if data.get("WindowWidth") and data.get("WindowCenter") is not None:
        # pydicom's output range depends on the header: values far outside the window show it.
        with np.errstate(over="ignore"):
            ends = apply_windowing(np.array([-1e12, 1e12]), data)
            values = apply_windowing(values, data)
    elif data.get("VOILUTSequence"):
        ends = np.array([0, 2 ** data.VOILUTSequence[0].LUTDescriptor[2] - 1])
        values = apply_voi(values.round().astype(np.int64), data)
    else:
        stored = np.array([0, 2**data.BitsStored - 1])
        stored -= data.PixelRepresentation * 2 ** (data.BitsStored - 1)
        ends = np.sort(apply_modality_lut(stored, data))
    black, white = ends[::-1] if data.PhotometricInterpretation == "MONOCHROME1" else ends
    return _scaled(values, float(black), float(white))


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels")


def _scaled(values: NDArray, black: float, white: float) -> Image.Image:
    grey = (values.astype(np.float32) - black) * (255 / (white - black))
    return Image.fromarray(grey.round().clip(0, 255).astype(np.uint8))
