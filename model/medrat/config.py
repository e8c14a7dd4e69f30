"""MedRAT's own settings. Defaults are those of its authors' code."""

from dataclasses import dataclass, field

from medcycle.errors import InputError
from medcycle.model.config.labels import SharedLabelSettings
from medcycle.model.config.settings import Settings, setting
from medcycle.model.config.trial import NetworkSettings, TrainSettings, TrialConfig
from medcycle.model.networks.memory import MemorySettings
from medcycle.model.training.stages import RateSettings

TRAIN = TrainSettings(batch_size=32, learning_rate=5e-4)


@dataclass(frozen=True, kw_only=True)
class MedRatSize(NetworkSettings):
    """The size of the Transformers, with the layers that MedRAT's encoders share."""

    shared_layers: int = setting(
        1, "Transformer layers that both encoders share, after their own", least=0
    )


NETWORK = MedRatSize(image_layers=2, report_layers=2, decoder_layers=2)


@dataclass(frozen=True, kw_only=True)
class MedRatWeights(Settings):
    """The weights of MedRAT's three losses."""

    language: float = setting(
        1.0, "Weight of the loss that rebuilds a report from its encoding", least=0
    )
    classification: float = setting(30.0, "Weight of the classifier of images and reports", least=0)
    contrast: float = setting(1.0, "Weight of the supervised contrastive loss", least=0)

    def __post_init__(self) -> None:
        if not any(self.flat().values()):
            raise InputError("Every loss weight is 0, so there is nothing to train.")


@dataclass(frozen=True, kw_only=True)
class SupervisedContrastSettings(Settings):
    """The settings of the supervised contrastive loss."""

    temperature: float = setting(0.07, "Temperature of the supervised contrastive loss", above=0)


@dataclass(frozen=True, kw_only=True)
class LocalDropoutSettings(Settings):
    """How much of a report's encoding is hidden from the decoder in training."""

    local_dropout: float = setting(
        0.9, "Share of local vectors hidden in training", least=0, most=1
    )


@dataclass(frozen=True, kw_only=True)
class RatesByStep(RateSettings):
    """Learning rates that decay after a fixed number of steps."""

    decay_steps: int = setting(50_000, "Steps between two decays of the learning rates", least=1)


@dataclass(frozen=True, kw_only=True)
class MedRatConfig(TrialConfig):
    """The configuration of a trial of MedRAT."""

    network: MedRatSize = NETWORK
    train: TrainSettings = TRAIN
    memory: MemorySettings = field(default_factory=MemorySettings)
    rates: RatesByStep = RatesByStep()
    labels: SharedLabelSettings = field(default_factory=SharedLabelSettings)
    loss: MedRatWeights = MedRatWeights()
    contrast: SupervisedContrastSettings = SupervisedContrastSettings()
    decoder: LocalDropoutSettings = LocalDropoutSettings()
