"""Saves and loads trained models.

A checkpoint is a folder with one safetensors file. It holds the weights, and its header holds all
else that generation needs. Loading it runs no code.
"""

import shlex
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file

from medcycle.errors import InputError
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.corpus.seen import Seen
from medcycle.model.data.images.likeness import Likeness
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.interface.classifier import Typical
from medcycle.model.interface.going_on import LOSS_MODULES
from medcycle.model.interface.method import Method
from medcycle.model.methods import build_config, build_network
from medcycle.model.scoring.halves import Probe
from medcycle.model.training.tensor_files import read_header, write_tensors
from medcycle.registry import Kind, additions

FILE = "model.safetensors"
# The arrays that a checkpoint may hold beside the weights, by their field.
EXTRAS = {"likeness": Likeness, "probe": Probe, "seen": Seen, "typical": Typical}
# The header's keys for the plug-ins that a model needs, and the settings that name their parts.
PLUGIN_PARTS: dict[str, tuple[Kind, str]] = {
    "plugin": ("method", "method"),
    "backbone_plugin": ("backbone", "image.backbone"),
}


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
    seen: Seen | None = None  # by it and by the models that it went on from; format 1 has none
    typical: Typical | None = None  # only if it has a classifier of the findings
    undetected: Sequence[str] = ()  # the findings that it never detected on validation

    def save(self, folder: Path) -> None:
        """Writes the checkpoint's file into the folder, atomically."""
        header: dict[str, Any] = {
            "config": self.config.flat(),
            "words": self.vocabulary.words,
            "backbone": self.network.backbone.blueprint if self.network.backbone else {},
            "position": {"stage": self.stage, "epoch": self.epoch, "step": self.step},
            "validation": self.validation,
            "undetected": list(self.undetected),
        }
        for key, (kind, setting) in PLUGIN_PARTS.items():
            added = additions(kind)[header["config"][setting]]
            header[key] = {"given": added.plugin, "digest": added.digest} if added.plugin else None
        tensors = dict(self.network.state_dict())
        for extra in EXTRAS:
            if arrays := getattr(self, extra):
                tensors |= {f"{extra}/{name}": torch.tensor(x) for name, x in vars(arrays).items()}
        write_tensors(folder / FILE, tensors, header)

    @classmethod
    def load(cls, folder: Path, changes: Mapping[str, str] | None = None) -> "Checkpoint":
        """Reads a checkpoint, with its network on the CPU and any `changes` to its settings."""
        header = read_header(folder / FILE)
        for key, (kind, setting) in PLUGIN_PARTS.items():
            if header.get(key):
                _check_plugin(kind, header["config"][setting], **header[key])
        config = build_config({**header["config"], **(changes or {})}, stored=True)
        vocabulary = Vocabulary(header["words"])
        network = build_network(config, vocabulary, header.get("backbone"))
        tensors = read_weights(folder)
        network.load_state_dict(
            {k: x for k, x in tensors.items() if not k.startswith(LOSS_MODULES)}
        )
        arrays = {name: read_extra(folder, name) for name in EXTRAS}
        return cls(
            network=network,
            config=config,
            vocabulary=vocabulary,
            validation=header.get("validation", {}),
            undetected=header.get("undetected", ()),
            **arrays,
            **header["position"],
        )


def read_weights(folder: Path) -> dict[str, torch.Tensor]:
    """Reads a checkpoint's weights, with those of any losses, which only training needs."""
    return {k: x for k, x in load_file(folder / FILE).items() if k.partition("/")[0] not in EXTRAS}


def read_extra(folder: Path, extra: str) -> Any:
    """Reads one of a checkpoint's `EXTRAS`, or returns None if it lacks that."""
    with safe_open(folder / FILE, framework="np") as file:
        names = [name for name in file.keys() if name.startswith(f"{extra}/")]  # noqa: SIM118
        arrays = {name.partition("/")[2]: file.get_tensor(name) for name in names}
    return EXTRAS[extra](**arrays) if arrays else None


def _check_plugin(kind: Kind, name: str, given: str, digest: str) -> None:
    """Refuses a model whose plug-in is not in use, and warns if the plug-in has changed."""
    added = additions(kind).get(name)
    if not added:
        raise InputError(
            f"This model's {kind}, {name}, comes from a plug-in, which is never run unasked. If "
            f"you trust it, pass --plugin {shlex.quote(given)}"
        )
    if added.digest != digest:
        warnings.warn(
            f"The plug-in {added.plugin} has changed since it trained this model, so the reports "
            "may differ. The sweep keeps its own copy, under source/medcycle/plugin_files.",
            stacklevel=2,
        )
