"""Where the training loop stands, and the one file from which it can go on exactly.

The position in the data needs no saving: it follows from the seed and the step.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.optim import Optimizer

from medcycle.model.networks.stages import Stage
from medcycle.model.training.tensor_files import read_header, write_tensors


@dataclass(kw_only=True)
class LoopState:
    step: int = 0
    after_stage: str = ""  # the network has been through the stages up to this one, elsewhere
    optimisers: list[Optimizer] = field(default_factory=list)
    loaded: dict[str, Tensor] = field(default_factory=dict)  # for the next `enter` to restore

    def remaining(self, stages: list[Stage]) -> list[Stage]:
        names = [stage.name for stage in stages]
        return stages[names.index(self.after_stage) + 1 :] if self.after_stage else stages

    def enter(self, optimisers: list[Optimizer], device: torch.device, *, midway: bool) -> None:
        """Takes a stage's new optimisers. Between two stages, the saved ones are of no use."""
        self.optimisers, loaded, self.loaded = optimisers, self.loaded, {}
        for number, optimiser in enumerate(optimisers if midway else ()):
            moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for name, value in _under(f"optimiser/{number}/", loaded).items():
                parameter, moment = name.split("/")
                # Fused Adam reads a moment in its weight's layout, which may be channels-last.
                weight = optimiser.param_groups[0]["params"][int(parameter)]
                like = value if moment == "step" else weight
                moments[int(parameter)][moment] = torch.empty_like(like).copy_(value)
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        if "random/cpu" in loaded:
            torch.set_rng_state(loaded["random/cpu"])
        if "random/cuda" in loaded and device.type == "cuda":
            torch.cuda.set_rng_state(loaded["random/cuda"], device)

    def save(self, network: nn.Module, file: Path) -> None:
        tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
        for number, optimiser in enumerate(self.optimisers):
            for parameter, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser/{number}/{parameter}/{k}": v for k, v in moments.items()}
        tensors["random/cpu"] = torch.get_rng_state()
        if (device := next(network.parameters()).device).type == "cuda":
            tensors["random/cuda"] = torch.cuda.get_rng_state(device)
        write_tensors(file, tensors, {"step": self.step, "after_stage": self.after_stage})

    @classmethod
    def load(cls, network: nn.Module, file: Path) -> "LoopState":
        """Also puts the saved weights into the network."""
        header, tensors = read_header(file), load_file(file)
        network.load_state_dict(_under("network/", tensors))
        rest = {name: x for name, x in tensors.items() if not name.startswith("network/")}
        return cls(step=header["step"], after_stage=header["after_stage"], loaded=rest)


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
