"""The last stage of any method that is given pairs: write each image's own report.

It has no other loss. The vocabulary, and KGAE's graph, stay those of the unpaired reports.
"""

from functools import partial

from torch import Tensor

from medcycle.model.config.trial import TrialConfig
from medcycle.model.networks.stages import Batch, Network, Objective, Stage
from medcycle.model.networks.tokens import PAD

PAIRS = "pairs"  # the name of the stage, of its stream and of its loss


def fine_tuning(network: Network, config: TrialConfig) -> list[Stage]:
    """No stage, unless `pairs.share` asks for one."""
    if not config.pairs.share:
        return []

    objective = Objective(
        parameters=[parameter for parameter in network.parameters() if parameter.requires_grad],
        learning_rate=config.pairs.rate_factor * config.train.learning_rate,
        weights={PAIRS: 1},
    )
    epochs, losses = config.pairs.epochs, partial(paired_losses, network)
    return [
        Stage(name=PAIRS, epochs=epochs, streams=[PAIRS], losses=losses, objectives=[objective])
    ]


def paired_losses(network: Network, batch: Batch) -> dict[str, Tensor]:
    reports = batch["paired_reports"]
    total = network.decoder.surprise(network.memory(batch["paired_images"]), reports)
    return {PAIRS: total / int((reports != PAD).sum())}
