"""A loss that pulls each image's global vector towards its pseudo-report's.

medcycle sweep --space ablation_losses --plugin examples/loss.py --set loss.pull=0.5
"""

from torch.nn import functional as F

import medcycle


@medcycle.loss(weight=0.0)
def pull(step):
    image, pseudo_report = step.i2r_z_i.values[:, 0], step.z_phi.values[:, 0]  # [batch, width]
    return F.mse_loss(image.float(), pseudo_report.float())
