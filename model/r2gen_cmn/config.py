"""R2Gen-CMN's own settings. Defaults are its authors' for MIMIC-CXR."""

from dataclasses import dataclass, field

from medcycle.errors import InputError
from medcycle.model.config.settings import setting
from medcycle.model.config.trial import ImageSettings, PairSettings, TrainSettings, TrialConfig
from medcycle.model.networks.memory import MemorySettings
from medcycle.model.training.stages import RateSettings

# They train on random crops alone, and test on the whole image.
IMAGE = ImageSettings(rotation=0.0, shear=0.0, jitter=0.0, test_view="whole")
PAIRS = PairSettings(share=1.0)
TRAIN = TrainSettings(epochs=30, batch_size=16, learning_rate=5e-4)


@dataclass(frozen=True, kw_only=True)
class RatesByEpoch(RateSettings):
    """Learning rates that decay after a fixed number of epochs."""

    decay_epochs: int = setting(3, "Epochs between two decays of the learning rates", least=1)


@dataclass(frozen=True, kw_only=True)
class R2GenConfig(TrialConfig):
    """The configuration of a trial of R2Gen-CMN."""

    pairs: PairSettings = PAIRS
    image: ImageSettings = IMAGE
    train: TrainSettings = TRAIN
    memory: MemorySettings = field(default_factory=MemorySettings)
    rates: RatesByEpoch = RatesByEpoch()

    def __post_init__(self) -> None:
        if not self.pairs.share:
            raise InputError("r2gen_cmn learns from pairs alone, so pairs.share must be above 0.")
