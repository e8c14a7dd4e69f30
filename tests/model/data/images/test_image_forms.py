"""One picture as many tools save it: each is read as the plain one, or is named."""

import io
import json

import imagecodecs as codecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import Dataset, dcmwrite, uid
from pydicom.encaps import encapsulate

from medcycle.errors import InputError
from medcycle.model.data.images.decode import decode

GREY = (np.add.outer(np.arange(32) * 2, np.arange(32) * 6) + 7).astype(np.uint8)
WINDOW = {"WindowCenter": 2048, "WindowWidth": 4096}


def deep(bits):
    return (GREY / 255 * (2**bits - 1)).round().astype(np.uint16)


TWELVE = deep(12)
SIGNED = TWELVE.astype(np.int16) - 2048
COLOUR = np.dstack([TWELVE] * 3)
LOSSLESS = codecs.jpeg8_encode(TWELVE, lossless=True, bitspersample=12)
JPEG_2000 = codecs.jpeg2k_encode(TWELVE, codecformat="j2k", bitspersample=12)


def picture(values, kind, **options):
    Image.fromarray(values).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def dicom(values=TWELVE, kind="MONOCHROME2", bits=12, syntax=None, frame=None, **header):
    data = Dataset()
    data.set_pixel_data(values, kind, bits)
    data.update({"SOPClassUID": uid.ComputedRadiographyImageStorage, **header})
    data.file_meta.TransferSyntaxUID = syntax or uid.ExplicitVRLittleEndian
    if frame:
        data.PixelData = encapsulate([bytes(frame)], fragments_per_frame=2)
    dcmwrite(file := io.BytesIO(), data, enforce_file_format=True)
    return file.getvalue()


def headless(content):
    return content[144 + int.from_bytes(content[140:144], "little") :]


def table(values, bits):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(values), 0, bits])
    item.add_new("LUTData", "OW", values.astype("<u2").tobytes())
    return [item]


def turned():
    exif = Image.Exif()
    exif[274] = 6
    return picture(np.rot90(TWELVE).copy(), "TIFF", exif=exif)


