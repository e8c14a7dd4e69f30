"""The settings of `compose`. Defaults were chosen on IU X-ray."""

from medcycle.model.config.settings import Settings, setting
from medcycle.model.config.trial import TrialConfig


class ClassifierSettings(Settings):
    images: int = setting(
        50_000,
        "Most images that the linear classifier learns from. A larger set is sampled evenly",
        least=2,
    )
    grid: int = setting(
        3,
        "The linear classifier averages the patches down to a grid with this side",
        least=1,
        most=8,
    )
    normal_recall: float = setting(
        0.85,
        "Share of the normal images that must get no finding in cross-validation",
        least=0,
        most=1,
    )


class StateSettings(Settings):
    """How sure the classifier must be to state more than the 13 findings."""

    incidental: float = setting(
        0.5,
        "Probability above which a label other than the 13 findings is stated. 1 states none",
        least=0,
        most=1,
    )
    details: float = setting(
        0.6,
        "Probability above which a finding's kind, size, side or site is stated. 1 states none",
        least=0,
        most=1,
    )


class ComposeConfig(TrialConfig):
    classifier: ClassifierSettings = ClassifierSettings()
    state: StateSettings = StateSettings()

    def ignores(self, name: str) -> bool:
        return name.startswith("generate.") or super().ignores(name)  # it has no decoder


PLAINEST = StateSettings(incidental=1, details=1)  # the 13 findings, and nothing about them
