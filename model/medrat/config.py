"""MedRAT's own settings. Defaults are those of its authors' code."""

from dataclasses import dataclass, field

from medcycle.errors import InputError
from medcycle.model.config.labels import SharedLabelSettings
from medcycle.model.config.memory import MemorySettings, RateSettings
from medcycle.model.config.settings import Settings, setting
from medcycle.model.config.trial import NetworkSettings, TrainSettings, TrialConfig

TRAIN = TrainSettings(batch_size=32, learning_rate=5e-4)


@dataclass(frozen=True, kw_only=True)
class MedRatSize(NetworkSettings):
    shared_layers: int = setting(1, "Layers that both encoders end in", least=0)


NETWORK = MedRatSize(image_layers=2, report_layers=2, decoder_layers=2)


@dataclass(frozen=True, kw_only=True)
class MedRatWeights(Settings):
    language: float = setting(1.0, "Weight of rebuilding a report from itself", least=0)
    classification: float = setting(30.0, "Weight of the classifier of both sides", least=0)
    contrast: float = setting(1.0, "Weight of the supervised contrast", least=0)

    def __post_init__(self) -> None:
        if not any(self.flat().values()):
            raise InputError("Every loss weight is 0, so there is nothing to train.")


@dataclass(frozen=True, kw_only=True)
class SupervisedContrastSettings(Settings):
    temperature: float = setting(0.07, "Temperature of the supervised contrast", above=0)


@dataclass(frozen=True, kw_only=True)
class HidingSettings(Settings):
    local_dropout: float = setting(
        0.9, "Share of local vectors hidden in training", least=0, most=1
    )


@dataclass(frozen=True, kw_only=True)
class RatesByStep(RateSettings):
    decay_steps: int = setting(50_000, "That interval, in steps", least=1)


@dataclass(frozen=True, kw_only=True)
class MedRatConfig(TrialConfig):
    method: str = setting("medrat", "The method to train")
    network: MedRatSize = NETWORK
    train: TrainSettings = TRAIN
    memory: MemorySettings = field(default_factory=MemorySettings)
    rates: RatesByStep = RatesByStep()
    labels: SharedLabelSettings = field(default_factory=SharedLabelSettings)
    loss: MedRatWeights = MedRatWeights()
    contrast: SupervisedContrastSettings = SupervisedContrastSettings()
    decoder: HidingSettings = HidingSettings()
