"""A checkpoint is a folder with one safetensors file: the weights, and in its header all else that
generation needs. Loading it runs no code."""

import shlex
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from safetensors.torch import load_file

from medcycle.errors import InputError
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.vocabulary import Vocabulary
from medcycle.model.interface.method import Method
from medcycle.model.methods import build_config, build_network
from medcycle.model.training.tensor_files import read_header, write_tensors
from medcycle.registry import additions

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
        added = additions("method")[self.config.method]
        header = {
            "config": self.config.flat(),
            "words": self.vocabulary.words,
            "backbone": self.network.backbone.blueprint if self.network.backbone else {},
            "plugin": {"given": added.plugin, "digest": added.digest} if added.plugin else None,
            "position": {"stage": self.stage, "epoch": self.epoch, "step": self.step},
            "validation": self.validation,
        }
        write_tensors(folder / FILE, self.network.state_dict(), header)

    @classmethod
    def load(cls, folder: Path, changes: Mapping[str, str] | None = None) -> "Checkpoint":
        """The checkpoint, with its network on the CPU. `changes` are to settings of generation."""
        header = read_header(folder / FILE)
        if plugin := header.get("plugin"):
            _check_plugin(header["config"]["method"], **plugin)
        config = build_config({**header["config"], **(changes or {})}, stored=True)
        vocabulary = Vocabulary(header["words"])
        network = build_network(config, len(vocabulary), header.get("backbone"))
        network.load_state_dict(load_file(folder / FILE))
        return cls(
            network=network,
            config=config,
            vocabulary=vocabulary,
            validation=header.get("validation", {}),
            **header["position"],
        )


def _check_plugin(method: str, given: str, digest: str) -> None:
    if not (added := additions("method").get(method)):
        raise InputError(
            f"This model's method, {method}, comes from a plug-in, which is never run unasked. If "
            f"you trust it, pass --plugin {shlex.quote(given)}"
        )
    if added.digest != digest:
        warnings.warn(
            f"The plug-in {added.plugin} has changed since it trained this model, so the reports "
            "may differ. The sweep keeps its own copy, under source/medcycle/plugin_files.",
            stacklevel=2,
        )
