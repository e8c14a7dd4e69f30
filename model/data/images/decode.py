"""Decodes one image, of any format and depth, into grey bytes."""

from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageEnhance, ImageOps, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from medcycle.errors import InputError
from medcycle.model.data.images.greys import CUT_SHORT, black_and_white, check_size, scaled
from medcycle.model.files import code_digest

FLAT = 32  # greys, between the 1st and the 99th percentile
MIDDLE = 128
TAGS = ExifTags.Base
IN_MEMORY = "that was given in memory"


class Decoded(NamedTuple):
    """An image's grey pixels, and any reason to doubt them."""

    pixels: NDArray[np.uint8]
    doubt: str  # why they may not be what was meant, or ""


def decode(path: Path, size: int | None, contrast: float = 1.0, whole: bool = False) -> Decoded:
    """Reads an image file as uint8 [size, size]. Raises InputError if it cannot be read.

    The shorter edge is resized to `size`, and the middle of the longer one is kept. With `whole`,
    nothing is cut off, and the image is squeezed into the square. Without a `size`, it keeps
    its own.
    """
    grey, doubts = _read(path)
    doubts += _poor_greys(grey)
    if contrast != 1:
        grey = ImageEnhance.Contrast(grey).enhance(contrast)
    resize = Image.Image.resize if whole else ImageOps.fit
    pixels = np.asarray(resize(grey, (size, size), Image.Resampling.BILINEAR) if size else grey)
    return Decoded(pixels, "; ".join(doubts))


def thumbnail(path: Path, size: int) -> NDArray[np.uint8]:
    """Returns the whole image squeezed to [size, size], more quickly than `decode` for a DICOM."""
    grey, _ = _read(path, size)
    return np.asarray(grey.resize((size, size), Image.Resampling.BOX))


def decoding_code() -> list[str]:
    """Returns a hash of the decoding code, and its libraries' versions, for the keys of caches."""
    modules = (f"{__package__}.{name}" for name in ("decode", "dicom", "greys", "pixel_cache"))
    return [code_digest(*modules), *_library_versions()]


@cache
def _library_versions() -> tuple[str, ...]:
    return tuple(map(version, ("imagecodecs", "pillow", "pydicom")))


def doubt_line(path: object, doubt: str) -> str:
    return f"Check the image {path}: {doubt}."


def is_dicom(path: Path) -> bool:
    """Returns whether a file is DICOM. One without a preamble starts with a tag of group 2 or 8."""
    with path.open("rb") as file:
        head = file.read(1024)
    if b"DICM" in (head[:4], head[128:132]):
        return True
    named = path.suffix.lower() in (".dcm", ".dicom") or b"1.2.840.10008." in head
    return named and head[:2] in (b"\2\0", b"\10\0", b"\0\10")


def _read(path: Path, side: int | None = None) -> tuple[Image.Image, list[str]]:
    """Reads a DICOM file or a picture as greys, and returns them with any reasons for doubt.

    With `side`, the result may be subsampled to about that many rows and columns.
    """
    try:
        if is_dicom(path):
            from medcycle.model.data.images.dicom import read_dicom  # pydicom is slow to import

            return read_dicom(path, side)
        return _read_picture(path)
    except MemoryError:
        raise
    except Exception as error:  # decoders raise almost anything on a damaged file
        reason = " ".join(str(error).split()) or type(error).__name__
        if "truncated" in reason.replace(str(path), "").lower():
            reason = CUT_SHORT
        elif isinstance(error, UnidentifiedImageError):
            reason = f"{CUT_SHORT}, or is of an unknown kind"
        raise InputError(f"Cannot read the image {path}: {reason}") from error


def _poor_greys(grey: Image.Image) -> list[str]:
    """Returns a doubt if the image is nearly flat, or is only dark or only bright.

    Flatness goes by percentiles, so that a burnt-in letter does not hide a blank image.
    """
    histogram = grey.histogram()
    counts = np.cumsum(histogram)
    low, high = np.searchsorted(counts, counts[-1] * np.array([0.01, 0.99]))
    if high - low < FLAT:
        return [f"it is nearly flat, with greys from {low} to {high} of 255"]
    used = np.flatnonzero(histogram)
    if used[-1] < MIDDLE or used[0] >= MIDDLE:
        return [f"it uses only the greys from {used[0]} to {used[-1]} of 255"]
    return []


def _read_picture(path: Path) -> tuple[Image.Image, list[str]]:
    """Reads a file that Pillow can open as upright greys, and returns them with any doubts."""
    # Not by name: Pillow would map a TIFF into memory, and a file that shrinks then kills us.
    with path.open("rb") as file, Image.open(file) as image:
        check_size(*image.size)
        # A TIFF's tags often come last. If they are cut off, Pillow warns and stays at them.
        if isinstance(image, TiffImageFile) and image.tag_v2.next == image.tag_v2.offset:
            raise ValueError(CUT_SHORT)
        # A camera's JPEG may carry a preview as a second frame.
        has_pages = image.format != "MPO" and getattr(image, "is_animated", False)
        tags = dict(getattr(image, "tag_v2", {}))
        is_16_bit = 16 in tags.get(TAGS.BitsPerSample, ()) or (
            image.format == "PNG" and ";16" in str(image.tile[0].args)
        )
        orientation = image.getexif().get(TAGS.Orientation, 1)
        if image.mode == "L" and 2 in tags.get(TAGS.SampleFormat, ()):
            raise ValueError("its pixels are signed bytes")
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):  # which Pillow would clip and not scale
            grey = _from_values(np.asarray(image))
            if tags.get(TAGS.PhotometricInterpretation) == 0:  # Pillow inverts only 8 bits
                grey = ImageOps.invert(grey)
        elif is_16_bit:  # of 16-bit colours Pillow keeps only the high byte
            grey = _from_deep_colour(path, planar=tags.get(TAGS.PlanarConfiguration) == 2)
            grey.getexif()[TAGS.Orientation] = orientation
            ImageOps.exif_transpose(grey, in_place=True)
        else:
            grey = image.convert("L")
    return grey, ["it has several pages, and only the first was read"] if has_pages else []


def _from_values(values: NDArray) -> Image.Image:
    """Scales an array of floats, or of integers of up to 16 bits, to the greys 0..255."""
    least, most = values.min(), values.max()
    if values.dtype.kind == "f":
        if least >= 0 and most <= 1:
            return scaled(values, 0, 1)
        if not (least >= 0 and most >= MIDDLE):  # standardised, say, or with NaN
            raise ValueError(f"its values run from {least:g} to {most:g}, which is no known scale")
    if least < -(2**15) or most >= 2 ** (15 if least < 0 else 16):
        raise ValueError("its pixels have more than 16 bits")
    return scaled(values, *black_and_white(values))


def _from_deep_colour(path: Path, planar: bool) -> Image.Image:
    """Reads a PNG or TIFF with 16 bits for each colour as greys."""
    from imagecodecs import png_check, png_decode, tiff_decode

    content = path.read_bytes()
    values = (png_decode if png_check(content) else tiff_decode)(content)
    values = np.moveaxis(values, 0, -1) if planar else values
    colours = values[..., : 3 if values.shape[-1] > 2 else 1]  # without alpha
    return scaled(colours.squeeze(), *black_and_white(colours)).convert("L")


def decode_in_memory(image: object, size: int | None, *, whole: bool = False) -> Decoded:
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
