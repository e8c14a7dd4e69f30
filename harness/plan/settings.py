"""Builds a trial's configuration from the preset, the recipe, the space, the flags and its arm."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from medcycle.errors import InputError, unknown_name
from medcycle.harness.plan.request import dotted, find_yaml
from medcycle.model.config.decoding import DecoderConfig
from medcycle.model.config.settings import Value
from medcycle.model.config.trial import BACKBONES, NO_WEIGHTS, DataSettings, TrialConfig
from medcycle.model.files import steady_digest
from medcycle.model.methods import DEFAULT_METHOD, build_config, method_names
from medcycle.model.networks.language_models import folder_digest
from medcycle.model.networks.pretrained import weights_file
from medcycle.yaml_text import read_yaml

Changes = Mapping[str, object]
CHEXBERT = "chexbert:"


@dataclass(frozen=True)
class Layers:
    """Settings from several sources, of which later ones win.

    In each layer, `METHOD.x` sets x for that method alone, and wins over `x`.
    """

    layers: Sequence[Changes]  # the preset first

    def __post_init__(self) -> None:
        for method in method_names():
            known = build_config({"method": method}).flat()
            for name in (name for layer in self.layers for name in _section(layer, method)):
                if name not in known:
                    raise unknown_name(f"setting of {method}", name, known)

    def config(self, changes: Changes) -> TrialConfig:
        """Builds a configuration from the layers and `changes`.

        Its paths are absolute, since Ray's trials change directory.
        """
        config = build_config(self._merged(self.layers, changes))
        values = config.flat()
        paths = {}
        for name in config.file_settings:
            path = Path(str(values.get(name, ""))).expanduser()
            if values.get(name, "") not in ("", NO_WEIGHTS) and path.exists():
                paths[name] = str(path.absolute())
        if checkpoint := _chexbert(config):
            paths["score.labeller"] = f"{CHEXBERT}{checkpoint.expanduser().absolute()}"
        return config.updated(paths)

    def method(self, changes: Changes) -> str:
        """Names the method of a trial that makes these changes."""
        named = [layer["method"] for layer in (*self.layers, changes) if "method" in layer]
        return str(named[-1]).strip() if named else DEFAULT_METHOD

    def data(self) -> DataSettings:
        """Returns the data settings alone, which are needed before the preset can be chosen."""
        values = self._merged(self.layers, {})
        return build_config({k: v for k, v in values.items() if k.startswith("data.")}).data

    def above_preset(self, changes: Changes) -> dict[str, Value]:
        """Returns what a recipe file must hold to give this configuration on this preset."""
        return self._set_by(self.layers[1:], changes)

    def above_recipe(self, changes: Changes) -> dict[str, Value]:
        """Returns what --set must give for this configuration, on this preset and recipe."""
        return self._set_by(self.layers[2:], changes)

    def _set_by(self, layers: Sequence[Changes], changes: Changes) -> dict[str, Value]:
        values = self.config(changes).flat()
        names = [name for name in self._merged(layers, changes) if name in values]
        return {name: values[name] for name in names if name != "seed"}

    def _merged(self, layers: Sequence[Changes], changes: Changes) -> dict[str, object]:
        """Flattens layers into one dict, with the sections of the chosen method applied."""
        method = self.method(changes)
        values: dict[str, object] = {}
        sections = tuple(f"{name}." for name in method_names())
        weights_are_defaults = False  # they came from the preset or the recipe
        for layer in (*layers, changes):
            own = {k: value for k, value in layer.items() if not k.startswith(sections)}
            own |= _section(layer, method)
            backbone = own.get("image.backbone", values.get("image.backbone"))
            if weights_are_defaults and backbone not in (*BACKBONES, values.get("image.backbone")):
                values.pop("image.weights", None)  # they were meant for another backbone
            if "image.weights" in own:
                weights_are_defaults = any(layer is one for one in self.layers[:2])
            values |= own
        return values


def settings_in(kind: str, name: str) -> dict[str, object]:
    """Reads a preset or a recipe, as settings by their dotted names."""
    return dotted(read_yaml(find_yaml(kind, name)))


def parse_assignments(assignments: Sequence[str] | None, protocol: str | None) -> dict[str, str]:
    """Parses --set KEY=VALUE and --protocol into settings by their dotted names."""
    values = {"score.protocol": protocol} if protocol else {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not '{assignment}'.")
        values[name.strip()] = value
    return values


def without_method(name: str) -> str:
    """Returns a setting's name without any method before it: `x` for `METHOD.x`."""
    method, _, rest = name.partition(".")
    return rest if method in method_names() else name


def by_content(config: TrialConfig) -> dict[str, Value]:
    """Returns the settings, with each file's path replaced by a digest of its content.

    A path can come to hold something else.
    """
    values = config.flat()
    files = {name: Path(str(values[name])) for name in config.file_settings if values.get(name)}
    others = {"image.weights": weights_file(config.image), "score.labeller": _chexbert(config)}
    for name, file in (files | others).items():
        if file and file.is_file():
            values[name] = f"content {steady_digest(file)}"
    if isinstance(config, DecoderConfig) and config.decoder.weights:
        values["decoder.weights"] = f"content {folder_digest(config.decoder.weights)}"
    return values


def _chexbert(config: TrialConfig) -> Path | None:
    """Returns the path of CheXbert's checkpoint, if that is the labeller."""
    before, _, checkpoint = config.score.labeller.partition(CHEXBERT)
    return Path(checkpoint) if checkpoint and not before else None


def _section(layer: Changes, method: str) -> dict[str, object]:
    """Returns the settings that a layer gives for one method alone, without their prefix."""
    prefix = f"{method}."
    return {k.removeprefix(prefix): value for k, value in layer.items() if k.startswith(prefix)}
