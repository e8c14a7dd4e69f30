"""Finds a method by name. A method is a folder here with a `config.py` that defines `Config`, a
`network.py` that defines `Network`, and a `data.py` that defines `prepare` and,
if some data does not suit the method, `check`."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from medcycle.errors import InputError, unknown_name
from medcycle.model.config.trial import TrialConfig

if TYPE_CHECKING:
    from medcycle.model.data.inputs import Inputs
    from medcycle.model.data.streams import Stream
    from medcycle.model.networks.hub_backbones import Blueprint
    from medcycle.model.networks.stages import Network


def method_names() -> list[str]:
    return sorted(path.parent.name for path in Path(__file__).parent.glob("*/network.py"))


def build_config(values: Mapping[str, object]) -> TrialConfig:
    """The named method's default configuration, with these settings changed and checked."""
    name = str(values.get("method", TrialConfig.method))
    if name not in method_names():
        raise unknown_name("method", name, method_names())
    return _module(name, "config").CONFIG().updated(values)


def build_network(
    config: TrialConfig, vocabulary_size: int, blueprint: "Blueprint | None" = None
) -> "Network":
    """The method's networks with random weights, the backbone's too."""
    from medcycle.model.networks.backbone import Backbone

    backbone = Backbone(config.image, blueprint)
    return _module(config.method, "network").NETWORK(config, vocabulary_size, backbone)


def check(inputs: "Inputs") -> None:
    """Raises InputError if the configuration cannot train on this data. It builds no network."""
    if inputs.config.pairs.share and not inputs.pair_count:
        raise InputError(
            "pairs.share is above 0, but no training study has both an image and a report. "
            "Give a paired data set, or set pairs.share=0."
        )
    if own := getattr(_module(inputs.config.method, "data"), "check", None):
        own(inputs)


def prepare(inputs: "Inputs", network: "Network") -> dict[str, "Stream"]:
    """The streams that a new network trains on. It may also take buffers from the data here."""
    # Not at the top, as settings are checked without loading torch.
    from medcycle.model.data.streams import Stream
    from medcycle.model.training.fine_tuning import PAIRS

    check(inputs)
    streams = _module(inputs.config.method, "data").prepare(inputs, network)
    if inputs.pairs:
        reports = inputs.tokens([pair.text for pair in inputs.pairs])
        streams[PAIRS] = Stream({"paired_images": inputs.pair_column(), "paired_reports": reports})
    return streams


def _module(method: str, name: str) -> ModuleType:
    return import_module(f"{__package__}.{method}.{name}")
