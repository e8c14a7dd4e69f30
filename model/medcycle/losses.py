"""MedCycle's losses, Eq. 1 to 4, each with its weight in Eq. 5.

Shapes: B batch, D width.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from medcycle.model.medcycle.step import Step
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.devices import full_precision
from medcycle.model.networks.tokens import PAD
from medcycle.registry import loss


@loss(weight=3.0, doc="Weight of the cross-modality loss (Eq. 1)")
def cm(step: Step) -> Tensor:
    """Eq. 1: an image and its pseudo-report meet in the report space, and in the image space."""
    tau = step.config.contrast.temperature
    return (contrast(step.i2r_z_i, step.z_phi, tau) + contrast(step.z_i, step.r2i_z_phi, tau)) / 2


@loss(weight=1.0, doc="Weight of the cycle loss (Eq. 2)")
def cyc(step: Step) -> Tensor:
    """Eq. 2: a representation mapped there and back is still its own."""
    tau = step.config.contrast.temperature
    cycles = [(step.z_i, step.cycled_z_i), (step.z_r, step.cycled_z_r)]
    return torch.stack([contrast(z, cycled, tau) for z, cycled in cycles]).sum()


def disc(step: Step) -> Tensor:
    """Eq. 3, in both spaces: the discriminator tells original vectors from mapped ones."""
    return discrimination(step, original=0.0, mapped=1.0)


@loss(weight=0.25, doc="Weight of the adversarial loss (Eq. 3, labels swapped)")
def adv(step: Step) -> Tensor:
    """Eq. 3 with its labels swapped: the encoders and mappings try to fool the discriminator."""
    return discrimination(step, original=1.0, mapped=0.0)


@loss(weight=1.5, doc="Weight of the auto-encoding loss (Eq. 4)")
def ae(step: Step) -> Tensor:
    """Eq. 4: the decoder rebuilds a report from its representation."""
    return decoding(step, step.z_r)


def contrast(anchors: Vectors, candidates: Vectors, tau: float) -> Tensor:
    """InfoNCE: each anchor must pick its own row's candidate among the batch's."""
    logits = similarities(anchors, candidates, tau)
    return F.cross_entropy(logits, torch.arange(len(logits), device=logits.device))


def similarities(anchors: Vectors, candidates: Vectors, tau: float) -> Tensor:
    """[B, B]: the cosines of the global vectors, over the temperature."""
    a, b = (F.normalize(z.values[:, 0].float(), dim=-1) for z in (anchors, candidates))
    # A cosine in bf16 has two digits, and the temperature multiplies its error.
    with full_precision(a.device):
        return a @ b.T / tau


def discrimination(step: Step, original: float, mapped: float) -> Tensor:
    targets = (original, original, mapped, mapped)
    terms = [
        F.binary_cross_entropy_with_logits(logits, torch.full_like(logits, target))
        for logits, target in zip(step.mapped_logits, targets, strict=True)
    ]
    return torch.stack(terms).sum()


def decoding(step: Step, z: Vectors) -> Tensor:
    settings, targets = step.config.decoder, step.batch["reports"]
    total = step.network.decoder.surprise(step.network.decoder_input(z), targets)
    return total / (int((targets != PAD).sum()) if settings.reduction == "mean" else len(targets))
