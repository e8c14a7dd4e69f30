"""Finds a method by its name, and builds its configuration and its untrained model."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING

from medcycle.errors import InputError
from medcycle.model.config.settings import Value
from medcycle.model.config.trial import TrialConfig
from medcycle.model.interface.method import Method
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.hub_backbones import Blueprint
from medcycle.model.networks.hub_pixels import expected_pixels
from medcycle.model.networks.pretrained import weights_file
from medcycle.registry import additions, unknown

if TYPE_CHECKING:
    from medcycle.model.data.corpus.selection import Selection

# The modules whose decorators add the built-in methods. Each is imported only when it is needed.
BUILT_IN = {
    "medcycle": "medcycle.extensions.network",
    **{name: f"{name}.network" for name in ("kgae", "medrat", "r2gen_cmn", "compose")},
}
# What a model did if it was stored before the setting existed.
BEFORE_THE_SETTING = {"data.views": "all", "image.test_view": "centre"}
SIZES = ("image.resize", "image.crop")


def method_names() -> list[str]:
    return sorted({*BUILT_IN, *additions("method")})


def method_class(name: str) -> type[Method]:
    if name not in method_names():
        raise unknown("method", name, method_names())
    if name in BUILT_IN:
        import_module(f"{__package__}.{BUILT_IN[name]}")
    target = additions("method")[name].target
    if isinstance(target, type) and issubclass(target, Method):
        return target
    from medcycle.model.interface.fitted import Fitted

    return Fitted.of(target)


def build_config(values: Mapping[str, object], *, stored: bool = False) -> TrialConfig:
    """The named method's default configuration, with these settings changed and checked.

    Settings that were `stored` with a model bring the names of their own losses, and keep their
    sizes. Otherwise a backbone of timm or transformers gives the image sizes that are not set.
    """
    method = method_class(str(values.get("method", TrialConfig.method)))
    if stored:
        return method.defaults(values).updated({**BEFORE_THE_SETTING, **values})
    defaults = method.defaults({})
    checked = defaults.checked(values)
    return defaults.updated(checked | _backbones_sizes(defaults, checked))


def _backbones_sizes(defaults: TrialConfig, values: Mapping[str, Value]) -> dict[str, Value]:
    """Both sizes as the backbone asks. If one is set, the other keeps the backbone's proportion."""
    resize, crop = (int(values.get(name, 0)) for name in SIZES)
    image = defaults.image.updated(
        {key: values[f"image.{key}"] for key in ("backbone", "weights") if f"image.{key}" in values}
    )
    if not image.from_hub or (resize and crop) or not (weights := weights_file(image)):
        return {}
    if not (asked := expected_pixels(image.backbone, weights.parent).sizes):
        raise InputError(
            f"'{image.weights}' asks for no square size, so set image.resize and image.crop."
        )
    scale = resize / asked[0] or crop / asked[1] or 1
    return {name: round(scale * size) for name, size in zip(SIZES, asked, strict=True)}


def build_network(
    config: TrialConfig, vocabulary_size: int, blueprint: Blueprint | None = None
) -> Method:
    """With random weights, the backbone's too."""
    return method_class(config.method)(config, vocabulary_size, Backbone(config.image, blueprint))


def check(selection: "Selection", config: TrialConfig) -> None:
    """Raises InputError if the configuration cannot train on this data. It builds no network."""
    if config.pairs.share and not selection.pair_texts:
        raise InputError(
            "pairs.share is above 0, but no training study has both an image and a report. "
            "Give a paired data set, or set pairs.share=0."
        )
    method_class(config.method).check(selection, config)
