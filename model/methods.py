"""Finds a method by name. A method is a folder here with a `config.py` that defines `Config`, a
`network.py` that defines `Network`, and a `data.py` that defines `prepare`."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from medcycle.errors import unknown_name
from medcycle.model.config import TrialConfig

if TYPE_CHECKING:
    from medcycle.model.data.inputs import Inputs
    from medcycle.model.stages import Method
    from medcycle.model.streams import Stream


def build_config(values: Mapping[str, object]) -> TrialConfig:
    """The named method's default configuration, with these settings changed and checked."""
    name = str(values.get("method", TrialConfig.method))
    known = [path.parent.name for path in Path(__file__).parent.glob("*/network.py")]
    if name not in known:
        raise unknown_name("method", name, known)
    return import_module(f"{__package__}.{name}.config").Config().updated(values)


def build_network(config: TrialConfig, vocabulary_size: int) -> "Method":
    """The method's networks with random weights, the backbone's too."""
    return import_module(f"{__package__}.{config.method}.network").Network(config, vocabulary_size)


def prepare(inputs: "Inputs", network: "Method") -> dict[str, "Stream"]:
    """The streams that a new network trains on. It may also take buffers from the data here."""
    return import_module(f"{__package__}.{inputs.config.method}.data").prepare(inputs, network)
