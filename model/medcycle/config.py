"""MedCycle's own settings. Defaults are the paper's."""

from dataclasses import dataclass, field
from typing import Any, Literal

from medcycle.errors import InputError
from medcycle.model.config.settings import OpenSettings, Settings, Value, setting
from medcycle.model.config.trial import TrialConfig
from medcycle.registry import additions


@dataclass(frozen=True, kw_only=True)
class LossWeights(OpenSettings):
    """The weights of Eq. 5: one for each function that `@loss` marks."""

    @classmethod
    def declared(cls, stored: tuple[str, ...] = ()) -> "LossWeights":
        """A stored model has the losses that it was trained with, whatever plug-ins are in use."""
        known = additions("loss", plugins=not stored)
        weights = {name: one.weight for name, one in known.items()}
        return cls(values=(*weights.items(), *((n, 0.0) for n in stored if n not in weights)))

    def declare(self, name: str, value: Value) -> Any:
        return setting(value, getattr(additions("loss").get(name), "doc", ""), least=0)

    def __getitem__(self, name: str) -> float:
        return float(dict(self.values)[name])

    def __post_init__(self) -> None:
        if not any(weight for _, weight in self.values):
            raise InputError("Every loss weight is 0, so there is nothing to train.")


@dataclass(frozen=True, kw_only=True)
class ContrastSettings(Settings):
    temperature: float = setting(0.1, "Temperature of the contrastive terms", above=0)


@dataclass(frozen=True, kw_only=True)
class DecoderSettings(Settings):
    use_global: bool = setting(True, "The decoder reads the global vector")
    use_local: bool = setting(True, "The decoder reads the local vectors")
    local_dropout: float = setting(
        0.9, "Share of local vectors hidden in training", least=0, most=1
    )
    reduction: Literal["mean", "sum"] = setting(
        "mean", "L_ae is the mean over tokens, or each report's sum as Eq. 4 is written"
    )

    def __post_init__(self) -> None:
        if not (self.use_global or self.use_local):
            raise InputError("The decoder needs decoder.use_global or decoder.use_local.")


@dataclass(frozen=True, kw_only=True)
class DiscriminatorSettings(Settings):
    learning_rate: float = setting(2e-4, "Step size of the discriminator's own Adam", above=0)


@dataclass(frozen=True, kw_only=True)
class MedCycleConfig(TrialConfig):
    loss: LossWeights = field(default_factory=LossWeights.declared)
    contrast: ContrastSettings = ContrastSettings()
    decoder: DecoderSettings = DecoderSettings()
    discriminator: DiscriminatorSettings = DiscriminatorSettings()
