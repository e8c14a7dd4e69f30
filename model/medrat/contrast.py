"""The supervised contrastive loss (Khosla et al., 2020), for samples with several labels.

Shapes: S samples, D width, C labels.
"""

import torch
from torch import Tensor

from medcycle.model.networks.devices import full_precision


def supervised_contrast(first: Tensor, second: Tensor, labels: Tensor, tau: float) -> Tensor:
    """Of two views [S, D] of length 1. A view's positives are its sample's other view, and every
    view that shares one of its labels [S, C]."""
    views, stated = torch.cat([first, second]).float(), (labels == 1).float().repeat(2, 1)
    itself = torch.eye(len(views), dtype=torch.bool, device=views.device)
    with full_precision(views.device):
        logits, alike = views @ views.T / tau, stated @ stated.T > 0
    positive = (alike | itself.roll(len(first), 1)) & ~itself
    surprise = logits.masked_fill(itself, -torch.inf).logsumexp(dim=1, keepdim=True) - logits
    return ((surprise * positive).sum(dim=1) / positive.sum(dim=1)).mean()
