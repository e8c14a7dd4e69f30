"""One sum of losses, with a step size of its own for the backbone."""

from collections.abc import Mapping

from medcycle.model.networks.stages import Network, Objective


def two_rates(
    network: Network, weights: Mapping[str, float], rate: float, backbone_share: float
) -> list[Objective]:
    backbone = [x for x in network.backbone.parameters() if x.requires_grad]
    rest = [x for name, x in network.named_parameters() if not name.startswith("backbone.")]
    return [
        Objective(parameters=parameters, learning_rate=share * rate, weights=weights)
        for parameters, share in ((rest, 1), (backbone, backbone_share))
        if parameters
    ]
