"""Finds a method by its name, and builds its configuration and its untrained model."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from medcycle.errors import InputError
from medcycle.model.config.arguments import defaults_of
from medcycle.model.config.settings import Value
from medcycle.model.config.trial import BACKBONES, NO_WEIGHTS, TrialConfig
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.interface.method import Method
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.hub_backbones import Blueprint, expected_pixels
from medcycle.model.networks.pretrained import weights_file
from medcycle.registry import additions, unknown

if TYPE_CHECKING:
    from medcycle.model.data.corpus.selection import Selection

# The module that registers each method. It is imported only when it is needed.
BUILT_IN = {
    "medcycle": "medcycle.network",
    "kgae": "kgae.network",
    "medrat": "medrat",
    "r2gen_cmn": "r2gen_cmn",
    "compose": "compose.network",
}
DEFAULT_METHOD = "medcycle"
# What a model did if it was stored before the setting existed.
BEFORE_THE_SETTING = {"data.views": "all", "image.test_view": "centre"}
# Only MedCycle reads these, but the checkpoints, runs and recipes of every method may hold them.
CUE_SETTINGS = ("text.cues", "generate.state_cued", "generate.threshold")
SIZES = ("image.resize", "image.crop")


def method_names() -> list[str]:
    """Lists the names of the built-in methods and of those that plug-ins in use add."""
    return sorted({*BUILT_IN, *additions("method")})


def method_class(name: str) -> type[Method]:
    """Returns the class of the named method. Raises InputError if the name is unknown."""
    if name not in method_names():
        raise unknown("method", name, method_names())
    if name in BUILT_IN:
        import_module(f"{__package__}.{BUILT_IN[name]}")
    added = additions("method")[name]
    if isinstance(added.target, type) and issubclass(added.target, Method):
        return added.target
    from medcycle.model.interface.plugged_in import adapted

    return adapted(added)


def build_config(values: Mapping[str, object], *, stored: bool = False) -> TrialConfig:
    """Returns the named method's default configuration, with these settings changed and checked.

    Settings that were `stored` with a model bring the names of their own losses, and keep their
    sizes. Otherwise a library's backbone gives the image sizes that are not set.
    """
    name = str(values.get("method", DEFAULT_METHOD))
    defaults = method_class(name).defaults(values if stored else {})
    defaults = _with_backbones(defaults, values if stored else {})
    values = {**values, "method": name}
    if "text.cues" not in defaults.flat():
        if str(values.get("text.cues", False)).strip().lower() != "false":
            raise InputError("text.cues needs a classifier: MedCycle with loss.label above 0.")
        values = {key: value for key, value in values.items() if key not in CUE_SETTINGS}
    if stored:
        return defaults.updated({**BEFORE_THE_SETTING, **values})
    checked = defaults.checked(values)
    backbone = str(checked.get("image.backbone", defaults.image.backbone))
    if backbone not in additions("backbone"):
        raise unknown("backbone", backbone, additions("backbone"))
    if backbone not in BACKBONES:
        checked.setdefault("image.weights", NO_WEIGHTS)
    return defaults.updated(checked | _backbones_sizes(defaults, checked))


def _with_backbones(defaults: TrialConfig, stored: Mapping[str, Any]) -> TrialConfig:
    """Adds the settings `image.NAME.x` of the plug-ins' backbones, or those that were `stored`."""
    own = {k: v for k, v in stored.items() if k.startswith("image.") and k.count(".") > 1}
    values = {name.removeprefix("image."): value for name, value in own.items()}
    for name, one in additions("backbone").items():
        if one.plugin and not stored:
            values |= defaults_of(one, f"{name}.")
    return replace(defaults, image=replace(defaults.image, values=tuple(values.items())))


def _backbones_sizes(defaults: TrialConfig, values: Mapping[str, Value]) -> dict[str, Value]:
    """Returns `image.resize` and `image.crop` as a library's model expects them.

    If one of them is set, the other keeps the model's proportion.
    """
    resize, crop = (int(values.get(name, 0)) for name in SIZES)
    image = defaults.image.updated(
        {key: values[f"image.{key}"] for key in ("backbone", "weights") if f"image.{key}" in values}
    )
    weights = weights_file(image) if image.from_hub and not (resize and crop) else None
    if not weights:
        return {}
    asked = expected_pixels(image.backbone, weights.parent).sizes
    if not asked:
        raise InputError(
            f"'{image.weights}' asks for no square size, so set image.resize and image.crop."
        )
    scale = resize / asked[0] or crop / asked[1] or 1
    return {name: round(scale * size) for name, size in zip(SIZES, asked, strict=True)}


def build_network(
    config: TrialConfig, vocabulary: Vocabulary, blueprint: Blueprint | None = None
) -> Method:
    """Builds the configuration's model with random weights, in the backbone too."""
    return method_class(config.method)(config, vocabulary, Backbone(config.image, blueprint))


def check(selection: "Selection", config: TrialConfig) -> None:
    """Raises InputError if the configuration cannot train on this data. It builds no network."""
    if config.pairs.share and not selection.pair_texts:
        raise InputError(
            "pairs.share is above 0, but no training study has both an image and a report. "
            "Give a paired data set, or set pairs.share=0."
        )
    method_class(config.method).check(selection, config)
