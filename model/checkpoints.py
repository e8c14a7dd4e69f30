"""Saves and loads trained models.

A checkpoint is a folder with one safetensors file. It holds the weights, and its header holds all
else that generation needs. Loading it runs no code.
"""

import shlex
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors.torch import load_file

from medcycle.errors import InputError
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.images.likeness import Likeness
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.interface.method import Method
from medcycle.model.methods import build_config, build_network
from medcycle.model.scoring.halves import Probe
from medcycle.model.training.tensor_files import read_header, under, write_tensors
from medcycle.registry import additions

FILE = "model.safetensors"
# The arrays that a checkpoint may hold beside the weights, by their field.
EXTRAS = {"likeness": Likeness, "probe": Probe}


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """A trained model with its settings, its vocabulary, its place in training and its scores."""

    network: Method
    config: TrialConfig
    vocabulary: Vocabulary
    stage: str
    epoch: int
    step: int
    validation: Mapping[str, float] = field(default_factory=dict)
    likeness: Likeness | None = None  # of the training images; format 1 has none
    probe: Probe | None = None  # for `image_f1`, fitted on the training images

    def save(self, folder: Path) -> None:
        """Writes the checkpoint's file into the folder, atomically."""
        added = additions("method")[self.config.method]
        header = {
            "config": self.config.flat(),
            "words": self.vocabulary.words,
            "backbone": self.network.backbone.blueprint if self.network.backbone else {},
            "plugin": {"given": added.plugin, "digest": added.digest} if added.plugin else None,
            "position": {"stage": self.stage, "epoch": self.epoch, "step": self.step},
            "validation": self.validation,
        }
        tensors = dict(self.network.state_dict())
        for extra in EXTRAS:
            if arrays := getattr(self, extra):
                tensors |= {f"{extra}/{name}": torch.tensor(x) for name, x in vars(arrays).items()}
        write_tensors(folder / FILE, tensors, header)

    @classmethod
    def load(cls, folder: Path, changes: Mapping[str, str] | None = None) -> "Checkpoint":
        """Reads a checkpoint, with its network on the CPU and any `changes` to its settings."""
        header = read_header(folder / FILE)
        if header.get("plugin"):
            _check_plugin(header["config"]["method"], **header["plugin"])
        config = build_config({**header["config"], **(changes or {})}, stored=True)
        vocabulary = Vocabulary(header["words"])
        network = build_network(config, vocabulary, header.get("backbone"))
        tensors = load_file(folder / FILE)
        extras = {}
        for extra, kind in EXTRAS.items():
            if names := under(f"{extra}/", tensors):
                extras[extra] = kind(**{k: tensors.pop(f"{extra}/{k}").numpy() for k in names})
        network.load_state_dict(tensors)
        return cls(
            network=network,
            config=config,
            vocabulary=vocabulary,
            validation=header.get("validation", {}),
            **extras,
            **header["position"],
        )


def _check_plugin(method: str, given: str, digest: str) -> None:
    """Refuses a model whose plug-in is not in use, and warns if the plug-in has changed."""
    added = additions("method").get(method)
    if not added:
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
