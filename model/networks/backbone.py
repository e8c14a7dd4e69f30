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
from torch import Tensor, nn
from torch.nn import functional as F

from medcycle.errors import InputError, examples
from medcycle.model.config.arguments import given_to
from medcycle.model.config.trial import LIBRARIES, RESNETS, ImageSettings
from medcycle.model.networks.devices import full_precision
from medcycle.model.networks.hub_backbones import (
    Blueprint,
    HubModel,
    input_channels,
    read_blueprint,
    read_weights,
)
from medcycle.model.networks.pretrained import weights_file
from medcycle.model.networks.seeding import seeded
from medcycle.registry import additions, backbone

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

        A library's model is built from `blueprint`, or else from the files beside its weights.
        """
        super().__init__()
        self.settings = settings
        self.added = added = additions("backbone")[settings.backbone]
        if settings.from_hub and not blueprint and (weights := weights_file(settings)):
            blueprint = read_blueprint(settings.backbone, weights)
        self.blueprint = blueprint or {}
        channels = input_channels(self.blueprint) if settings.from_hub else len(added.mean)
        for name in ("mean", "std"):
            given = self.blueprint.get(name) or getattr(added, name)
            values = torch.tensor(given[:channels], dtype=torch.float32).view(-1, 1, 1)
            self.register_buffer(name, values.expand(channels, 1, 1).clone(), persistent=False)
        try:
            self.layers = self._build()
            with torch.no_grad():
                blank = torch.zeros(2, channels, settings.crop, settings.crop)
                self.channels = self.eval()._patches(blank).shape[-1]
        except InputError:
            raise
        except Exception as error:  # of many kinds, from any model's own code
            fault = f"The backbone {settings.backbone} does not take"
            if settings.from_hub:
                fault = (
                    f"'{settings.weights}' is not an image model of {settings.backbone} that takes"
                )
            raise InputError(
                f"{fault} {settings.crop} pixels ({type(error).__name__}: {str(error)[:200]})."
            ) from error
        if settings.frozen:
            self.requires_grad_(False)
        self.train()

    def _build(self) -> nn.Module:
        """Calls the backbone's class or function with its arguments."""
        settings = self.settings
        offered = {"side": settings.crop, "settings": settings, "blueprint": self.blueprint}
        arguments = settings.arguments(settings.backbone) | given_to(self.added, offered)
        if not self.added.plugin:
            return self.added.target(**arguments)
        # A frozen one must be the same for every seed, since all share its cached features.
        seed = 0 if settings.frozen else torch.initial_seed()
        with seeded(seed), torch.random.fork_rng(devices=[], enabled=settings.frozen):
            if settings.frozen:
                torch.default_generator.manual_seed(seed)
            layers = self.added.target(**arguments)
        if not isinstance(layers, nn.Module):
            raise InputError(f"The backbone {settings.backbone} must be a torch module.")
        return layers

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
        colour = (grey - self.mean) / self.std
        if not self.added.plugin:  # faster, but a plug-in's `view` would fail on it
            colour = colour.contiguous(memory_format=torch.channels_last)
        if not self.settings.frozen:
            return self._patches(colour)
        # Rounded as the cache stores them, so an image gives one report whichever way it comes.
        with full_precision(images.device):
            return self._patches(colour).half().float()

    def _patches(self, colour: Tensor) -> Tensor:
        """Runs the model on normalised pixels, and flattens its grid to [B, P, F]."""
        grid = self._as_grid(self.layers(colour))
        if 0 < self.settings.grid < grid.shape[-1]:
            grid = F.adaptive_avg_pool2d(grid, self.settings.grid)
        return grid.flatten(2).mT

    def _as_grid(self, found: Tensor) -> Tensor:
        """Returns [B, F, G, G], given that or the patches row by row as [B, G * G, F]."""
        shape = list(getattr(found, "shape", ()))
        if len(shape) == 4 and shape[2] == shape[3]:
            return found
        if len(shape) == 3 and math.isqrt(shape[1]) ** 2 == shape[1]:
            return as_cells(found)
        raise InputError(
            f"The backbone {self.settings.backbone} must give a square grid without a class token: "
            "[images, patches, channels] or [images, channels, rows, columns], and not "
            f"{shape or type(found).__name__}."
        )

    def load_pretrained(self, file: Path) -> None:
        """Loads pretrained weights from a file. Raises InputError unless they all fit."""
        if isinstance(self.layers, HubModel):
            return self.layers.load_pretrained(file)
        expected = self.layers.state_dict()
        weights = read_weights(file)
        weights = {k: v for k, v in weights.items() if k in expected or not k.startswith("fc.")}
        shapes = {(name, x.shape) for name, x in expected.items()}
        given = {(name, getattr(x, "shape", None)) for name, x in weights.items()}
        wrong = sorted({name for name, _ in shapes ^ given if "num_batches_tracked" not in name})
        if wrong:
            raise InputError(
                f"The weights '{self.settings.weights}' do not fit {self.settings.backbone}. "
                f"Missing, extra or of another shape: {examples(wrong, 3)}."
            )
        self.layers.load_state_dict(expected | weights)


def _resnet(settings: ImageSettings) -> nn.Module:
    """Builds a torchvision ResNet without its head."""
    resnet = torchvision.models.get_model(settings.backbone, weights=None)
    without_head = list(resnet.named_children())[:-2]
    return nn.Sequential(OrderedDict(without_head)).to(memory_format=torch.channels_last)


@backbone(mean=IMAGENET_MEAN, std=IMAGENET_STD)
def small() -> nn.Module:
    """Builds four layers that are trained from scratch."""
    layers = nn.Sequential()
    for inputs, outputs in pairwise(SMALL_CHANNELS):
        layers.append(nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False))
        layers.extend([nn.BatchNorm2d(outputs), nn.ReLU()])
    return layers.to(memory_format=torch.channels_last)


for _name, _target in (
    dict.fromkeys(RESNETS, _resnet) | dict.fromkeys(LIBRARIES, HubModel)
).items():
    backbone(_name, mean=IMAGENET_MEAN, std=IMAGENET_STD)(_target)


def as_cells(patches: Tensor) -> Tensor:
    """Lays patches [B, G * G, F] out as their grid, [B, F, G, G]."""
    side = math.isqrt(patches.shape[1])
    return patches.mT.unflatten(2, (side, side))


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
