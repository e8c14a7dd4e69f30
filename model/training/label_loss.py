"""The loss of a classifier whose labels may be unknown."""

from torch import Tensor
from torch.nn import functional as F


def label_loss(logits: Tensor, labels: Tensor, positive_weights: Tensor | None = None) -> Tensor:
    """Mean binary cross-entropy. A label is 1, 0, or NaN for unknown, which adds nothing.

    The mean is over all labels, so a known one weighs the same however many others are known.
    """
    known = (~labels.isnan()).to(labels.dtype)
    return F.binary_cross_entropy_with_logits(
        logits, labels.nan_to_num(), weight=known, pos_weight=positive_weights
    )
