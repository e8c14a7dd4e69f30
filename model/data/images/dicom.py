"""Reads a DICOM file as a viewer would show it (PS3.3, C.7.6 and C.11)."""

import struct
import warnings
from io import BytesIO
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_windowing, pixel_array

from medcycle.model.data.images.greys import (
    CUT_SHORT,
    black_and_white,
    check_size,
    scaled,
    subsampled,
)

NEEDED = ("Rows", "Columns", "BitsAllocated", "PhotometricInterpretation")
# Anonymisers empty tags, and pydicom takes an empty one for a value.
OPTIONAL = (
    "SamplesPerPixel",
    "BitsStored",
    "HighBit",
    "PixelRepresentation",
    "PlanarConfiguration",
    "NumberOfFrames",
    "RescaleSlope",
    "RescaleIntercept",
    "VOILUTFunction",
    "WindowCenter",
    "WindowWidth",
    "PresentationLUTShape",
)
SYNTAXES: dict[object, uid.UID] = {  # by (implicit VR, little endian)
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
LOSSLESS_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1)
HIGH_THROUGHPUT = (uid.HTJ2K, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL)

warnings.filterwarnings("ignore", "End of file reached", module="pydicom")  # we say so ourselves


def read_dicom(path: Path, side: int | None = None) -> tuple[Image.Image, list[str]]:
    """Returns a DICOM file's greys, and any reasons to doubt them. Raises ValueError if it is bad.

    With `side`, the result may be subsampled to about that many rows and columns.
    """
    data = _opened(path)
    _complete_header(data)
    _decompress(data)
    kind = data.PhotometricInterpretation
    if data.SamplesPerPixel == 3 and data.BitsAllocated == 8:
        return Image.fromarray(data.pixel_array).convert("L"), []
    if kind == "PALETTE COLOR":
        colours = apply_color_lut(data.pixel_array, data)[..., :3]
        return scaled(colours, *black_and_white(colours)).convert("L"), []
    if not kind.startswith("MONOCHROME") or data.SamplesPerPixel != 1:
        raise ValueError(f"its pixels are {kind} of {data.BitsAllocated} bits")
    stored, doubts = _stored_values(data)
    values, ends = _displayed(subsampled(stored, side), data)
    # MONOCHROME1 and INVERSE go together, and mean one inversion.
    negative = kind == "MONOCHROME1"
    shape = data.get("PresentationLUTShape")
    if shape == ("IDENTITY" if negative else "INVERSE"):
        doubts.append(
            f"its header conflicts ({kind} with PresentationLUTShape {shape}), so it was inverted "
            "and may now be a negative"
        )
    black, white = ends[::-1] if negative or shape == "INVERSE" else ends
    return scaled(values, float(black), float(white)), doubts


def _opened(path: Path) -> Dataset:
    """Parses a DICOM file that has pixels, even one without a preamble or a transfer syntax."""
    with path.open("rb") as file:
        source = BytesIO(bytes(128) + path.read_bytes()) if file.read(4) == b"DICM" else path
    try:
        data = dcmread(source, defer_size="1 MB", force=True)
    except (EOFError, OSError, struct.error) as error:
        raise ValueError(f"{CUT_SHORT} or damaged") from error
    if "PixelData" not in data:
        kind = data.get("SOPClassUID") or data.file_meta.get("MediaStorageSOPClassUID")
        if kind and kind.name.endswith("Storage") and "Image" not in kind.name:
            raise ValueError(f"it is no image, but {kind.name}")
        raise ValueError(f"{CUT_SHORT}, or was saved without its pixels")
    if not data.file_meta.get("TransferSyntaxUID"):
        if data["PixelData"].is_undefined_length:
            raise ValueError("it is compressed, and its header does not say how")
        data.file_meta.TransferSyntaxUID = SYNTAXES[data.original_encoding]
    return data


def _complete_header(data: Dataset) -> None:
    """Fills absent or empty tags with their usual values, and refuses an unusable header."""
    for name in (*NEEDED, *OPTIONAL):
        if name in data and data[name].is_empty:
            del data[name]
    if lacking := [name for name in NEEDED if name not in data]:
        raise ValueError(f"its header lacks {', '.join(lacking)}")
    check_size(data.Columns, data.Rows)
    if int(data.get("NumberOfFrames") or 1) > 1:
        raise ValueError("it has several frames")
    grey = data.PhotometricInterpretation.startswith(("MONOCHROME", "PALETTE"))
    usual = {"SamplesPerPixel": 1 if grey else 3, "BitsStored": data.BitsAllocated}
    usual |= {"PixelRepresentation": 0, "PlanarConfiguration": 0}
    if "RescaleSlope" in data or "RescaleIntercept" in data:
        usual |= {"RescaleSlope": 1, "RescaleIntercept": 0}
    for name, value in usual.items():
        setattr(data, name, data.get(name) or value)
    if data.SamplesPerPixel not in (1, 3):
        raise ValueError(f"it has {data.SamplesPerPixel} samples a pixel")


