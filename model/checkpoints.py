"""A checkpoint is a folder with one safetensors file: the weights, and in its header all else that
generation needs. Loading it runs no code."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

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


def write_tensors(file: Path, tensors: Mapping[str, Tensor], header: Mapping[str, object]) -> None:
    # Copies, because safetensors refuses the word embedding that two modules share.
    copies = {name: x.to("cpu", copy=True).contiguous() for name, x in tensors.items()}
    metadata = {"medcycle": json.dumps({"format": FORMAT, **header})}
    with written_atomically(file) as partial:
        # Not save_file: it ignores the umask, and reports a full disk as an error of its own.
        partial.write_bytes(save(copies, metadata))


def read_header(file: Path) -> dict[str, Any]:
    try:
        file.open("rb").close()  # safetensors calls every failure to open a missing file
        with safe_open(file, framework="pt") as opened:
            header = json.loads((opened.metadata() or {})["medcycle"])
    except (OSError, SafetensorError, KeyError) as error:
        raise InputError(
            f"{file.parent} holds no readable medcycle checkpoint ({file.name})."
        ) from error
    if header["format"] > FORMAT:
        raise InputError(f"{file.parent} was written by a newer medcycle. Upgrade to open it.")
    return header
