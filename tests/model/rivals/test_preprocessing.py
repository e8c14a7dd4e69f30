"""What MedRAT's and R2Gen-CMN's backbones see, against torchvision's own transforms."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms import functional as transforms

from medcycle.harness.plan.data_flags import Sources, read_corpus
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.medrat import blurred
from medcycle.model.methods import build_config, build_network
from medcycle.model.reporter import Reporter
from tests.conftest import TINY
from tests.prepared import Setup

WORDS = Vocabulary("abc")
GREY = np.full((8, 36, 36), 128, np.uint8)
NOISE = np.random.default_rng(0).integers(256, size=(2, 36, 36), dtype=np.uint8)


def watched(config):
    """The network, and the list of its backbone's inputs as greys from 0 to 1."""
    torch.manual_seed(0)
    network, seen = build_network(config, WORDS), []
    backbone = network.backbone
    backbone.layers.register_forward_pre_hook(
        lambda _, given: seen.append((given[0] * backbone.std + backbone.mean)[:, :1])
    )
    return network, seen


def is_only_cropped(view):
    """Of a flat grey image: a rotation would bring in black, and jitter another grey."""
    return torch.allclose(view, torch.tensor(128 / 255), atol=1e-4)


def test_r2gen_trains_on_crops_alone_and_is_tested_on_the_whole_image():
    network, seen = watched(build_config(TINY | {"method": "r2gen_cmn"}))
    network.train().memory(torch.tensor(GREY))
    network.write(NOISE)
    assert is_only_cropped(seen[0])
    torch.testing.assert_close(seen[1], transforms.resize(torch.tensor(NOISE)[:, None] / 255, 32))


def test_an_r2gen_model_that_was_stored_without_the_setting_keeps_its_central_crop():
    network, seen = watched(build_config(TINY | {"method": "r2gen_cmn"}, stored=True))
    network.write(NOISE)
    torch.testing.assert_close(seen[0], torch.tensor(NOISE)[:, None, 2:34, 2:34] / 255)


def test_medrat_augments_only_its_second_view_and_is_tested_on_the_central_crop():
    network, seen = watched(build_config(TINY | {"method": "medrat"}))
    tokens, labels = torch.tensor([[4, 5, 2]] * 8), torch.zeros(8, 14)
    batch = {"images": torch.tensor(GREY), "reports": tokens, "targets": tokens, "shuffled": tokens}
    network.train().losses(batch | {"image_labels": labels, "report_labels": labels})
    network.write(NOISE)
    assert [is_only_cropped(view) for view in seen[:2]] == [True, False]
    torch.testing.assert_close(seen[2], torch.tensor(NOISE)[:, None, 2:34, 2:34] / 255)


@pytest.mark.parametrize("deviation", [0.1, 0.7, 2.0])
def test_the_blur_is_torchvisions(deviation):
    views = torch.tensor(NOISE)[:, None] / 255
    ours = blurred(views, torch.full((2, 1, 1, 1), deviation))
    torch.testing.assert_close(ours, transforms.gaussian_blur(views, 3, deviation))


@pytest.mark.parametrize(("method", "sees_the_top"), [("r2gen_cmn", True), ("medrat", False)])
def test_only_r2gen_is_tested_on_the_ends_of_a_tall_image(
    invented_iu, tmp_path, method, sees_the_top
):
    tall = np.zeros((80, 40), np.uint8)
    tall[:15] = 255
    Image.fromarray(tall).save(file := tmp_path / "tall.png")
    config, corpus = (
        build_config(TINY | {"method": method}),
        read_corpus(Sources(data=invented_iu), tmp_path),
    )
    part = replace(corpus.val, cases=(replace(corpus.val.cases[0], path=file, digest="tall"),))
    (evaluated,) = Setup(corpus, config).images_of(part)
    network = build_network(config, WORDS)
    model = Reporter(
        Checkpoint(network=network, config=config, vocabulary=WORDS, stage="", epoch=0, step=0)
    )
    assert evaluated.any() == sees_the_top
    for given in (file, tall):
        np.testing.assert_array_equal(model.decode(given).pixels, evaluated)
