"""The settings of every method that has a decoder: a pretrained one, and the losses' weights."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

from medcycle.model.config.arguments import defaults_of
from medcycle.model.config.settings import OpenSettings, Settings, Value, setting
from medcycle.model.config.trial import TrialConfig
from medcycle.registry import additions


class LossWeights(OpenSettings):
    """A weight `loss.NAME` for each loss that `@loss` marks, and `loss.NAME.x` for its arguments.

    A subclass may declare the weights of a method's own losses as fields.
    """

    # The built-in losses of `@loss` and every default weight are those of one method.
    has_defaults: ClassVar[bool] = False

    def with_registered(self, stored: Mapping[str, Any]) -> Self:
        """Returns a copy with the settings of the losses in use.

        For a stored model, the settings that it was `stored` with take the place of the plug-ins'.
        """
        own = replace(self, values=()).flat() if not self.has_defaults else {}
        values: dict[str, Value] = {}
        for name, one in additions("loss", plugins=not stored).items():
            if self.has_defaults or (one.plugin and name not in own):
                values[name] = one.weight if self.has_defaults else 0.0
                values |= defaults_of(one, f"{name}.")
        for key, value in stored.items():
            name = key.removeprefix("loss.")
            if name != key and name not in own:
                values.setdefault(name, value if "." in name else 0.0)
        return replace(self, values=tuple(values.items()))

    def declare(self, name: str, value: Value) -> Any:
        if "." in name:
            return super().declare(name, value)
        return setting(value, getattr(additions("loss").get(name), "doc", ""), least=0)

    def __getitem__(self, name: str) -> float:
        return float(dict(self.values)[name])

    @property
    def weights(self) -> dict[str, float]:
        """Every weight that is above 0, by its loss's name."""
        return {name: float(x) for name, x in self.flat().items() if x and "." not in name}

    @property
    def registered(self) -> list[str]:
        """The losses of `@loss` whose weights are above 0."""
        return [name for name, weight in self.values if weight and "." not in name]


class LanguageModelSettings(Settings):
    """A pretrained language model in place of our own decoder."""

    weights: str = setting(
        "",
        "A causal language model of transformers to decode with: a Hugging Face name or a folder. "
        "By default, our own Transformer is trained from scratch",
    )
    tune: Literal["lora", "all", "none"] = setting(
        "lora", "What is trained of `decoder.weights`: low-rank adapters, every weight, or none"
    )
    rank: int = setting(16, "Rank of those adapters", least=1)
    prefix: int = setting(
        4, "Number of vectors that `decoder.weights` reads first", least=1, most=64
    )
    learning_rate: float = setting(
        0.0,
        "Learning rate of `decoder.weights`. 0 means 0.00005 if all its weights are trained, and "
        "0.002 otherwise",
        least=0,
    )

    @property
    def rate(self) -> float:
        return self.learning_rate or (5e-5 if self.tune == "all" else 2e-3)


class DecoderConfig(TrialConfig):
    """The configuration of a method that has a decoder, and trains in the shared loop."""

    file_settings = (*TrialConfig.file_settings, "decoder.weights")
    fixed_settings = (*TrialConfig.fixed_settings, "decoder.tune")

    loss: LossWeights = LossWeights()
    decoder: LanguageModelSettings = LanguageModelSettings()

    @property
    def validated_epochs(self) -> int:
        return self.pairs.epochs if self.pairs.share else self.train.epochs


def is_loss_weight(setting: str) -> bool:
    return setting.startswith("loss.") and setting.count(".") == 1  # and not a loss's argument
