"""Turns cached grey bytes into the backbone's input, a whole batch at once and on its device.

Nothing is flipped, since that would swap left and right.

Shapes: B images, S = image.resize, C = image.crop.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from medcycle.model.config.trial import ImageSettings
from medcycle.model.networks.devices import full_precision


def fixed_view(pixels: Tensor, settings: ImageSettings) -> Tensor:
    """Crops or shrinks images by `image.test_view`: uint8 [B, S, S] to [B, 1, C, C] in 0..1."""
    if settings.test_view == "whole":
        return F.interpolate(pixels[:, None] / 255, settings.crop, mode="bilinear", antialias=True)
    start = (settings.resize - settings.crop) // 2
    window = slice(start, start + settings.crop)
    return pixels[:, None, window, window] / 255


def random_view(pixels: Tensor, settings: ImageSettings) -> Tensor:
    """Crops each image with its own random shift, rotation, shear, brightness and contrast.

    The shapes are those of `fixed_view`.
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
