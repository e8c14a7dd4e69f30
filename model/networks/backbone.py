"""The backbone: grey images, cropped or augmented on their device, to a grid of patch features.

Shapes: B images, S = image.resize, C = image.crop, P patches, F = `Backbone.channels`.
"""

import math
from collections import OrderedDict
from itertools import pairwise
from pathlib import Path
from typing import Self

import torch
import torchvision
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from medcycle.errors import InputError, examples
from medcycle.model.config.trial import ImageSettings
from medcycle.model.networks.devices import full_precision
from medcycle.model.networks.hub_backbones import Blueprint, HubModel, read_blueprint
from medcycle.model.networks.pretrained import weights_file

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
SMALL_CHANNELS = (3, 16, 32, 48, 64)


class Backbone(nn.Module):
    """Turns grey images into patch features. It also augments the images in training."""

    mean: Tensor
    std: Tensor
    layers: nn.Module

    def __init__(self, settings: ImageSettings, blueprint: Blueprint | None = None) -> None:
        """Builds the backbone with random weights.

        A model of timm or transformers is built from `blueprint`, or else from the files beside its
        weights.
        """
        super().__init__()
        self.settings = settings
        self.blueprint = blueprint or {}
        if settings.from_hub:
            if not blueprint and (weights := weights_file(settings)):
                self.blueprint = read_blueprint(settings.backbone, weights)
            self.layers = HubModel(settings, self.blueprint)
            self.channels = self.layers.channels
        else:
            small = settings.backbone == "small"
            self.layers, self.channels = _small() if small else _resnet(settings.backbone)
            self.layers.to(memory_format=torch.channels_last)
        for name, usual in {"mean": IMAGENET_MEAN, "std": IMAGENET_STD}.items():
            values = torch.tensor(self.blueprint.get(name) or usual).view(-1, 1, 1).expand(3, 1, 1)
            self.register_buffer(name, values.clone(), persistent=False)
        self.requires_grad_(not settings.frozen)
        self.train()

    def train(self, mode: bool = True) -> Self:
        """Sets the training mode. A frozen backbone always stays in evaluation mode."""
        return super().train(mode and not self.settings.frozen)

    def forward(self, images: Tensor) -> Tensor:
        """Returns patch features [B, P, F].

        It takes uint8 pixels [B, S, S], or a method's own views [B, 1, C, C] in 0..1. Features that
        are already computed pass through.
        """
        if images.ndim == 4:
            grey = images
        elif images.is_floating_point():
            return images.float()
        else:
            grey = (random_view if self.training else fixed_view)(images, self.settings)
        colour = ((grey - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        if not self.settings.frozen:
            return self._patches(colour)
        # Rounded as the cache stores them, so an image gives one report whichever way it comes.
        with full_precision(images.device):
            return self._patches(colour).half().float()

    def _patches(self, colour: Tensor) -> Tensor:
        """Runs the model on normalised pixels, and flattens its grid to [B, P, F]."""
        grid = self.layers(colour)
        if 0 < self.settings.grid < grid.shape[-1]:
            grid = F.adaptive_avg_pool2d(grid, self.settings.grid)
        return grid.flatten(2).mT

    def load_pretrained(self, file: Path) -> None:
        """Loads pretrained weights from a file. Raises InputError unless they all fit."""
        if isinstance(self.layers, HubModel):
            return self.layers.load_pretrained(file)
        try:
            if file.suffix == ".safetensors":
                weights = load_file(file)
            else:
                weights = torch.load(file, map_location="cpu", weights_only=True)
            weights = {k: v for k, v in weights.items() if not k.startswith("fc.")}
        except Exception as error:  # a damaged file raises errors of many kinds
            raise InputError(f"{file} is not a readable file of weights.") from error
        expected = self.layers.state_dict()
        shapes = {(name, x.shape) for name, x in expected.items()}
        given = {(name, getattr(x, "shape", None)) for name, x in weights.items()}
        wrong = sorted({name for name, _ in shapes ^ given if "num_batches_tracked" not in name})
        if wrong:
            raise InputError(
                f"The weights '{self.settings.weights}' do not fit {self.settings.backbone}. "
                f"Missing, extra or of another shape: {examples(wrong, 3)}."
            )
        self.layers.load_state_dict(expected | weights)


def _resnet(name: str) -> tuple[nn.Sequential, int]:
    """Builds a torchvision ResNet without its head. Returns it with its number of channels."""
    resnet = torchvision.models.get_model(name, weights=None)
    without_head = list(resnet.named_children())[:-2]
    return nn.Sequential(OrderedDict(without_head)), resnet.fc.in_features


def _small() -> tuple[nn.Sequential, int]:
    """Builds the four-layer backbone `small`. Returns it with its number of channels."""
    layers = nn.Sequential()
    for inputs, outputs in pairwise(SMALL_CHANNELS):
        layers.append(nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False))
        layers.extend([nn.BatchNorm2d(outputs), nn.ReLU()])
    return layers, SMALL_CHANNELS[-1]


def fixed_view(pixels: Tensor, settings: ImageSettings) -> Tensor:
    """Crops or shrinks images by `image.test_view`: uint8 [B, S, S] to [B, 1, C, C] in 0..1."""
    if settings.test_view == "whole":
        return F.interpolate(pixels[:, None] / 255, settings.crop, mode="bilinear", antialias=True)
    start = (settings.resize - settings.crop) // 2
    window = slice(start, start + settings.crop)
    return pixels[:, None, window, window] / 255


def random_view(pixels: Tensor, settings: ImageSettings) -> Tensor:
    """Crops each image with its own random shift, rotation, shear, brightness and contrast.

    The shapes are those of `fixed_view`. Nothing is flipped, since that would swap left and right.
    """
    count = len(pixels)
    scale = settings.crop / settings.resize
    draws = torch.rand(6, count, device=pixels.device) * 2 - 1
    angle = draws[0] * math.radians(settings.rotation)
    shear = (draws[1] * math.radians(settings.shear)).tan()
    cos, sin = angle.cos() * scale, angle.sin() * scale
    shift_x, shift_y = draws[2:4] * (1 - scale)
    matrix = torch.stack([cos, cos * shear - sin, shift_x, sin, sin * shear + cos, shift_y], dim=1)
    size = [count, 1, settings.crop, settings.crop]
    # bf16 cannot address single pixels, so the sampling grid stays in fp32.
    with full_precision(pixels.device):
        grid = F.affine_grid(matrix.view(count, 2, 3), size, align_corners=False)
        view = F.grid_sample(pixels[:, None] / 255, grid, align_corners=False)
    brightness, contrast = (1 + draws[4:] * settings.jitter)[:, :, None, None, None]
    view = view * brightness
    mean = view.mean(dim=(2, 3), keepdim=True)
    return ((view - mean) * contrast + mean).clamp(0, 1)
