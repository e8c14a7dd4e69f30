"""KGAE's own settings. The defaults are its paper's (Section 4.1), and ours where it is silent."""

from typing import Literal

from medcycle.errors import InputError
from medcycle.model.config.decoding import DecoderConfig
from medcycle.model.config.settings import Settings, setting
from medcycle.model.config.trial import ImageSettings, NetworkSettings, TrainSettings
from medcycle.model.training.shared_labels import SharedLabelSettings

MAX_NODES = 2000


class GraphSettings(Settings):
    nodes: int = setting(
        200,
        "Number of the graph's nodes, which are the most frequent phrases",
        least=1,
        most=MAX_NODES,
    )
    reports: str = setting(
        "",
        "The data sets whose training reports the graph is built from, as names joined by commas. "
        "`main` means that of --reports. By default, all that are trained on",
    )
    file: str = setting(
        "", "A file from `medcycle graph export`, to use instead of building a graph"
    )
    normalise: Literal["row", "symmetric"] = setting(
        "row",
        "`row` divides each co-occurrence count by its row's sum. `symmetric` divides it by the "
        "geometric mean of both nodes' sums",
    )
    embedding: Literal["words", "free"] = setting(
        "words",
        "`words` builds a node's vector from its phrase's word vectors. `free` learns it freely",
    )


class LabelSettings(SharedLabelSettings):
    """How the classifier that images and reports share is trained."""

    read_from: Literal["each", "mean"] = setting(
        "each", "Whether the classifier reads each vector of G_I and G_R, or their mean"
    )
    balance: float = setting(
        0.0,
        "A positive label's weight in the loss is (negatives / positives) to this power",
        least=0,
        most=1,
    )


class EncoderSettings(Settings):
    """The knowledge-driven encoder of Eq. 4."""

    mapping: bool = setting(True, "Pass the attended knowledge through the mapping F of Eq. 4")
    share_mapping: bool = setting(True, "Use the same mapping F for images and reports")
    hidden: int = setting(1024, "Hidden size of the mapping F", least=1)
    report_vectors: int = setting(
        49, "Number of vectors that a report is pooled into (N_R)", least=1
    )
    same_start: bool = setting(True, "The two attentions of Eq. 4 start from the same weights")
    train_backbone: bool = setting(True, "The backbone goes on learning after its own stage")
    add_visual: bool = setting(
        True, "With pairs, add the image's own features I' to G_I for the decoder (Section 3.3)"
    )


class BankSettings(Settings):
    size: int = setting(
        10_000, "Number of vectors in the knowledge bank (Eq. 6). 0 turns it off", least=0
    )


class StageSettings(Settings):
    """The lengths of the training stages. The decoder's stage lasts `train.epochs`."""

    backbone_epochs: int = setting(
        3, "Epochs in which the backbone alone learns from image labels", least=0
    )
    encoder_epochs: int = setting(
        5, "Epochs in which both encoders learn through the shared classifier", least=0
    )
    adapt_epochs: int = setting(
        0,
        "Further epochs of the decoder, on the training reports of the validation data set",
        least=0,
    )
    joint: bool = setting(False, "Keep training the encoders with the decoder, on all the losses")


class KgaeConfig(DecoderConfig):
    file_settings = (*DecoderConfig.file_settings, "graph.file")
    fixed_settings = (*DecoderConfig.fixed_settings, "encoder.mapping", "stages.backbone_epochs")
    unpaired_settings = (*DecoderConfig.unpaired_settings, "stages.", "labels.")

    image: ImageSettings = ImageSettings(
        backbone="resnet50", weights="timm/resnet50.tv_in1k", dropout=0.0
    )
    network: NetworkSettings = NetworkSettings(width=256, feed_forward=1024, image_layers=0)
    # The paper names Adam and its learning rate only, so the rest are Adam's own defaults.
    train: TrainSettings = TrainSettings(
        batch_size=16, beta2=0.999, epsilon=1e-8, weight_decay=0.0, amsgrad=False
    )
    graph: GraphSettings = GraphSettings()
    labels: LabelSettings = LabelSettings()
    encoder: EncoderSettings = EncoderSettings()
    bank: BankSettings = BankSettings()
    stages: StageSettings = StageSettings()

    def __post_init__(self) -> None:
        if not (self.stages.encoder_epochs or self.stages.joint):
            raise InputError(
                "Nothing would train the encoders: raise stages.encoder_epochs or set stages.joint."
            )

    @property
    def has_halves(self) -> bool:
        return True

    @property
    def validated_epochs(self) -> int:
        adapting = 0 if self.pairs.share else self.stages.adapt_epochs
        return adapting or super().validated_epochs
