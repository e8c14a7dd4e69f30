"""KGAE's own settings. Defaults are its paper's (Section 4.1); where it is silent, ours."""

from dataclasses import dataclass
from typing import Literal

from medcycle.errors import InputError
from medcycle.model.config.labels import SharedLabelSettings
from medcycle.model.config.settings import Settings, setting
from medcycle.model.config.trial import ImageSettings, NetworkSettings, TrainSettings, TrialConfig

MAX_NODES = 2000
IMAGE = ImageSettings(backbone="resnet50", weights="timm/resnet50.tv_in1k", dropout=0.0)
NETWORK = NetworkSettings(width=256, feed_forward=1024, image_layers=0)
# The paper names Adam and its step size only, so the rest are Adam's own defaults.
TRAIN = TrainSettings(batch_size=16, beta2=0.999, epsilon=1e-8, weight_decay=0.0, amsgrad=False)


@dataclass(frozen=True, kw_only=True)
class GraphSettings(Settings):
    nodes: int = setting(200, "Most frequent phrases kept as nodes", least=1, most=MAX_NODES)
    reports: str = setting(
        "",
        "Data sets whose training reports give the graph: names joined by commas, or `main` for "
        "that of --reports. Default: all that are trained on",
    )
    file: str = setting("", "Take the graph instead from this file of `medcycle graph export`")
    normalise: Literal["row", "symmetric"] = setting(
        "row", "Co-occurrences are divided by their row's sum, or by the root of both nodes' sums"
    )
    embedding: Literal["words", "free"] = setting(
        "words", "A node's vector is made of its phrase's word vectors, or is learned freely"
    )


@dataclass(frozen=True, kw_only=True)
class LabelSettings(SharedLabelSettings):
    read_from: Literal["each", "mean"] = setting(
        "each", "The classifier finds the labels in each of G's vectors, or in their mean"
    )
    balance: float = setting(
        0.0, "A positive label weighs (negatives / positives) to this power", least=0, most=1
    )


@dataclass(frozen=True, kw_only=True)
class EncoderSettings(Settings):
    mapping: bool = setting(True, "The attended knowledge passes through F (Eq. 4)")
    share_mapping: bool = setting(True, "Images and reports use the same F")
    hidden: int = setting(1024, "Hidden size of F", least=1)
    report_vectors: int = setting(49, "Vectors that a report is pooled into, N_R", least=1)
    same_start: bool = setting(True, "The two attentions of Eq. 4 start from the same weights")
    train_backbone: bool = setting(True, "The backbone goes on learning after its own stage")
    add_visual: bool = setting(True, "With pairs, the decoder reads G_I + I' (Section 3.3)")


@dataclass(frozen=True, kw_only=True)
class BankSettings(Settings):
    size: int = setting(10_000, "Vectors of the knowledge bank (Eq. 6); 0 for none", least=0)


@dataclass(frozen=True, kw_only=True)
class StageSettings(Settings):
    """The decoder's stage lasts `train.epochs`."""

    backbone_epochs: int = setting(3, "Epochs of the backbone alone, on image labels", least=0)
    encoder_epochs: int = setting(5, "Epochs of both encoders, on the shared classifier", least=0)
    adapt_epochs: int = setting(
        0, "Last unpaired epochs, on the reports of the data set validated on", least=0
    )
    joint: bool = setting(False, "The encoders go on learning with the decoder, from all losses")


@dataclass(frozen=True, kw_only=True)
class KgaeConfig(TrialConfig):
    method: str = setting("kgae", "The method to train")
    image: ImageSettings = IMAGE
    network: NetworkSettings = NETWORK
    train: TrainSettings = TRAIN
    graph: GraphSettings = GraphSettings()
    labels: LabelSettings = LabelSettings()
    encoder: EncoderSettings = EncoderSettings()
    bank: BankSettings = BankSettings()
    stages: StageSettings = StageSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.stages.encoder_epochs or self.stages.joint):
            raise InputError(
                "Nothing would train the encoders: raise stages.encoder_epochs or set stages.joint."
            )
