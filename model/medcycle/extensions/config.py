"""The settings of the switches and additions."""

from dataclasses import dataclass
from typing import Literal

from medcycle.errors import InputError
from medcycle.model.compose.config import ClassifierSettings
from medcycle.model.config.settings import Settings, setting
from medcycle.model.medcycle.config import (
    ContrastSettings,
    DecoderSettings,
    DiscriminatorSettings,
    MedCycleConfig,
)


@dataclass(frozen=True, kw_only=True)
class MoreContrast(ContrastSettings):
    symmetric: bool = setting(False, "Contrast in both directions, and sum all terms")
    identical: Literal["negative", "masked", "positive"] = setting(
        "negative", "What another image's pseudo-report of the same labels counts as in L_cm"
    )
    train_report_encoder: bool = setting(True, "L_cm updates the report encoder")


@dataclass(frozen=True, kw_only=True)
class MoreDecoder(DecoderSettings):
    trained_on: Literal["encoded", "cycled"] = setting(
        "encoded", "The decoder's input in training: z_r, or I2R(R2I(z_r))"
    )
    rescale: bool = setting(False, "Give the decoder's input vectors one length (not in the paper)")
    noise: float = setting(0.0, "Gaussian noise on them in training (not in the paper)", least=0)
    language_epochs: int = setting(
        0, "Epochs in which it first learns from reports alone (not in the paper)", least=0
    )


@dataclass(frozen=True, kw_only=True)
class MoreDiscriminator(DiscriminatorSettings):
    smoothing: float = setting(0.0, "L_disc's targets are s and 1 - s", least=0, below=0.5)


@dataclass(frozen=True, kw_only=True)
class CycleSettings(Settings):
    local_weight: float = setting(0.0, "Weight of a nearest-neighbour term in L_cyc", least=0)


@dataclass(frozen=True, kw_only=True)
class SamplingSettings(Settings):
    """At 0 an epoch shows each row once; at 1 the findings are about even."""

    images: float = setting(0.0, "How much images of rare findings are favoured", least=0, most=1)
    reports: float = setting(0.0, "How much reports of rare findings are favoured", least=0, most=1)


@dataclass(frozen=True, kw_only=True)
class CueSettings(ClassifierSettings):
    """Those that it inherits are for the classifier `linear`."""

    classifier: Literal["network", "linear"] = setting(
        "network", "What chooses the cues: the classifier of `loss.label`, or that of `compose`"
    )
    incidental: bool = setting(
        True, "Train also on sentences that no cue calls for: hedges, and findings outside the 13"
    )


@dataclass(frozen=True, kw_only=True)
class ExtendedConfig(MedCycleConfig):
    contrast: MoreContrast = MoreContrast()
    decoder: MoreDecoder = MoreDecoder()
    discriminator: MoreDiscriminator = MoreDiscriminator()
    cycle: CycleSettings = CycleSettings()
    sampling: SamplingSettings = SamplingSettings()
    cues: CueSettings = CueSettings()

    def __post_init__(self) -> None:
        if self.text.cues and self.cues.classifier == "network" and not self.loss["label"]:
            raise InputError(
                "text.cues needs a classifier: loss.label above 0, or cues.classifier=linear."
            )
        if self.text.cues and self.pairs.share:
            raise InputError(
                "text.cues goes without pairs.share: fine-tuning on pairs does not train its "
                "classifier."
            )
