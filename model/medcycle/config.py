"""MedCycle's own settings. Defaults are the paper's."""

from dataclasses import dataclass
from typing import Literal

from medcycle.errors import InputError
from medcycle.model.config.settings import Settings, setting
from medcycle.model.config.trial import TrialConfig


@dataclass(frozen=True, kw_only=True)
class LossWeights(Settings):
    """The weights of Eq. 5. Each is named after its function in `losses.py`."""

    cm: float = setting(3.0, "Weight of the cross-modality loss (Eq. 1)", least=0)
    cyc: float = setting(1.0, "Weight of the cycle loss (Eq. 2)", least=0)
    adv: float = setting(0.25, "Weight of the adversarial loss (Eq. 3, labels swapped)", least=0)
    ae: float = setting(1.5, "Weight of the auto-encoding loss (Eq. 4)", least=0)
    expand: float = setting(
        0.0, "Weight of writing a report from its own pseudo-report (not in the paper)", least=0
    )
    label: float = setting(
        0.0, "Weight of one classifier of findings on both modalities (not in the paper)", least=0
    )

    def __post_init__(self) -> None:
        if not any(self.flat().values()):
            raise InputError("Every loss weight is 0, so there is nothing to train.")


@dataclass(frozen=True, kw_only=True)
class ContrastSettings(Settings):
    temperature: float = setting(0.1, "Temperature of the contrastive terms", above=0)
    symmetric: bool = setting(False, "Contrast in both directions, and sum all terms")
    identical: Literal["negative", "masked", "positive"] = setting(
        "negative", "What another image's pseudo-report of the same labels counts as in L_cm"
    )
    train_report_encoder: bool = setting(True, "L_cm updates the report encoder")


@dataclass(frozen=True, kw_only=True)
class CycleSettings(Settings):
    local_weight: float = setting(0.0, "Weight of a nearest-neighbour term in L_cyc", least=0)


@dataclass(frozen=True, kw_only=True)
class DecoderSettings(Settings):
    trained_on: Literal["encoded", "cycled"] = setting(
        "encoded", "The decoder's input in training: z_r, or I2R(R2I(z_r))"
    )
    use_global: bool = setting(True, "The decoder reads the global vector")
    use_local: bool = setting(True, "The decoder reads the local vectors")
    local_dropout: float = setting(
        0.9, "Share of local vectors hidden in training", least=0, most=1
    )
    rescale: bool = setting(False, "Give the decoder's input vectors one length (not in the paper)")
    noise: float = setting(0.0, "Gaussian noise on them in training (not in the paper)", least=0)
    reduction: Literal["mean", "sum"] = setting(
        "mean", "L_ae is the mean over tokens, or each report's sum as Eq. 4 is written"
    )

    def __post_init__(self) -> None:
        if not (self.use_global or self.use_local):
            raise InputError("The decoder needs decoder.use_global or decoder.use_local.")


@dataclass(frozen=True, kw_only=True)
class DiscriminatorSettings(Settings):
    learning_rate: float = setting(2e-4, "Step size of the discriminator's own Adam", above=0)
    smoothing: float = setting(0.0, "L_disc's targets are s and 1 - s", least=0, below=0.5)


@dataclass(frozen=True, kw_only=True)
class SamplingSettings(Settings):
    """Not in the paper. At 0 an epoch shows each row once; at 1 the findings are about even."""

    images: float = setting(0.0, "How much images of rare findings are favoured", least=0, most=1)
    reports: float = setting(0.0, "How much reports of rare findings are favoured", least=0, most=1)


@dataclass(frozen=True, kw_only=True)
class MedCycleConfig(TrialConfig):
    loss: LossWeights = LossWeights()
    contrast: ContrastSettings = ContrastSettings()
    cycle: CycleSettings = CycleSettings()
    decoder: DecoderSettings = DecoderSettings()
    discriminator: DiscriminatorSettings = DiscriminatorSettings()
    sampling: SamplingSettings = SamplingSettings()

    @property
    def classifies(self) -> bool:
        return self.loss.label > 0


CONFIG = MedCycleConfig
