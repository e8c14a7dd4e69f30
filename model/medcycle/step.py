"""One batch's forward pass, in the paper's notation. Each value is computed when a loss first reads
it, and only once, so a loss with weight 0 costs nothing."""

from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.stages import Batch

if TYPE_CHECKING:
    from medcycle.model.medcycle.network import MedCycle


class Step:
    def __init__(self, network: "MedCycle", batch: Batch) -> None:
        self.network, self.batch, self.config = network, batch, network.config

    @cached_property
    def z_i(self) -> Vectors:
        return self.network.encode_images(self.batch["images"])

    @cached_property
    def z_r(self) -> Vectors:
        return self.network.encode_reports(self.batch["reports"])

    @cached_property
    def z_phi(self) -> Vectors:
        """The pseudo-reports, row for row with the images."""
        return self.network.encode_reports(self.batch["pseudo_reports"])

    @cached_property
    def i2r_z_i(self) -> Vectors:
        return self.network.i2r(self.z_i)

    @cached_property
    def r2i_z_r(self) -> Vectors:
        return self.network.r2i(self.z_r)

    @cached_property
    def r2i_z_phi(self) -> Vectors:
        return self.network.r2i(self.z_phi, global_only=True)

    @cached_property
    def cycled_z_i(self) -> Vectors:
        return self.network.r2i(self.i2r_z_i, global_only=True)

    @cached_property
    def cycled_z_r(self) -> Vectors:
        return self.network.i2r(self.r2i_z_r, global_only=True)

    @cached_property
    def mapped_logits(self) -> tuple[Tensor, ...]:
        """The discriminator on each real vector of z_r, z_i, I2R(z_i) and R2I(z_r), in that order.

        They pass as one batch: normalised apart, their differences in mean would be erased.
        """
        groups = [z.unpadded() for z in (self.z_r, self.z_i, self.i2r_z_i, self.r2i_z_r)]
        logits = self.network.discriminator(torch.cat(groups))[:, 0].float()
        return logits.split([len(group) for group in groups])
