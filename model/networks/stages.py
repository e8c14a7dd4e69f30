"""What a method tells the training loop: its stages, and how an image becomes decoder memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from medcycle.model.config.trial import GenerateSettings
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.decoder import Decoder

Batch = Mapping[str, Tensor]
# Changes the logits [B, K, V] for what follows tokens [B, K, T], the beams of these rows [B].
Constraint = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True, kw_only=True)
class Objective:
    """One optimiser. It moves these parameters, and no others, down a weighted sum of losses."""

    parameters: Sequence[nn.Parameter]
    learning_rate: float
    weights: Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class Stage:
    name: str
    epochs: int
    streams: Sequence[str]  # each gives its part of every batch, in an order of its own
    losses: Callable[[Batch], Mapping[str, Tensor]]  # one forward pass for all the objectives
    objectives: Sequence[Objective]
    # Multiplies every step size, given the steps and the epochs that the stage has done.
    decay: Callable[[int, int], float] = lambda steps, epochs: 1.0


class Network(nn.Module, ABC):
    backbone: Backbone
    decoder: Decoder
    backbone_passes = 1  # that a step keeps for its backward pass
    eager_because = ""  # why it is not compiled, though that was asked for

    @abstractmethod
    def stages(self) -> list[Stage]: ...

    @abstractmethod
    def memory(self, images: Tensor) -> Vectors:
        """What the decoder reads to report on these images."""

    def read(
        self, images: Tensor, vocabulary: Any, settings: GenerateSettings
    ) -> tuple[Vectors, Constraint | None]:
        """All that the beam search gets of these images."""
        return self.memory(images), None

    def patch_shares(self, images: Tensor) -> Tensor | None:
        """[B, memory vectors, patches]: what each draws on. None if each is its own patch's."""
        return None

    def evidence(self, images: Tensor) -> list[str] | None:
        """For each image, what the method attended to, if it can put that in words."""
        return None
