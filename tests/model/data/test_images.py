import numpy as np
import pytest
from PIL import Image

from medcycle.errors import InputError
from medcycle.model.data.caches import PixelCache
from medcycle.model.data.images import read_image

RAMP = np.tile(np.arange(0, 256, 4, dtype=np.uint8), (64, 1))


@pytest.mark.parametrize(
    "image",
    [
        Image.fromarray(RAMP),
        Image.fromarray(RAMP).convert("RGBA"),
        Image.fromarray(RAMP.astype(np.uint16) * 257),
        Image.fromarray(np.pad(RAMP, ((8, 8), (0, 0)), mode="edge")),
    ],
    ids=["grey", "colour", "16 bits", "tall"],
)
def test_one_picture_in_several_forms_gives_the_same_pixels(image, tmp_path):
    image.save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_image(tmp_path / "a.png", 64), RAMP)


def test_a_corrupt_image_is_named_and_leaves_no_cache(tmp_path):
    good, bad = tmp_path / "good.png", tmp_path / "bad.png"
    Image.fromarray(RAMP).save(good)
    bad.write_bytes(good.read_bytes()[:50])
    with pytest.raises(InputError, match=r"bad\.png"):
        PixelCache([str(good), str(bad)], "ab", 32, tmp_path).array()
    assert not list(tmp_path.rglob("*.npy"))
