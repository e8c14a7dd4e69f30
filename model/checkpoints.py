"""A checkpoint is a folder with one safetensors file: the weights, and in its header all else that
generation needs. Loading it runs no code."""

import json
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from medcycle.errors import InputError
from medcycle.model.config import TrialConfig
from medcycle.model.data.vocabulary import Vocabulary
from medcycle.model.files import written_atomically
from medcycle.model.methods import build_config, build_network
from medcycle.model.stages import Method

FORMAT = 1
FILE = "model.safetensors"


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    network: Method
    config: TrialConfig
    vocabulary: Vocabulary
    stage: str
    epoch: int
    step: int

    def save(self, folder: Path) -> None:
        header = {
            "format": FORMAT,
            "config": self.config.flat(),
            "words": self.vocabulary.words,
            "position": {"stage": self.stage, "epoch": self.epoch, "step": self.step},
        }
        # Copies, because safetensors refuses the word embedding that two modules share.
        weights = {
            k: v.to("cpu", copy=True).contiguous() for k, v in self.network.state_dict().items()
        }
        with written_atomically(folder / FILE) as partial:
            save_file(weights, partial, metadata={"medcycle": json.dumps(header)})

    @classmethod
    def load(cls, folder: Path) -> "Checkpoint":
        """The checkpoint, with its network on the CPU."""
        try:
            with safe_open(folder / FILE, framework="pt") as file:
                header = json.loads((file.metadata() or {})["medcycle"])
        except (OSError, SafetensorError, KeyError) as error:
            raise InputError(f"{folder} holds no readable medcycle checkpoint ({FILE}).") from error
        if header["format"] > FORMAT:
            raise InputError(f"{folder} was written by a newer medcycle. Upgrade to open it.")
        config, vocabulary = build_config(header["config"]), Vocabulary(header["words"])
        network = build_network(config, len(vocabulary))
        network.load_state_dict(load_file(folder / FILE))
        return cls(network=network, config=config, vocabulary=vocabulary, **header["position"])