FORMS = {
    **{f"{bits} bits in a PNG": picture(deep(bits), "PNG") for bits in range(8, 17)},
    **{f"{bits} bits in a DICOM": dicom(deep(bits), bits=16) for bits in range(8, 17)},
    "11 bits in a DICOM of 12": dicom(deep(11)),
    "15 bits in colour": codecs.png_encode(np.dstack([deep(15)] * 3)),
    **{
        f"a modality table of {bits} bits{' and a window' * bool(window)}": dicom(
            4095 - TWELVE,
            ModalityLUTSequence=table(np.linspace(2**bits - 1, 0, 4096).round(), bits),
            **window,
        )
        for bits in (8, 10, 12, 16)
        for window in ({}, {"WindowCenter": 2 ** (bits - 1), "WindowWidth": 2**bits})
    },
    "12 bits in colour": codecs.png_encode(COLOUR),
    "colour planes": codecs.tiff_encode(
        np.stack([deep(16)] * 3), photometric="rgb", planarconfig="separate"
    ),
    "white is zero": codecs.tiff_encode(4095 - TWELVE, photometric="miniswhite"),
    "floats": picture((GREY / 255).astype(np.float32), "TIFF"),
    "signed TIFF": codecs.tiff_encode(SIGNED),
    "turned TIFF": turned(),
    "signed 12 bits in 16": dicom(SIGNED, bits=16),
    "signed, never negative": dicom(deep(15).astype(np.int16), bits=16),
    "negative 12 bits in 16": dicom(4095 - TWELVE, "MONOCHROME1", 16),
    "in the high bits": dicom(TWELVE << 4, bits=16, BitsStored=12, HighBit=15),
    "inverse, as it must be": dicom(4095 - TWELVE, "MONOCHROME1", PresentationLUTShape="INVERSE"),
    **{
        f"empty {name}": dicom(**WINDOW | {"RescaleSlope": 1, "RescaleIntercept": 0, name: None})
        for name in ("RescaleSlope", "RescaleIntercept", "VOILUTFunction", "BitsStored")
    },
    "an intercept alone": dicom(RescaleIntercept=-2048, WindowCenter=0, WindowWidth=4096),
    "a table of bytes": dicom(VOILUTSequence=table(np.arange(4096) >> 4, 8)),
    "a table of 12 bits in 16": dicom(VOILUTSequence=table(np.arange(4096), 16)),
    "no preamble": dicom()[128:],
    "no prefix": dicom()[132:],
    "no file header": headless(dicom()),
    "no file header, implicit": headless(dicom(syntax=uid.ImplicitVRLittleEndian)),
    "lossless JPEG": dicom(syntax=uid.JPEGLosslessSV1, frame=LOSSLESS),
    "signed lossless JPEG": dicom(
        SIGNED,
        syntax=uid.JPEGLossless,
        frame=codecs.jpeg8_encode(SIGNED.view(np.uint16) & 4095, lossless=True, bitspersample=12),
    ),
    "12-bit JPEG": dicom(
        syntax=uid.JPEGExtended12Bit, frame=codecs.jpeg8_encode(TWELVE, 100, bitspersample=12)
    ),
    "JPEG-LS": dicom(syntax=uid.JPEGLSLossless, frame=codecs.jpegls_encode(TWELVE)),
    "JPEG 2000": dicom(syntax=uid.JPEG2000Lossless, frame=JPEG_2000),
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    file = tmp_path_factory.mktemp("forms") / "IM0001"
    return lambda content: file.write_bytes(content) and file


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_read_as_the_plain_one(saved, form):
    np.testing.assert_allclose(decode(saved(FORMS[form]), 32).pixels, GREY, atol=1)


@pytest.mark.parametrize("save", [lambda v: picture(v, "PNG"), lambda v: dicom(v, bits=16)])
@pytest.mark.parametrize("bits", [8, 11, 12, 15])
@pytest.mark.parametrize("marker_rows", [0, 1, 12])
def test_markers_and_hot_pixels_do_not_darken_an_image(saved, save, bits, marker_rows):
    values, expected = deep(bits), GREY.copy()
    values[:marker_rows] = 65535
    values[20, :3] = 40000, 50000, 65535
    expected[:marker_rows] = expected[20, :3] = 255
    np.testing.assert_allclose(decode(saved(save(values)), 32).pixels, expected, atol=1)


def test_padding_below_zero_does_not_fade_an_image(saved):
    values, expected = TWELVE.astype(np.int16), GREY.copy()
    values[:, :4], expected[:, :4] = -32768, 0
    np.testing.assert_allclose(decode(saved(dicom(values, bits=16)), 32).pixels, expected, atol=1)


def test_a_dark_image_of_8_bits_is_not_brightened(saved):
    dark = GREY // 5
    for content in (picture(dark, "PNG"), dicom(dark, bits=8)):
        np.testing.assert_array_equal(decode(saved(content), 32).pixels, dark)


@pytest.mark.parametrize("kind", ["MONOCHROME1", "MONOCHROME2"])
def test_a_header_that_conflicts_is_inverted_once_and_named(saved, kind):
    shape = "IDENTITY" if kind == "MONOCHROME1" else "INVERSE"
    file = saved(dicom(4095 - TWELVE, kind, PresentationLUTShape=shape))
    np.testing.assert_array_equal(decode(file, 32).pixels, GREY)
    assert "header conflicts" in decode(file, 32).doubt


DOUBTS = {
    "nearly flat": dicom(bits=16, WindowCenter=32768, WindowWidth=65536),
    "nearly flat, with greys from 0 to 0": picture(np.pad(np.uint8([[255]]), 16), "PNG"),
    "only the greys from 3 to 127": picture(GREY // 2, "PNG"),
    "beyond its BitsStored": dicom(deep(16), bits=16, BitsStored=12, HighBit=11),
    "several pages": picture(GREY, "TIFF", save_all=True, append_images=[Image.new("L", (4, 4))]),
}
FAULTS = {
    "native": (dicom()[:-100], "cut short"),
    "header": (dicom()[:400], "cut short"),
    "JPEG 2000": (FORMS["JPEG 2000"][:-100], "cut short"),
    "frame": (dicom(syntax=uid.JPEGLosslessSV1, frame=LOSSLESS[:-100]), "cut short"),
    "PNG": (FORMS["12 bits in a PNG"][:-60], "cut short"),
    "TIFF tags": (FORMS["signed TIFF"][:-50], "cut short"),
    "size": (dicom(syntax=uid.JPEGLosslessSV1, frame=LOSSLESS, Rows=64), "do not fit"),
    "samples": (dicom(SamplesPerPixel=60000), "60000 samples"),
    "polarity": (dicom(PhotometricInterpretation=None), "lacks PhotometricInterpretation"),
    "standardised": (picture(SIGNED.astype(np.float32) / 900, "TIFF"), "no known scale"),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_doubtful_image_is_named(saved, doubt):
    assert doubt in decode(saved(DOUBTS[doubt]), 32).doubt
    assert not decode(saved(dicom()), 32).doubt


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named(saved, fault):
    content, message = FAULTS[fault]
    with pytest.raises(InputError, match=message):
        decode(saved(content), 32)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.sampled_from(sorted(FORMS)), st.floats(0.01, 1))
def test_a_part_of_a_file_never_gives_another_picture(saved, form, share):
    try:
        pixels = decode(saved(FORMS[form][: int(share * len(FORMS[form])) + 1]), 32).pixels
    except InputError:
        return
    np.testing.assert_allclose(pixels, GREY, atol=1)


def test_data_check_names_a_flat_image_and_finds_a_tiff(sets, copy, cli):
    folder = copy(sets.nih)
    flat, converted, *_ = sorted(folder.rglob("*.png"))
    Image.new("L", (20, 20), 3).save(flat)
    Image.open(converted).save(converted.with_suffix(".tiff"))
    Image.open(converted).save(flat.with_suffix(".tiff"))  # beside a PNG, it is no rival
    converted.unlink()
    found = json.loads(cli("data", "check", folder, "--json").stdout)
    assert (found["images"], [*found["doubtful_images"]]) == (6, [str(flat)])
    assert f"{flat}: it is nearly flat" in cli("data", "check", folder).stdout
