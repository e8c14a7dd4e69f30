"""One batch's forward pass, in the paper's notation."""

from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from medcycle.model.interface.step import Step
from medcycle.model.networks.buckets import Vectors
from medcycle.model.training.stages import Batch

if TYPE_CHECKING:
    from medcycle.model.medcycle.network import MedCycle


class CycleStep(Step):
    """The representations of one batch, which the losses read.

    Each is computed when a loss first reads it, and only once, so a loss of weight 0 costs nothing.
    """

    network: "MedCycle"

    def __init__(self, network: "MedCycle", batch: Batch) -> None:
        super().__init__(network, batch)
        self.config = network.config
        self.is_cycled = self.config.decoder.trained_on == "cycled"

    @cached_property
    def z_i(self) -> Vectors:
        """The encoded images."""
        return self.network.encode_images(self.batch["images"])

    @cached_property
    def z_r(self) -> Vectors:
        """The encoded reports, which have no link to the images."""
        return self.network.encode_reports(self.batch["reports"])

    @cached_property
    def z_phi(self) -> Vectors:
        """The encoded pseudo-reports, row for row with the images."""
        with torch.set_grad_enabled(self.config.contrast.train_report_encoder):
            return self.network.encode_reports(self.batch["pseudo_reports"])

    @cached_property
    def i2r_z_i(self) -> Vectors:
        """The images, mapped to the report space."""
        return self.network.i2r(self.z_i)

    @cached_property
    def r2i_z_r(self) -> Vectors:
        """The reports, mapped to the image space."""
        return self.network.r2i(self.z_r)

    @cached_property
    def r2i_z_phi(self) -> Vectors:
        """The pseudo-reports' global vectors, mapped to the image space."""
        return self.network.r2i(self.z_phi, global_only=True)

    @cached_property
    def cycled_z_i(self) -> Vectors:
        """The images, mapped there and back. It has local vectors only if a loss reads them."""
        return self.network.r2i(self.i2r_z_i, global_only=not self.config.cycle.local_weight)

    @cached_property
    def cycled_z_r(self) -> Vectors:
        """The reports, mapped there and back. It has local vectors only if a loss reads them."""
        locals_read = (self.config.loss["ae"] and self.is_cycled) or self.config.cycle.local_weight
        return self.network.i2r(self.r2i_z_r, global_only=not locals_read)

    @cached_property
    def mapped_logits(self) -> tuple[Tensor, ...]:
        """The discriminator's logits for the vectors of z_r, z_i, I2R(z_i) and R2I(z_r), in turn.

        They pass as one batch, since batch norm on each alone would erase their different means.
        """
        groups = [z.unpadded() for z in (self.z_r, self.z_i, self.i2r_z_i, self.r2i_z_r)]
        logits = self.network.discriminator(torch.cat(groups))[:, 0].float()
        return logits.split([len(group) for group in groups])
