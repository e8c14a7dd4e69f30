"""A loss with weights of its own: a head that predicts each image's labels from its global vector.

medcycle train --plugin examples/head_loss.py --set loss.head=1 --set loss.head.hidden=64
"""

from torch import nn
from torch.nn import functional as F

import medcycle


@medcycle.loss
class Head(nn.Module):
    def __init__(self, width, hidden=32):  # `hidden` is the setting loss.head.hidden
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, 14))

    def forward(self, step):
        logits = self.layers(step.i2r_z_i.values[:, 0]).float()
        labels = step.image_labels
        known = (~labels.isnan()).float()
        return F.binary_cross_entropy_with_logits(logits, labels.nan_to_num(), weight=known)
