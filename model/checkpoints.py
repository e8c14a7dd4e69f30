"""A checkpoint is a folder with one safetensors file: the weights, and in its header all else that
generation needs. Loading it runs no code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from safetensors.torch import load_file

from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.vocabulary import Vocabulary
from medcycle.model.methods import build_config, build_network
from medcycle.model.networks.stages import Network
from medcycle.model.training.tensor_files import read_header, write_tensors

FILE = "model.safetensors"


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    network: Network
    config: TrialConfig
    vocabulary: Vocabulary
    stage: str
    epoch: int
    step: int
    validation: Mapping[str, float] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        header = {
            "config": self.config.flat(),
            "words": self.vocabulary.words,
            "backbone": self.network.backbone.blueprint,
            "position": {"stage": self.stage, "epoch": self.epoch, "step": self.step},
            "validation": self.validation,
        }
        write_tensors(folder / FILE, self.network.state_dict(), header)

    @classmethod
    def load(cls, folder: Path) -> "Checkpoint":
        """The checkpoint, with its network on the CPU."""
        header = read_header(folder / FILE)
        config, vocabulary = build_config(header["config"]), Vocabulary(header["words"])
        network = build_network(config, len(vocabulary), header.get("backbone"))
        network.load_state_dict(load_file(folder / FILE))
        return cls(
            network=network,
            config=config,
            vocabulary=vocabulary,
            validation=header.get("validation", {}),
            **header["position"],
        )
