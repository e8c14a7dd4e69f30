import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset
from pydicom.uid import ComputedRadiographyImageStorage

from medcycle.errors import InputError
from medcycle.model import files
from medcycle.model.data.images import greys, pixel_cache
from medcycle.model.data.images.decode import decode
from medcycle.model.data.images.pixel_cache import PixelCache

RAMP = np.tile(np.arange(0, 256, 4, dtype=np.uint8), (64, 1))
TWELVE_BITS = (RAMP / 255 * 4095).round().astype(np.uint16)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("grey.png", Image.fromarray(RAMP)),
        ("colour.png", Image.fromarray(RAMP).convert("RGBA")),
        ("16 bits.png", Image.fromarray(RAMP.astype(np.uint16) * 257)),
        ("tall.png", Image.fromarray(np.pad(RAMP, ((8, 8), (0, 0)), mode="edge"))),
        ("colour.jpg", Image.fromarray(RAMP).convert("RGB")),
    ],
)
def test_one_picture_in_several_forms_gives_the_same_pixels(name, image, tmp_path):
    image.save(tmp_path / name, quality=100)
    np.testing.assert_allclose(decode(tmp_path / name, 64).pixels, RAMP, atol=name.endswith("jpg"))


def lookup_table():
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [256, 1000, 16])
    item.add_new("LUTData", "US", [257 * value for value in range(256)])
    return [item]


@pytest.mark.parametrize(
    ("pixels", "polarity", "header"),
    [
        (TWELVE_BITS, "MONOCHROME2", {}),
        (4095 - TWELVE_BITS, "MONOCHROME1", {}),
        (TWELVE_BITS.astype(np.int16) - 2048, "MONOCHROME2", {}),
        (TWELVE_BITS, "MONOCHROME2", {"WindowCenter": None, "WindowWidth": None}),
        (
            RAMP + np.uint16(1000),
            "MONOCHROME2",
            {"WindowCenter": [1128, 5], "WindowWidth": [256, 9]},
        ),
        (np.uint16(1255) - RAMP, "MONOCHROME1", {"WindowCenter": 1128, "WindowWidth": 256}),
        (
            RAMP + np.uint16(1000),
            "MONOCHROME2",
            {"RescaleSlope": 2, "RescaleIntercept": -2256, "WindowCenter": 0, "WindowWidth": 512},
        ),
        (RAMP + np.uint16(1000), "MONOCHROME2", {"VOILUTSequence": lookup_table()}),
        (np.stack([RAMP] * 3, -1), "RGB", {}),
    ],
)
def test_and_so_does_its_dicom(tmp_path, pixels, polarity, header):
    data = Dataset()
    data.set_pixel_data(pixels, polarity, 8 if polarity == "RGB" else 12)
    data.update({"SOPClassUID": ComputedRadiographyImageStorage, **header})
    data.save_as(tmp_path / "no_extension", enforce_file_format=True)
    np.testing.assert_allclose(decode(tmp_path / "no_extension", 64).pixels, RAMP, atol=1)


def test_too_many_pixels_are_refused_from_the_header(tmp_path, monkeypatch):
    Image.fromarray(RAMP).save(file := tmp_path / "a.png")
    file.write_bytes(file.read_bytes()[:50])
    monkeypatch.setattr(greys, "MAX_PIXELS", 4000)
    with pytest.raises(InputError, match="64 x 64 is over the limit"):
        decode(file, 8)


@pytest.fixture
def cache(sets, tmp_path, monkeypatch):
    """Of seven files in blocks of two. The second is corrupt."""
    monkeypatch.setattr(pixel_cache, "BLOCK", 2)
    paths = [sets.picture(tmp_path / f"{number}.png") for number in range(7)]
    paths[1].write_bytes(paths[1].read_bytes()[:50])
    expected, decoded = [decode(path, 16).pixels for path in paths if path != paths[1]], []

    def read(path, *rest):
        decoded.append(int(path.stem))
        if int(path.stem) == made.stop_at:
            raise KeyboardInterrupt
        return decode(path, *rest)

    def array(tolerated=1):
        return PixelCache([*map(str, paths)], "abcdefg", 16, tmp_path, tolerated=tolerated).array()

    monkeypatch.setattr(pixel_cache, "decode", read)
    made = SimpleNamespace(array=array, expected=expected, decoded=decoded, stop_at=None)
    return made


def test_an_interrupted_cache_continues_where_it_was(cache):
    cache.stop_at = 5
    with pytest.raises(KeyboardInterrupt):
        cache.array()
    cache.stop_at, cache.decoded[:] = None, []
    np.testing.assert_array_equal(cache.array(), cache.expected)
    assert sorted(cache.decoded) == [1, 4, 5, 6]  # a skipped image is always tried again


def test_two_writers_decode_each_image_once(cache):
    with ThreadPoolExecutor() as pool:
        for array in pool.map(cache.array, [1, 1]):
            np.testing.assert_array_equal(array, cache.expected)
    assert sorted(row for row in cache.decoded if row != 1) == [0, *range(2, 7)]


def test_a_cache_that_skipped_an_image_never_serves_evaluation(cache):
    cache.array()
    with pytest.raises(InputError, match=r"1\.png"):
        cache.array(tolerated=None)


def test_a_full_disk_is_found_before_any_decoding(cache, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=7 * 16 * 16 - 1))
    with pytest.raises(InputError, match="Make room"):
        cache.array()
    assert not cache.decoded


@pytest.mark.parametrize("module", ["dicom", "greys", "decode"])
def test_pixels_that_other_code_decoded_are_not_reused(tmp_path, monkeypatch, module):
    def file():
        return PixelCache(["a.png"], ["a"], 16, tmp_path).file

    before, file_digest = file(), files.file_digest
    monkeypatch.setattr(
        "medcycle.model.data.images.decode.code_digest", files.code_digest.__wrapped__
    )
    assert file() == before
    monkeypatch.setattr(
        files, "file_digest", lambda path: "edited" if path.stem == module else file_digest(path)
    )
    assert file() != before
