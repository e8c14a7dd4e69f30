"""A method that learns by steps. It classifies an image, and writes the training report whose
labels lie nearest to the prediction.

medcycle train --plugin examples/stepwise.py --set method=classify
"""

import torch
from torch import nn
from torch.nn import functional as F

import medcycle


@medcycle.method
class Classify(nn.Module):
    def __init__(self, hidden=64):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(256, hidden), nn.GELU(), nn.Linear(hidden, 14))

    def learn(self, data):  # once, before the first step
        by_labels = dict(zip(map(tuple, data.report_labels.tolist()), data.reports, strict=True))
        self.kinds, self.reports = [list(kind) for kind in by_labels], list(by_labels.values())

    def forward(self, images):
        small = F.adaptive_avg_pool2d(images.float()[:, None], 16).flatten(1)
        return self.layers(F.layer_norm(small, [256])).float()

    def losses(self, batch):
        labels = batch.image_labels.nan_to_num()
        return {"labels": F.binary_cross_entropy_with_logits(self(batch.images), labels)}

    def write(self, images):
        distances = torch.cdist(self(images).sigmoid().cpu(), torch.tensor(self.kinds))
        return [self.reports[row] for row in distances.argmin(dim=1)]
