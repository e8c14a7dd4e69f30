"""The settings of `fine_tuning.py`: a share of image-report pairs, for any method."""

from dataclasses import dataclass

from medcycle.model.config.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class PairSettings(Settings):
    share: float = setting(0.0, "Share of the training studies used as pairs", least=0, most=1)
    epochs: int = setting(10, "Passes over those pairs, after the unpaired stages", least=1)
    rate_factor: float = setting(1.0, "Their step size, over `train.learning_rate`", above=0)
