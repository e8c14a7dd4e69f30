"""The paper's losses under the switches, and two more."""

from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional as F

from medcycle.model.medcycle import losses
from medcycle.model.medcycle.extensions.config import ExtendedConfig, MoreContrast
from medcycle.model.medcycle.step import Step
from medcycle.model.networks.buckets import Vectors
from medcycle.model.training.label_loss import label_loss
from medcycle.registry import loss

if TYPE_CHECKING:
    from medcycle.model.medcycle.extensions.network import ExtendedMedCycle


class ExtendedStep(Step):
    network: "ExtendedMedCycle"
    config: ExtendedConfig

    @cached_property
    def z_phi(self) -> Vectors:
        with torch.set_grad_enabled(self.config.contrast.train_report_encoder):
            return super().z_phi

    @cached_property
    def cycled_z_i(self) -> Vectors:
        return self.network.r2i(self.i2r_z_i, global_only=not self.config.cycle.local_weight)

    @cached_property
    def cycled_z_r(self) -> Vectors:
        locals_read = (self.config.loss["ae"] and self.is_cycled) or self.config.cycle.local_weight
        return self.network.i2r(self.r2i_z_r, global_only=not locals_read)

    @property
    def is_cycled(self) -> bool:
        return self.config.decoder.trained_on == "cycled"


def switched_cm(step: ExtendedStep) -> Tensor:
    settings = step.config.contrast
    groups = step.batch["label_sets"] if settings.identical != "negative" else None
    report_space = _contrast(step.i2r_z_i, step.z_phi, settings, groups)
    image_space = _contrast(step.z_i, step.r2i_z_phi, settings, groups)
    # The authors' code, whose contrast is the symmetric one, has no factor of a half.
    return (report_space + image_space) / (1 if settings.symmetric else 2)


def switched_cyc(step: ExtendedStep) -> Tensor:
    cycles = [(step.z_i, step.cycled_z_i), (step.z_r, step.cycled_z_r)]
    terms = [_contrast(z, cycled, step.config.contrast) for z, cycled in cycles]
    if weight := step.config.cycle.local_weight:
        terms += [weight * _distance_to_nearest(z, cycled) for z, cycled in cycles]
    return torch.stack(terms).sum()


def switched_disc(step: ExtendedStep) -> Tensor:
    smoothing = step.config.discriminator.smoothing
    return losses.discrimination(step, original=smoothing, mapped=1 - smoothing)


def switched_ae(step: ExtendedStep) -> Tensor:
    return losses.decoding(step, step.cycled_z_r)


def _contrast(
    anchors: Vectors, candidates: Vectors, settings: MoreContrast, groups: Tensor | None = None
) -> Tensor:
    """Rows of one group are not each other's negatives."""
    logits = losses.similarities(anchors, candidates, settings.temperature)
    own = torch.arange(len(logits), device=logits.device)
    if groups is not None and settings.identical == "positive":
        alike = (groups[:, None] == groups).float()
        own = alike / alike.sum(dim=1, keepdim=True)  # each is the answer with an equal chance
    elif groups is not None:
        logits = logits.masked_fill((groups[:, None] == groups) & (own[:, None] != own), -torch.inf)
    one_way = F.cross_entropy(logits, own)
    return one_way + F.cross_entropy(logits.T, own) if settings.symmetric else one_way


def _distance_to_nearest(z: Vectors, cycled: Vectors) -> Tensor:
    """The mean L2 distance from each cycled local vector to the nearest original one."""
    real = z.mask[:, 1:]
    distances = torch.cdist(cycled.values[:, 1:].float(), z.values[:, 1:].float())  # [B, N, N]
    nearest = distances.masked_fill(~real[:, None], torch.inf).amin(dim=-1)
    return (nearest * real).sum() / real.sum()


# Two more losses


@loss(doc="Weight of writing a report from its own pseudo-report (not in the paper)")
def expand(step: ExtendedStep) -> Tensor:
    """L_cm ties images to pseudo-reports, and nothing else shows the decoder how to read one."""
    network = step.network
    z = network.encode_reports(step.batch["summaries"])
    return losses.decoding(step, network.i2r(network.r2i(z)) if step.is_cycled else z)


@loss(doc="Weight of one classifier of findings on both modalities (not in the paper)")
def label(step: ExtendedStep) -> Tensor:
    """As in MedRAT (Hirsch et al., ECCV 2024): one classifier finds the 13 findings in the global
    vector that the decoder gets, whether of an image or of a report."""
    sides = {
        "image_labels": step.i2r_z_i,
        "report_labels": step.cycled_z_r if step.is_cycled else step.z_r,
    }
    terms = [label_loss(step.network.classify(z), step.batch[name]) for name, z in sides.items()]
    return torch.stack(terms).sum()
