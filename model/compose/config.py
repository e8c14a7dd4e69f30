"""The settings of `compose`. Defaults were chosen on IU X-ray."""

from dataclasses import dataclass

from medcycle.model.config.settings import Settings, setting
from medcycle.model.config.trial import TrialConfig


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings(Settings):
    images: int = setting(50_000, "Most images learned from, evenly spaced", least=2)
    grid: int = setting(3, "A backbone's patches are averaged to so many a side", least=1, most=8)
    normal_recall: float = setting(
        0.85,
        "Share of the images without a finding that must be left without one, in cross-validation",
        least=0,
        most=1,
    )


@dataclass(frozen=True, kw_only=True)
class StateSettings(Settings):
    incidental: float = setting(
        0.5, "Chance above which a label outside the 13 is stated; 1 for none", least=0, most=1
    )
    details: float = setting(
        0.6, "Chance above which a kind, size, side or site is stated; 1 for none", least=0, most=1
    )


@dataclass(frozen=True, kw_only=True)
class ComposeConfig(TrialConfig):
    method: str = setting("compose", "The method to train")
    classifier: ClassifierSettings = ClassifierSettings()
    state: StateSettings = StateSettings()


PLAINEST = StateSettings(incidental=1, details=1)  # the 13 findings, and nothing about them
