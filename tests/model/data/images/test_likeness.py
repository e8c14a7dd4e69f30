"""Which images a model accepts, on phantoms. A phantom on its side stands for another view."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from medcycle.model.data.images.likeness import SIDE, Likeness
from medcycle.model.data.phantom import draw, phantom_findings


@pytest.fixture(scope="module")
def chests():
    return np.array([draw(phantom_findings(str(n)), str(n)) for n in range(300)])


def turned(images):
    return np.rot90(images, axes=(1, 2))


def test_it_accepts_its_own_kind_at_any_contrast_and_refuses_other_pictures(chests):
    likeness, new = Likeness.of([chests[:200]]), chests[200:]
    assert all(likeness.accepts(new)) and all(likeness.accepts(new // 2 + 60))
    page = Image.new("L", (96, 96), 255)
    ImageDraw.Draw(page).multiline_text((2, 2), "A page of text\n" * 7)
    noise = np.random.default_rng(0).integers(256, size=new.shape, dtype=np.uint8)
    others = [np.asarray(page), np.zeros_like(new[0]), *noise, *(255 - new), *turned(new)]
    assert not any(likeness.accepts(others))


@pytest.mark.parametrize("count", [6, 30, 200])
def test_a_second_view_among_the_training_images_is_accepted(chests, count):
    likeness = Likeness.of([chests[:200], turned(chests[:count])])
    assert np.mean(likeness.accepts(turned(chests[200:]))) >= 0.99


@pytest.mark.parametrize("rows", [[0, 0], [1, 2], [3, 4, 5, 6, 7], list(range(8, 28))])
def test_a_handful_of_training_images_do_not_refuse_their_kind(chests, rows):
    assert all(Likeness.of([chests[rows]]).accepts(chests[100:]))


def test_the_summary_holds_no_detail_and_draws_no_random_number(chests):
    """Detail within a thumbnail's pixel, here a mirror image, leaves no trace."""
    block = chests.shape[1] // SIDE
    blocks = chests[:2].reshape(2, SIDE, block, SIDE, block)
    scrambled = blocks[:, :, ::-1, :, ::-1].reshape(chests[:2].shape)
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    one, other = Likeness.of([chests[:2]]), Likeness.of([scrambled])
    np.testing.assert_allclose(one.mean, other.mean, atol=1e-4)
    np.testing.assert_allclose(one.axes @ one.axes.T, other.axes @ other.axes.T, atol=1e-4)
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002
