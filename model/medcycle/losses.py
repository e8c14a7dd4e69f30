"""MedCycle's losses: Eq. 1 to 4 with the switches of its authors' code, and two of our own.

`@loss` makes a function's weight in Eq. 5 the setting `loss.NAME`. Each function reads the encoded
batch from a `CycleStep`, and returns one number.

Shapes: B batch, N local vectors.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from medcycle.model.medcycle.config import ContrastSettings
from medcycle.model.medcycle.step import CycleStep
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.devices import full_precision
from medcycle.model.training.stages import label_loss
from medcycle.registry import loss


@loss(weight=3.0, doc="Weight of the cross-modality loss (Eq. 1)")
def cm(step: CycleStep) -> Tensor:
    """Eq. 1: pulls an image and its pseudo-report together, in the report and the image space."""
    settings = step.config.contrast
    groups = None if settings.identical == "negative" else step.batch["label_sets"]
    report_space = contrast(step.i2r_z_i, step.z_phi, settings, groups)
    image_space = contrast(step.z_i, step.r2i_z_phi, settings, groups)
    if settings.symmetric:  # as in the authors' code, which has no factor of a half
        return report_space + image_space
    return (report_space + image_space) / 2


def contrast(
    anchors: Vectors, candidates: Vectors, settings: ContrastSettings, groups: Tensor | None = None
) -> Tensor:
    """Computes InfoNCE on global vectors: each anchor must pick its own row among the candidates.

    Rows with the same number in `groups` [B] are not each other's negatives. They are masked, or
    are positives, as `contrast.identical` says.
    """
    a, b = (F.normalize(z.values[:, 0].float(), dim=-1) for z in (anchors, candidates))
    # A cosine in bf16 has two digits, and the temperature multiplies its error.
    with full_precision(a.device):
        logits = a @ b.T / settings.temperature  # [B, B]
    targets = torch.arange(len(logits), device=logits.device)
    if groups is not None:
        same_group = groups[:, None] == groups
        if settings.identical == "positive":
            targets = same_group.float() / same_group.sum(dim=1, keepdim=True)
        else:
            logits = logits.masked_fill(same_group & (targets[:, None] != targets), -torch.inf)
    one_way = F.cross_entropy(logits, targets)
    return one_way + F.cross_entropy(logits.T, targets) if settings.symmetric else one_way


@loss(weight=1.0, doc="Weight of the cycle loss (Eq. 2)")
def cyc(step: CycleStep) -> Tensor:
    """Eq. 2: keeps a representation close to itself after mapping it there and back."""
    cycles = [(step.z_i, step.cycled_z_i), (step.z_r, step.cycled_z_r)]
    terms = [contrast(z, cycled, step.config.contrast) for z, cycled in cycles]
    local_weight = step.config.cycle.local_weight
    if local_weight:
        terms += [local_weight * distance_to_nearest(z, cycled) for z, cycled in cycles]
    return torch.stack(terms).sum()


def distance_to_nearest(z: Vectors, cycled: Vectors) -> Tensor:
    """Returns the mean L2 distance from each cycled local vector to the nearest original one."""
    real = z.mask[:, 1:]
    distances = torch.cdist(cycled.values[:, 1:].float(), z.values[:, 1:].float())  # [B, N, N]
    nearest = distances.masked_fill(~real[:, None], torch.inf).amin(dim=-1)
    return (nearest * real).sum() / real.sum()


def disc(step: CycleStep) -> Tensor:
    """Eq. 3: trains the discriminator to tell original vectors from mapped ones, in both spaces."""
    smoothing = step.config.discriminator.smoothing
    return discrimination(step, original=smoothing, mapped=1 - smoothing)


@loss(weight=0.25, doc="Weight of the adversarial loss (Eq. 3, labels swapped)")
def adv(step: CycleStep) -> Tensor:
    """Eq. 3 with its labels swapped: trains the encoders and mappings to fool the discriminator."""
    return discrimination(step, original=1.0, mapped=0.0)


def discrimination(step: CycleStep, original: float, mapped: float) -> Tensor:
    """Sums the discriminator's cross-entropy, given targets for original and mapped vectors."""
    targets = (original, original, mapped, mapped)
    terms = [
        F.binary_cross_entropy_with_logits(logits, torch.full_like(logits, target))
        for logits, target in zip(step.mapped_logits, targets, strict=True)
    ]
    return torch.stack(terms).sum()


@loss(weight=1.5, doc="Weight of the auto-encoding loss (Eq. 4)")
def ae(step: CycleStep) -> Tensor:
    """Eq. 4: trains the decoder to rebuild a report from its representation."""
    return reconstruction(step, step.cycled_z_r if step.is_cycled else step.z_r)


def reconstruction(step: CycleStep, z: Vectors) -> Tensor:
    """Returns the negative log-likelihood of the batch's reports, when the decoder reads z."""
    decoder = step.network.decoder
    memory = step.network.decoder_input(z)
    targets = step.batch["targets"]
    if step.config.decoder.reduction == "sum":
        return decoder.negative_log_likelihood(memory, targets) / len(targets)
    return decoder.loss(memory, targets)


@loss(doc="Weight of writing a report from its own pseudo-report (not in the paper)")
def expand(step: CycleStep) -> Tensor:
    """Trains the decoder to write a report from the pseudo-report of that report's findings.

    L_cm ties images to pseudo-reports, and no other loss shows the decoder how to read one.
    """
    network = step.network
    z = network.encode_reports(step.batch["summaries"])
    return reconstruction(step, network.i2r(network.r2i(z)) if step.is_cycled else z)


@loss(doc="Weight of one classifier of findings on both modalities (not in the paper)")
def label(step: CycleStep) -> Tensor:
    """Trains one classifier of the 13 findings on the global vectors of images and of reports.

    It reads the vectors that the decoder gets. The idea is MedRAT's (Hirsch et al., ECCV 2024).
    """
    sides = {
        "image_labels": step.i2r_z_i,
        "report_labels": step.cycled_z_r if step.is_cycled else step.z_r,
    }
    terms = [label_loss(step.network.classify(z), step.batch[name]) for name, z in sides.items()]
    return torch.stack(terms).sum()
