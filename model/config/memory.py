"""The settings that R2Gen-CMN and its descendant MedRAT share."""

from dataclasses import dataclass

from medcycle.errors import InputError
from medcycle.model.config.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class MemorySettings(Settings):
    size: int = setting(2048, "Vectors of the memory that patches and words share", least=1)
    top: int = setting(32, "Of these, each head of a query reads the best so many", least=1)

    def __post_init__(self) -> None:
        if self.top > self.size:
            raise InputError(f"memory.top ({self.top}) exceeds memory.size ({self.size}).")


@dataclass(frozen=True, kw_only=True)
class RateSettings(Settings):
    backbone: float = setting(0.2, "The backbone's step size, over `train.learning_rate`", above=0)
    decay: float = setting(
        0.8, "Multiplies both step sizes at intervals; 1 keeps them", above=0, most=1
    )
