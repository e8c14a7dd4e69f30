"""Where the training loop stands, and the one file from which it can go on exactly.

The position in the data needs no saving: it follows from the seed and the step.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.optim import Optimizer

from medcycle.model.training.stages import Stage, stages_to_go_on
from medcycle.model.training.tensor_files import read_header, under, write_tensors


@dataclass(kw_only=True)
class LoopState:
    """The training loop's step count and optimisers, which can be saved and resumed."""

    step: int = 0
    goes_on: bool = False  # it began with the weights of a trained model
    optimisers: list[Optimizer] = field(default_factory=list)
    loaded: dict[str, Tensor] = field(default_factory=dict)  # for the next `enter` to restore

    def remaining(self, stages: list[Stage]) -> list[Stage]:
        """Returns the stages that this trial runs."""
        return stages_to_go_on(stages) if self.goes_on else stages

    def enter(self, optimisers: list[Optimizer], device: torch.device, *, midway: bool) -> None:
        """Starts a stage with these optimisers, and restores any state that was loaded.

        The optimisers' saved moments are restored only if the stage resumes `midway`.
        """
        self.optimisers = optimisers
        loaded = self.loaded
        self.loaded = {}
        for number, optimiser in enumerate(optimisers if midway else ()):
            moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for name, value in under(f"optimiser/{number}/", loaded).items():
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
        """Saves the weights, the optimisers, the random state and the step in one file."""
        tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
        for number, optimiser in enumerate(self.optimisers):
            for parameter, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser/{number}/{parameter}/{k}": v for k, v in moments.items()}
        tensors["random/cpu"] = torch.get_rng_state()
        device = next(network.parameters()).device
        if device.type == "cuda":
            tensors["random/cuda"] = torch.cuda.get_rng_state(device)
        write_tensors(file, tensors, {"step": self.step, "goes_on": self.goes_on})

    @classmethod
    def load(cls, network: nn.Module, file: Path) -> "LoopState":
        """Reads a saved state, and loads its weights into the network."""
        header = read_header(file)
        tensors = load_file(file)
        network.load_state_dict(under("network/", tensors))
        rest = {name: x for name, x in tensors.items() if not name.startswith("network/")}
        return cls(step=header["step"], goes_on=header["goes_on"], loaded=rest)
