"""The settings that every method shares. Defaults are the MedCycle paper's (its Appendix D), and
its authors' code's where the paper is silent."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from medcycle.errors import InputError
from medcycle.model.config.data import DataSettings
from medcycle.model.config.pairs import PairSettings
from medcycle.model.config.settings import Settings, setting

NO_WEIGHTS = "none"
ResNet = Literal["resnet18", "resnet34", "resnet50", "resnet101", "resnet152"]
Library = Literal["timm", "transformers"]


@dataclass(frozen=True, kw_only=True)
class ImageSettings(Settings):
    backbone: Literal["small", ResNet, Library] = setting(
        "resnet101",
        "torchvision's ResNet; `timm` or `transformers` for any model of that library; or `small`, "
        "a four-layer net trained from scratch",
    )
    weights: str = setting(
        "timm/resnet101.tv_in1k",
        "Pretrained weights: a Hugging Face name, a folder or a file; `none` for backbone `small`",
    )
    frozen: bool = setting(False, "Keep the backbone fixed and cache its features, unaugmented")
    resize: int = setting(
        256,
        "Pixels on the shorter edge after resizing. `timm` and `transformers` default to their own",
        least=32,
        most=2048,
    )
    crop: int = setting(
        224, "Side of the backbone's input, a random crop in training. Likewise", least=32
    )
    test_view: Literal["centre", "whole"] = setting(
        "centre", "What it sees outside training, or if frozen: the central crop, or all, shrunk"
    )
    grid: int = setting(0, "Average the patches down to so many a side; 0 keeps all", least=0)
    rotation: float = setting(10.0, "Largest random rotation, in degrees", least=0, most=45)
    shear: float = setting(5.0, "Largest random shear, in degrees", least=0, most=45)
    jitter: float = setting(0.2, "Largest relative change of brightness, contrast", least=0, most=1)
    dropout: float = setting(0.5, "Dropout on the projected patches", least=0, below=1)

    @property
    def from_hub(self) -> bool:
        """Whether the files beside the weights say what the model is."""
        return self.backbone in get_args(Library)

    def __post_init__(self) -> None:
        if self.crop > self.resize:
            raise InputError(f"image.crop ({self.crop}) exceeds image.resize ({self.resize}).")
        if self.backbone == "small" and (self.frozen or self.weights != NO_WEIGHTS):
            raise InputError(
                "Backbone 'small' is trained from scratch: it needs image.weights=none and "
                "image.frozen=false."
            )
        if self.backbone != "small" and self.weights == NO_WEIGHTS:
            raise InputError(
                f"Backbone {self.backbone} needs pretrained weights: set image.weights to a "
                "Hugging Face name such as timm/resnet50.a1_in1k, or to a folder."
            )


@dataclass(frozen=True, kw_only=True)
class TextSettings(Settings):
    min_count: int = setting(10, "Rarer words of the training reports become `<unk>`", least=1)
    pseudo_wordings: int = setting(
        1, "Wordings of each image's pseudo-report, of which a step sees one", least=1, most=64
    )
    cues: bool = setting(
        False, "A classifier chooses the findings, and the decoder words them (not in the paper)"
    )
    plain: bool = setting(
        False, "Train without the sentences that hold a comparison, a placeholder or a rare word"
    )
    max_tokens: int = setting(
        100, "Longest report trained on or generated, its end marker included", least=2, most=1024
    )


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Settings):
    width: int = setting(512, "Size of every representation", least=2)
    heads: int = setting(8, "Heads of every attention layer", least=1)
    feed_forward: int = setting(512, "Hidden size of the Transformer layers", least=1)
    image_layers: int = setting(3, "Transformer layers after the backbone", least=0)
    report_layers: int = setting(3, "Transformer layers of the report encoder", least=0)
    decoder_layers: int = setting(3, "Transformer layers of the decoder", least=1)
    dropout: float = setting(0.1, "Dropout inside the Transformers", least=0, below=1)
    bucket_rows: int = setting(
        64, "Texts of a batch that are padded together, by length. It changes no maths", least=2
    )

    def __post_init__(self) -> None:
        if self.width % self.heads or self.width % 2:
            raise InputError(
                f"network.width ({self.width}) must be even and a multiple of network.heads "
                f"({self.heads})."
            )


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Settings):
    epochs: int = setting(15, "Passes over the larger of the two sources", least=1)
    batch_size: int = setting(128, "Images, and as many reports, in one step", least=2)
    learning_rate: float = setting(1e-4, "Adam's step size", above=0)
    schedule: Literal["constant", "cosine"] = setting(
        "constant", "`cosine` warms up for a twentieth of a stage, then decays to 0"
    )
    beta1: float = setting(0.9, "Adam's first beta", least=0, below=1)
    beta2: float = setting(0.98, "Adam's second beta", least=0, below=1)
    epsilon: float = setting(1e-9, "Adam's epsilon", above=0)
    weight_decay: float = setting(5e-5, "Adam's L2 penalty", least=0)
    amsgrad: bool = setting(True, "Use Adam's AMSGrad variant")
    threads: int = setting(1, "CPU threads of a trial; the count changes rounding", least=1)
    compile: bool = setting(True, "On a GPU, use `torch.compile`")
    recompute: Literal["auto", "always", "never"] = setting(
        "auto", "Checkpoint the backbone's activations; `auto` does if the GPU is too small"
    )
    validate_every: int = setting(1, "Epochs between validations; the last always has one", least=1)
    log_every: int = setting(10, "Steps whose mean losses make one recorded point", least=1)


@dataclass(frozen=True, kw_only=True)
class GenerateSettings(Settings):
    beam_size: int = setting(
        3, "Beams of the beam search, which `draws` replaces", least=1, most=64
    )
    length_penalty: float = setting(
        0.0, "Beams are ranked by log-probability over length to this power", least=0, most=3
    )
    draws: int = setting(
        0, "In place of a beam search, take the most typical of so many samples", least=0, most=256
    )
    min_tokens: int = setting(
        0, "With `draws`: each goes on to so many tokens, while it has a likely word", least=0
    )
    drop_repeats: bool = setting(False, "Leave out a sentence that the report already holds")
    ban_placeholders: bool = setting(False, "Never write `<unk>`, `xxxx` or `___`")
    ban_ngrams: int = setting(0, "Never repeat a run of so many tokens; 0 allows all", least=0)
    drop_broken: bool = setting(
        False, "Leave out a sentence that is unfinished, or repeats a phrase"
    )
    drop_contradictions: bool = setting(
        False, "Leave out a sentence that contradicts an earlier one, or any cues"
    )
    state_cued: bool = setting(
        False,
        "With `text.cues`, state just the predicted findings, sides, sites and sizes, in a stock "
        "sentence where the decoder's says more or less",
    )
    threshold: float = setting(
        0.25, "The chance above which the network's own classifier cues a finding", least=0, most=1
    )
    batch_size: int = setting(128, "Images decoded together", least=1)

    def __post_init__(self) -> None:
        if 0 < self.draws < 8:
            raise InputError("generate.draws must be 0, or at least 8 to bear each other out.")


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(Settings):
    protocol: Literal["strict", "paper"] = setting(
        "strict",
        "`strict`: full references, chosen by `findings_lift`. `paper`: cut ones, by `bleu_4`",
    )
    labeller: str = setting("builtin", "`builtin`, or `chexbert:PATH`")
    uncertain: Literal["negative", "positive"] = setting(
        "negative", "What an uncertain label counts as"
    )
    defect_limit: float = setting(
        1.0,
        "A checkpoint or trial with a defect share above this on validation ranks behind the rest",
        least=0,
        most=1,
    )
    linear_control: bool = setting(True, "Also score the linear and nearest-neighbour controls")


@dataclass(frozen=True, kw_only=True)
class TrialConfig(Settings):
    """Everything that describes one trial. A method subclasses it to add its own groups."""

    method: str = setting("medcycle", "The method to train")
    seed: int = setting(0, "Seeds the weights, the data order and dropout", least=0, below=2**32)
    data: DataSettings = field(default_factory=DataSettings)
    pairs: PairSettings = field(default_factory=PairSettings)
    image: ImageSettings = ImageSettings()
    text: TextSettings = TextSettings()
    network: NetworkSettings = NetworkSettings()
    train: TrainSettings = TrainSettings()
    generate: GenerateSettings = GenerateSettings()
    score: ScoreSettings = ScoreSettings()

    def __post_init__(self) -> None:
        if self.text.cues and self.method != "medcycle":
            raise InputError("text.cues needs a classifier: MedCycle with loss.label above 0.")
