"""The supervised contrastive loss (Khosla et al., 2020), for samples with several labels.

Shapes: S samples, D width, C labels.
"""

import torch
from torch import Tensor

from medcycle.model.networks.devices import full_precision


def supervised_contrast(first: Tensor, second: Tensor, labels: Tensor, tau: float) -> Tensor:
    """Computes the supervised contrastive loss of two views [S, D], whose vectors have length 1.

    A view's positives are its sample's other view, and every view that shares one of its labels [S,
    C].
    """
    views = torch.cat([first, second]).float()
    stated = (labels == 1).float().repeat(2, 1)
    itself = torch.eye(len(views), dtype=torch.bool, device=views.device)
    with full_precision(views.device):
        logits = views @ views.T / tau
        alike = stated @ stated.T > 0
    positive = (alike | itself.roll(len(first), 1)) & ~itself
    losses = logits.masked_fill(itself, -torch.inf).logsumexp(dim=1, keepdim=True) - logits
    return ((losses * positive).sum(dim=1) / positive.sum(dim=1)).mean()
