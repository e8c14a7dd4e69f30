"""Optional fine-tuning on a share of image-report pairs, for any method."""

from dataclasses import dataclass

from medcycle.model.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class PairSettings(Settings):
    share: float = setting(0.0, "Share of the training studies used as pairs", least=0, most=1)
