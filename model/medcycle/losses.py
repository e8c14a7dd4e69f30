"""MedCycle's losses. A function here is trained with the weight of its name in `LossWeights`.

Shapes: B batch, N local vectors, T tokens, D width.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from medcycle.model.medcycle.config import ContrastSettings
from medcycle.model.medcycle.step import Step
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.devices import full_precision
from medcycle.model.networks.tokens import PAD
from medcycle.model.training.label_loss import label_loss


def cm(step: Step) -> Tensor:
    """Eq. 1: an image and its pseudo-report meet in the report space, and in the image space."""
    settings = step.config.contrast
    groups = step.batch["label_sets"] if settings.identical != "negative" else None
    report_space = _contrast(step.i2r_z_i, step.z_phi, settings, groups)
    image_space = _contrast(step.z_i, step.r2i_z_phi, settings, groups)
    # The authors' code, whose contrast is the symmetric one, has no factor of a half.
    return (report_space + image_space) / (1 if settings.symmetric else 2)


def cyc(step: Step) -> Tensor:
    """Eq. 2: a representation mapped there and back is still its own."""
    cycles = [(step.z_i, step.cycled_z_i), (step.z_r, step.cycled_z_r)]
    terms = [_contrast(z, cycled, step.config.contrast) for z, cycled in cycles]
    if weight := step.config.cycle.local_weight:
        terms += [weight * _distance_to_nearest(z, cycled) for z, cycled in cycles]
    return torch.stack(terms).sum()


def adv(step: Step) -> Tensor:
    """Eq. 3 with its labels swapped: the encoders and mappings try to fool the discriminator."""
    return _discrimination(step, original=1.0, mapped=0.0)


def disc(step: Step) -> Tensor:
    """Eq. 3, in both spaces: the discriminator tells original vectors from mapped ones."""
    smoothing = step.config.discriminator.smoothing
    return _discrimination(step, original=smoothing, mapped=1 - smoothing)


def ae(step: Step) -> Tensor:
    """Eq. 4: the decoder rebuilds a report from its representation."""
    cycled = step.config.decoder.trained_on == "cycled"
    return _decoding(step, step.cycled_z_r if cycled else step.z_r)


def expand(step: Step) -> Tensor:
    """Not in the paper: the decoder writes a report from the pseudo-report of its own findings.

    L_cm ties images to pseudo-reports, and nothing else shows the decoder how to read one.
    """
    network = step.network
    z = network.encode_reports(step.batch["summaries"])
    cycled = step.config.decoder.trained_on == "cycled"
    return _decoding(step, network.i2r(network.r2i(z)) if cycled else z)


def label(step: Step) -> Tensor:
    """Not in the paper, but in MedRAT (Hirsch et al., ECCV 2024): one classifier finds the 13
    findings in the global vector that the decoder gets, whether of an image or of a report."""
    cycled = step.config.decoder.trained_on == "cycled"
    sides = {"image_labels": step.i2r_z_i, "report_labels": step.cycled_z_r if cycled else step.z_r}
    terms = [label_loss(step.network.classify(z), step.batch[name]) for name, z in sides.items()]
    return torch.stack(terms).sum()


def _decoding(step: Step, z: Vectors) -> Tensor:
    settings, targets = step.config.decoder, step.batch["reports"]
    total = step.network.decoder.surprise(step.network.decoder_input(z), targets)
    return total / (int((targets != PAD).sum()) if settings.reduction == "mean" else len(targets))


def _contrast(
    anchors: Vectors, candidates: Vectors, settings: ContrastSettings, groups: Tensor | None = None
) -> Tensor:
    """InfoNCE on the global vectors. Rows of one group are not each other's negatives."""
    a, b = (F.normalize(z.values[:, 0].float(), dim=-1) for z in (anchors, candidates))
    # A cosine in bf16 has two digits, and the temperature multiplies its error.
    with full_precision(a.device):
        logits = a @ b.T / settings.temperature  # [B, B]
    own = torch.arange(len(logits), device=logits.device)
    if groups is not None and settings.identical == "positive":
        alike = (groups[:, None] == groups).float()
        own = alike / alike.sum(dim=1, keepdim=True)  # each is the answer with an equal chance
    elif groups is not None:
        logits = logits.masked_fill((groups[:, None] == groups) & (own[:, None] != own), -torch.inf)
    loss = F.cross_entropy(logits, own)
    return loss + F.cross_entropy(logits.T, own) if settings.symmetric else loss


def _distance_to_nearest(z: Vectors, cycled: Vectors) -> Tensor:
    """The mean L2 distance from each cycled local vector to the nearest original one."""
    real = z.mask[:, 1:]
    distances = torch.cdist(cycled.values[:, 1:].float(), z.values[:, 1:].float())  # [B, N, N]
    nearest = distances.masked_fill(~real[:, None], torch.inf).amin(dim=-1)
    return (nearest * real).sum() / real.sum()


def _discrimination(step: Step, original: float, mapped: float) -> Tensor:
    targets = (original, original, mapped, mapped)
    terms = [
        F.binary_cross_entropy_with_logits(logits, torch.full_like(logits, target))
        for logits, target in zip(step.mapped_logits, targets, strict=True)
    ]
    return torch.stack(terms).sum()