def _decompress(data: Dataset) -> None:
    """Decompresses in place the JPEG variants that Pillow cannot, and refuses pixels cut short.

    pydicom's own plugins for those variants are GPL, or abort on a damaged file.
    """
    syntax = data.file_meta.TransferSyntaxUID
    count = data.Rows * data.Columns
    if not syntax.is_compressed:
        samples = 2 if data.PhotometricInterpretation.endswith("422") else data.SamplesPerPixel
        if 8 * len(data.PixelData or b"") < count * samples * data.BitsAllocated:
            raise ValueError(CUT_SHORT)
        return
    if syntax not in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *HIGH_THROUGHPUT):
        return
    frame = next(generate_frames(data.PixelData, number_of_frames=1))
    if b"\xff\xd9" not in frame:  # the end of the image; libjpeg would make up the rest
        raise ValueError(CUT_SHORT)
    buffer: Any = bytearray(2 * count * data.SamplesPerPixel)  # a damaged frame may claim any size
    if syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(frame, out=buffer)
    elif syntax in HIGH_THROUGHPUT:
        values = imagecodecs.jpeg2k_decode(frame, out=buffer)
    elif syntax in LOSSLESS_JPEG or data.BitsStored > 8:
        space = "RGB" if data.SamplesPerPixel == 3 else None  # the same twice: no conversion
        values = imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace=space, out=buffer)
    else:
        return
    if values.shape[:2] != (data.Rows, data.Columns) or values.itemsize > data.BitsAllocated // 8:
        raise ValueError("its compressed pixels do not fit its header")
    if data.PhotometricInterpretation in ("YBR_RCT", "YBR_ICT"):  # JPEG 2000 undoes these itself
        data.PhotometricInterpretation = "RGB"
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    data.PlanarConfiguration = 0
    data.PixelData = values.astype(f"<u{data.BitsAllocated // 8}").tobytes()


def _stored_values(data: Dataset) -> tuple[NDArray, list[str]]:
    """Returns the raw pixel values within BitsStored, and a doubt if some had to be cut."""
    if data.PixelRepresentation:
        return data.pixel_array, []
    values = pixel_array(data, correct_unused_bits=False)
    bits = data.BitsStored
    if int(values.max()) < 2**bits:
        return values, []
    shift = data.get("HighBit", 0) + 1 - bits
    if shift > 0:  # older files may fill the high bits
        return (values >> shift) & (2**bits - 1), []
    return data.pixel_array, [f"it has values beyond its BitsStored of {bits}, which were cut"]


def _displayed(stored: NDArray, data: Dataset) -> tuple[NDArray, NDArray]:
    """Applies the rescale and the window or table. Returns the values and their range's ends."""
    ends = None
    if data.get("ModalityLUTSequence"):
        values, ends = _looked_up(stored, data.ModalityLUTSequence[0], data)
    else:
        values = apply_modality_lut(stored, data)
    if data.get("WindowWidth") and "WindowCenter" in data:
        # pydicom's output range depends on the header: values far outside the window show it.
        with np.errstate(over="ignore"):
            return apply_windowing(values, data), apply_windowing(np.array([-1e12, 1e12]), data)
    if data.get("VOILUTSequence"):
        return _looked_up(values, data.VOILUTSequence[0], data)
    if ends is None:
        ends = np.sort(apply_modality_lut(np.array(black_and_white(stored, data.BitsStored)), data))
    return values, ends


def _looked_up(values: NDArray, item: Dataset, data: Dataset) -> tuple[NDArray, NDArray]:
    """Applies a modality or VOI table. Returns the values and the two ends of the table's range.

    pydicom would fail on entries of other than 8 or 16 bits, and its index wraps around with 8.
    """
    count, first, bits = item.LUTDescriptor
    table = item.LUTData
    if isinstance(table, bytes):
        order = "<" if data.original_encoding[1] else ">"
        table = np.frombuffer(table, "u1" if len(table) == count else f"{order}u2")
    table = np.array(table)[: count or None]
    looked_up = table.take(values.round().astype(np.int64) - first, mode="clip")
    return looked_up, np.array(black_and_white(table, bits))
