"""MedCycle's own settings. The defaults are the paper's, so every switch and addition is off."""

from dataclasses import field
from typing import Literal

from medcycle.errors import InputError
from medcycle.model.compose.config import ClassifierSettings
from medcycle.model.config.decoding import DecoderConfig, LanguageModelSettings, LossWeights
from medcycle.model.config.settings import Settings, setting
from medcycle.model.config.trial import GenerateSettings, TextSettings

MOST_PER_REPORT = 64  # more recombinations of few reports would only be learned by heart


class CycleWeights(LossWeights):
    """The weights of Eq. 5. Its functions are in `losses.py` and in plug-ins."""

    has_defaults = True

    def __post_init__(self) -> None:
        if self.values and not self.registered:
            raise InputError("Every loss weight is 0, so there is nothing to train.")


class ContrastSettings(Settings):
    """The contrastive terms of Eq. 1 and 2."""

    temperature: float = setting(0.1, "Temperature of the contrastive terms", above=0)
    symmetric: bool = setting(False, "Contrast in both directions, and sum all the terms")
    identical: Literal["negative", "masked", "positive"] = setting(
        "negative", "How L_cm counts the pseudo-report of another image that has the same labels"
    )
    train_report_encoder: bool = setting(True, "Let L_cm update the report encoder")


class DecoderSettings(LanguageModelSettings):
    """What the decoder reads, and how Eq. 4 trains it."""

    use_global: bool = setting(True, "The decoder reads the global vector")
    use_local: bool = setting(True, "The decoder reads the local vectors")
    local_dropout: float = setting(
        0.9, "Share of local vectors hidden in training", least=0, most=1
    )
    reduction: Literal["mean", "sum"] = setting(
        "mean", "Whether L_ae is the mean over tokens, or each report's sum as in Eq. 4"
    )
    trained_on: Literal["encoded", "cycled"] = setting(
        "encoded", "The decoder's input in training. `encoded` is z_r; `cycled` is I2R(R2I(z_r))"
    )
    rescale: bool = setting(
        False, "Scale the decoder's input vectors to the same length (not in the paper)"
    )
    local_scale: float = setting(
        1.0,
        "Factor on the decoder's local vectors, after any rescaling (not in the paper)",
        above=0,
    )
    match_spread: bool = setting(
        False,
        "Give the images' global vectors the mean and spread of the reports' (not in the paper)",
    )
    tied: bool = setting(
        False, "The decoder's output layer shares the word vectors (not in the paper)"
    )
    noise: float = setting(
        0.0, "Deviation of Gaussian noise on its input in training (not in the paper)", least=0
    )
    language_epochs: int = setting(
        0, "Epochs in which the decoder first learns from reports alone (not in the paper)", least=0
    )

    def __post_init__(self) -> None:
        if not (self.use_global or self.use_local):
            raise InputError("The decoder needs decoder.use_global or decoder.use_local.")


class DiscriminatorSettings(Settings):
    """How Eq. 3 trains the discriminator."""

    learning_rate: float = setting(2e-4, "The discriminator's learning rate", above=0)
    smoothing: float = setting(
        0.0, "Label smoothing s: the discriminator's targets are s and 1 - s", least=0, below=0.5
    )


class CycleSettings(Settings):
    """The term that the authors' code adds to Eq. 2."""

    local_weight: float = setting(
        0.0,
        "Weight in L_cyc of each cycled local vector's distance to the nearest original",
        least=0,
    )


class SamplingSettings(Settings):
    """How much more often the images and reports of rare findings are drawn."""

    images: float = setting(
        0.0,
        "How much images of rare findings are favoured. At 0 all images are drawn in turn, and "
        "at 1 all findings are about equally frequent",
        least=0,
        most=1,
    )
    reports: float = setting(0.0, "How much reports of rare findings are favoured", least=0, most=1)


class RecombinationSettings(Settings):
    """Training reports that are made from the sentences of the real ones."""

    enabled: bool = setting(
        False,
        "Train on reports that are recombined from the training reports' sentences, at first "
        "without images (not in the paper)",
    )
    reports: int = setting(
        76_800,
        f"How many are made: at least one for each real report, and at most {MOST_PER_REPORT}",
        least=1,
    )
    rate_factor: float = setting(
        4.0, "Learning rate on the reports alone, as a multiple of `train.learning_rate`", above=0
    )

    def count(self, real: int) -> int:
        """Returns how many reports are made from so many real ones, or 0 if none are."""
        return min(max(self.reports, real), MOST_PER_REPORT * real) if self.enabled else 0


class CueSettings(ClassifierSettings):
    """Which classifier chooses the cues. The inherited settings are for the classifier `linear`."""

    classifier: Literal["network", "linear"] = setting(
        "network",
        "What chooses the cues. `network` is the classifier that `loss.label` trains, and `linear` "
        "is that of `compose`",
    )
    incidental: bool = setting(
        True, "Also train on abnormal sentences that have no cue, such as hedges and rare findings"
    )


class CuedTextSettings(TextSettings):
    cues: bool = setting(
        False, "A classifier chooses the findings, and the decoder words them (not in the paper)"
    )


class CuedGenerateSettings(GenerateSettings):
    state_cued: bool = setting(
        False,
        "With `text.cues`, state exactly the predicted findings, sides, sites and sizes. A stock "
        "sentence replaces one of the decoder's that says more or less",
    )
    threshold: float = setting(
        0.25,
        "With `cues.classifier=network`, the probability above which a finding gets its cue",
        least=0,
        most=1,
    )


class MedCycleConfig(DecoderConfig):
    fixed_settings = (
        *DecoderConfig.fixed_settings,
        "decoder.tied",
        "text.cues",
        "decoder.language_epochs",
        "recombination.rate_factor",
    )
    unpaired_settings = (
        *DecoderConfig.unpaired_settings,
        "contrast.",
        "discriminator.",
        "cycle.",
        "sampling.",
        "recombination.",
    )

    text: CuedTextSettings = CuedTextSettings()
    generate: CuedGenerateSettings = CuedGenerateSettings()
    loss: CycleWeights = field(default_factory=lambda: CycleWeights().with_registered({}))
    contrast: ContrastSettings = ContrastSettings()
    decoder: DecoderSettings = DecoderSettings()
    discriminator: DiscriminatorSettings = DiscriminatorSettings()
    cycle: CycleSettings = CycleSettings()
    sampling: SamplingSettings = SamplingSettings()
    recombination: RecombinationSettings = RecombinationSettings()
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

    @property
    def has_linear_cues(self) -> bool:
        return self.text.cues and self.cues.classifier == "linear"

    @property
    def has_halves(self) -> bool:
        return not self.text.cues  # with cues, a classifier decides what the decoder states

    @property
    def has_reports_stage(self) -> bool:
        """Whether L_ae first trains on the recombined reports alone."""
        return self.recombination.enabled and self.loss["ae"] > 0

    @property
    def matches_spread(self) -> bool:
        """Whether `decoder.match_spread` applies. Pairs teach the decoder to read images as is."""
        return self.decoder.match_spread and not self.pairs.share

    def optional_stages(self) -> tuple[bool, ...]:
        own = (self.decoder.language_epochs > 0, self.has_reports_stage)
        return (*super().optional_stages(), *own)

    def ignores(self, name: str) -> bool:
        if name == "generate.threshold":
            return self.cues.classifier == "linear"
        return super().ignores(name)
