import dataclasses

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file

from medcycle.errors import InputError
from medcycle.model.config.trial import ImageSettings
from medcycle.model.data.images.features import cached_features
from medcycle.model.data.images.pixel_cache import PixelCache
from medcycle.model.files import file_digest
from medcycle.model.networks.backbone import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    Backbone,
    fixed_view,
    random_view,
)
from medcycle.model.networks.pretrained import weights_file
from tests.simulated_cuda import simulated_cuda

FROZEN = ImageSettings(backbone="resnet18", weights="x", frozen=True, resize=72, crop=64)


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    torch.manual_seed(0)
    net, file = torchvision.models.resnet18().eval(), tmp_path_factory.mktemp("w") / "a.safetensors"
    save_file(net.state_dict(), file)
    return net, file


def pixels(count=2, size=72):
    generator = torch.Generator().manual_seed(0)
    return torch.randint(256, (count, size, size), dtype=torch.uint8, generator=generator)


@torch.no_grad()
def test_patches_are_torchvisions_own(resnet):
    net, file = resnet
    backbone = Backbone(dataclasses.replace(FROZEN, frozen=False)).eval()
    backbone.load_pretrained(file)
    transforms = torchvision.transforms.functional
    colour = transforms.center_crop(pixels()[:, None].expand(-1, 3, -1, -1), 64) / 255
    logits = net(transforms.normalize(colour, IMAGENET_MEAN, IMAGENET_STD))
    patches = backbone(pixels())
    assert patches.shape == (2, 4, 512)
    torch.testing.assert_close(net.fc(patches.mean(dim=1)), logits, rtol=1e-3, atol=1e-3)


def test_weights_are_found_by_folder_or_file(resnet, tmp_path):
    net, file = resnet
    torch.save(net.state_dict(), tmp_path / "resnet.pth")
    for given, expected in [(file, file), (file.parent, file), (tmp_path, tmp_path / "resnet.pth")]:
        assert weights_file(dataclasses.replace(FROZEN, weights=str(given))) == expected
    backbone = Backbone(FROZEN)
    backbone.load_pretrained(tmp_path / "resnet.pth")
    assert backbone.layers.conv1.weight.equal(net.conv1.weight)


def test_weights_that_cannot_be_loaded_are_an_error(resnet, tmp_path):
    with pytest.raises(InputError, match="holds no weights"):
        weights_file(dataclasses.replace(FROZEN, weights=str(tmp_path)))
    with pytest.raises(InputError, match="Cannot load the weights"):
        weights_file(dataclasses.replace(FROZEN, weights=str(tmp_path / "absent")))
    with pytest.raises(InputError, match="do not fit resnet34"):
        Backbone(dataclasses.replace(FROZEN, backbone="resnet34")).load_pretrained(resnet[1])
    for name in ("cut.safetensors", "cut.pth"):
        (tmp_path / name).write_bytes(resnet[1].read_bytes()[:1000])
        with pytest.raises(InputError, match="not a readable file"):
            Backbone(FROZEN).load_pretrained(tmp_path / name)


def test_frozen_features_are_computed_once_and_keyed_on_all_they_depend_on(
    resnet, tmp_path, monkeypatch
):
    paths = [tmp_path / f"{i}.png" for i in range(2)]

    def features(settings=FROZEN, weights=resnet[1]):
        digests = [file_digest(path) for path in paths]
        cached = PixelCache([*map(str, paths)], digests, settings.resize, tmp_path).array()
        return cached_features(cached, settings, weights, tmp_path)

    for path, image in zip(paths, pixels(), strict=True):
        Image.fromarray(image.numpy()).save(path)
    state, first = torch.get_rng_state(), features()
    assert torch.get_rng_state().equal(state)
    backbone = Backbone(FROZEN).train()
    backbone.load_pretrained(resnet[1])
    torch.testing.assert_close(
        backbone(torch.tensor(np.array(first))), backbone(pixels()), atol=0.01, rtol=0.01
    )
    with monkeypatch.context() as patch:
        patch.setattr(Backbone, "forward", pytest.fail)
        assert features(dataclasses.replace(FROZEN, dropout=0.1)).filename == first.filename

    save_file(torchvision.models.resnet18().state_dict(), tmp_path / "b.safetensors")
    others = [
        features(weights=tmp_path / "b.safetensors"),
        features(dataclasses.replace(FROZEN, crop=48)),
        features(dataclasses.replace(FROZEN, resize=80)),
        features(dataclasses.replace(FROZEN, test_view="whole")),
    ]
    Image.fromarray(255 - pixels()[0].numpy()).save(paths[0])
    assert not any(np.array_equal(first, other) for other in [*others, features()])


def test_augmentation_with_no_room_and_no_strength_is_the_central_crop():
    plain = ImageSettings(resize=32, crop=32, rotation=0, shear=0, jitter=0)
    torch.testing.assert_close(random_view(pixels(3, 32), plain), fixed_view(pixels(3, 32), plain))


def test_augmentation_differs_by_image_and_never_flips():
    torch.manual_seed(0)
    left_bright = torch.zeros(100, 72, 72, dtype=torch.uint8)
    left_bright[:, :, :36] = 200
    views = random_view(left_bright, FROZEN)
    assert (views[..., :32].mean(dim=(1, 2, 3)) > views[..., 32:].mean(dim=(1, 2, 3))).all()
    assert len(views.flatten(1).unique(dim=0)) == 100


def test_the_features_of_a_cpu_and_a_gpu_are_cached_apart(resnet, tmp_path):
    np.save(file := tmp_path / "pixels.npy", pixels().numpy())
    images = np.load(file, mmap_mode="r")
    on_cpu = cached_features(images, FROZEN, resnet[1], tmp_path)
    with simulated_cuda() as card:
        on_gpu = cached_features(images, FROZEN, resnet[1], tmp_path)
    assert card.operations and on_gpu.filename != on_cpu.filename
