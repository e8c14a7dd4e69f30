"""A backbone that cuts the image into squares, and passes each through two layers.

medcycle train --plugin examples/backbone.py --set image.backbone=patches
"""

from torch import nn

import medcycle


@medcycle.backbone(mean=[0.5], std=[0.25])
class Patches(nn.Module):
    def __init__(self, size=16, channels=48):  # the settings image.patches.size and so on
        super().__init__()
        self.cut = nn.Conv2d(1, channels, size, stride=size)
        self.mix = nn.Sequential(nn.LayerNorm(channels), nn.GELU(), nn.Linear(channels, channels))

    def forward(self, pixels):  # [images, 1, side, side]
        return self.mix(self.cut(pixels).flatten(2).mT)  # [images, patches, channels]
