"""The settings that every method shares.

The defaults are those of the MedCycle paper's Appendix D. Where the paper is silent, they are those
of its authors' code.
"""

from typing import ClassVar, Literal

from medcycle.errors import InputError
from medcycle.model.config.settings import OpenSettings, Settings, setting

PATH_SETTINGS = ("data.phrases", "data.translations")
# These change the references or the test images, so all trials of a sweep must agree on them.
SWEEP_SETTINGS = (
    "data.section",
    "data.views",
    "data.mimic_text",
    "data.mimic_cases",
    "data.iu_image",
    "data.iu_contrast",
)

NO_WEIGHTS = "none"
RESNETS = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")
LIBRARIES = {
    "timm": "timm",
    "transformers": "transformers",
    "open_clip": "open_clip_torch",
}  # pip's
BACKBONES = ("small", *RESNETS, *LIBRARIES)


class DataSettings(Settings):
    images: str = setting("", "Which --images source to train on, if several were given")
    reports: str = setting(
        "",
        "The data sets whose training reports are used, as names joined by commas. `all` means "
        "those of --reports, --val and every --test. By default, only that of --reports",
    )
    pseudo_reports: Literal["labels", "translations", "sentences", "mixed"] = setting(
        "labels",
        "How an image's pseudo-report is made. `labels` puts its labels into words. `translations` "
        "translates its own report. `sentences` (not in the paper) takes sentences of the training "
        "reports that state its labels. `mixed` is `labels` and `sentences` in turn",
    )
    phrases: str = setting("", "A YAML file of phrases for labels. Default: the built-in one")
    translations: str = setting(
        "", "A CSV file of translations. Default: what `medcycle data translate` left in the cache"
    )
    section: Literal["findings", "impression", "both"] = setting(
        "findings", "The part of MIMIC-CXR's and IU X-ray's reports that is trained on and scored"
    )
    views: Literal["frontal", "all"] = setting(
        "frontal",
        "Which views to use from your own table, if it has a column `view`. `frontal` leaves out "
        "lateral images and scores one image per study. `all` trains on and scores every image",
    )
    mimic_text: Literal["findings", "authors_code"] = setting(
        "findings",
        "What to do with a MIMIC-CXR report that has no findings section. `findings` drops it, as "
        "the paper does. `authors_code` takes its impression or its last paragraph",
    )
    mimic_cases: Literal["images", "studies"] = setting(
        "images",
        "`images` scores every MIMIC-CXR image, as the papers do. `studies` scores one image per "
        "study, a frontal one if there is any",
    )
    iu_image: Literal["frontal", "first"] = setting(
        "frontal", "Which image of an IU X-ray study is tested zero-shot; the authors take `first`"
    )
    iu_contrast: float = setting(
        1.0, "Contrast factor on zero-shot IU X-ray images; the authors use 1.5", above=0, most=4
    )

    def __post_init__(self) -> None:
        if self.section != "findings" and self.mimic_text != "findings":
            raise InputError("data.mimic_text=authors_code chooses the section: drop data.section.")


class PairSettings(Settings):
    share: float = setting(0.0, "Share of the training studies used as pairs", least=0, most=1)
    epochs: int = setting(10, "Epochs on the pairs, after the unpaired stages", least=1)
    rate_factor: float = setting(
        1.0, "Learning rate on the pairs, as a multiple of `train.learning_rate`", above=0
    )


class ImageSettings(OpenSettings):
    """How images are read. A plug-in's backbone adds a setting `NAME.x` for each argument."""

    backbone: str = setting(
        "resnet101",
        "The image model: `resnet18` to `resnet152`; `timm`, `transformers` or `open_clip` for any "
        "model of that library; `small` for four layers trained from scratch; or a plug-in's",
    )
    weights: str = setting(
        "timm/resnet101.tv_in1k",
        "Pretrained weights: a Hugging Face name, a folder, a file or `none`",
    )
    frozen: bool = setting(
        False, "Keep the backbone fixed and cache its features. This turns augmentation off"
    )
    resize: int = setting(
        256,
        "Length of an image's shorter edge after resizing, in pixels. A library's model has its "
        "own default",
        least=32,
        most=2048,
    )
    crop: int = setting(
        224,
        "Side of the square that the backbone sees, in pixels. Training crops it at random. A "
        "library's model has its own default",
        least=32,
    )
    test_view: Literal["centre", "whole"] = setting(
        "centre",
        "What the backbone sees outside training, and always if it is frozen: the central crop, "
        "or the whole image shrunk to that size",
    )
    grid: int = setting(
        0, "Average the patches down to a grid with this side. 0 keeps all the patches", least=0
    )
    rotation: float = setting(10.0, "Largest random rotation, in degrees", least=0, most=45)
    shear: float = setting(5.0, "Largest random shear, in degrees", least=0, most=45)
    jitter: float = setting(
        0.2, "Largest random change of brightness and of contrast, as a share", least=0, most=1
    )
    dropout: float = setting(0.5, "Dropout on the projected patches", least=0, below=1)

    @property
    def from_hub(self) -> bool:
        """Whether the backbone is a model of one of the `LIBRARIES`, built from its files."""
        return self.backbone in LIBRARIES

    def __post_init__(self) -> None:
        if self.crop > self.resize:
            raise InputError(f"image.crop ({self.crop}) exceeds image.resize ({self.resize}).")
        if self.backbone == "small" and (self.frozen or self.weights != NO_WEIGHTS):
            raise InputError(
                "Backbone 'small' is trained from scratch: it needs image.weights=none and "
                "image.frozen=false."
            )
        if self.backbone in (*RESNETS, *LIBRARIES) and self.weights == NO_WEIGHTS:
            raise InputError(
                f"Backbone {self.backbone} needs pretrained weights: set image.weights to a "
                "Hugging Face name such as timm/resnet50.a1_in1k, or to a folder."
            )


class TextSettings(Settings):
    min_count: int = setting(
        10, "A word that the training reports use fewer times than this becomes `<unk>`", least=1
    )
    pseudo_wordings: int = setting(
        1,
        "Number of wordings of each image's pseudo-report. A step sees one of them",
        least=1,
        most=64,
    )
    plain: bool = setting(
        False, "Train without the sentences that hold a comparison, a placeholder or a rare word"
    )
    max_tokens: int = setting(
        100, "Longest report trained on or generated, its end marker included", least=2, most=1024
    )


class NetworkSettings(Settings):
    width: int = setting(512, "Size of every representation", least=2)
    heads: int = setting(8, "Heads of every attention layer", least=1)
    feed_forward: int = setting(512, "Hidden size of the Transformer layers", least=1)
    image_layers: int = setting(3, "Transformer layers after the backbone", least=0)
    report_layers: int = setting(3, "Transformer layers of the report encoder", least=0)
    decoder_layers: int = setting(3, "Transformer layers of the decoder", least=1)
    dropout: float = setting(0.1, "Dropout inside the Transformers", least=0, below=1)
    bucket_rows: int = setting(
        64,
        "A batch's texts are sorted by length and padded in groups of this size, to save "
        "computation. The maths stays the same",
        least=2,
    )

    def __post_init__(self) -> None:
        if self.width % self.heads or self.width % 2:
            raise InputError(
                f"network.width ({self.width}) must be even and a multiple of network.heads "
                f"({self.heads})."
            )


class TrainSettings(Settings):
    epochs: int = setting(
        15, "Number of passes over the images or the reports, whichever are more", least=1
    )
    batch_size: int = setting(128, "Images, and as many reports, in one step", least=2)
    learning_rate: float = setting(1e-4, "Adam's learning rate", above=0)
    schedule: Literal["constant", "cosine"] = setting(
        "constant",
        "The learning rate's schedule. `cosine` warms up for 5% of a stage, then decays to 0",
    )
    beta1: float = setting(0.9, "Adam's first beta", least=0, below=1)
    beta2: float = setting(0.98, "Adam's second beta", least=0, below=1)
    epsilon: float = setting(1e-9, "Adam's epsilon", above=0)
    weight_decay: float = setting(5e-5, "Adam's L2 penalty", least=0)
    amsgrad: bool = setting(True, "Use Adam's AMSGrad variant")
    threads: int = setting(1, "CPU threads per trial. Another number rounds differently", least=1)
    compile: bool = setting(True, "On a GPU, use `torch.compile`")
    recompute: Literal["auto", "always", "never"] = setting(
        "auto",
        "Save memory by recomputing the backbone's activations in the backward pass. `auto` does "
        "so if the GPU is too small",
    )
    validate_every: int = setting(
        1, "Epochs between validations. The last epoch is always validated", least=1
    )
    log_every: int = setting(10, "Record the mean losses after every this many steps", least=1)


class GenerateSettings(Settings):
    """How a decoder searches for a report, and which sentences are left out of it."""

    beam_size: int = setting(3, "Number of beams in the beam search", least=1, most=64)
    length_penalty: float = setting(
        0.0, "A beam's log-probability is divided by its length to this power", least=0, most=3
    )
    draws: int = setting(
        0,
        "Sample this many reports and keep the most typical one. 0 uses the beam search instead",
        least=0,
        most=256,
    )
    min_tokens: int = setting(
        0,
        "With `generate.draws`, a sample cannot end before it has this many tokens, unless no word "
        "is likely enough to continue it",
        least=0,
    )
    drop_repeats: bool = setting(False, "Leave out a sentence that the report already holds")
    ban_placeholders: bool = setting(False, "Never write `<unk>`, `xxxx` or `___`")
    ban_ngrams: int = setting(
        0, "Never repeat an n-gram of this length. 0 allows any repeat", least=0
    )
    drop_broken: bool = setting(
        False, "Leave out a sentence that is unfinished, or repeats a phrase"
    )
    drop_contradictions: bool = setting(
        False, "Leave out a sentence that contradicts an earlier one or a predicted finding"
    )
    batch_size: int = setting(128, "Number of images whose reports are written together", least=1)

    def __post_init__(self) -> None:
        if 0 < self.draws < 8:
            raise InputError(
                "generate.draws must be 0, or at least 8, since the samples are compared."
            )


class ScoreSettings(Settings):
    protocol: Literal["strict", "paper"] = setting(
        "strict",
        "`strict` scores against full references and chooses models by `findings_lift`. `paper` "
        "cuts the references as the papers do, and chooses by `bleu_4`",
    )
    labeller: str = setting(
        "builtin", "The labeller for clinical scores: `builtin`, or `chexbert:PATH`"
    )
    uncertain: Literal["negative", "positive"] = setting(
        "negative", "What an uncertain label counts as"
    )
    defect_limit: float = setting(
        1.0,
        "A checkpoint or trial ranks behind all others if more than this share of its validation "
        "reports have any one defect",
        least=0,
        most=1,
    )
    linear_control: bool = setting(True, "Also score the linear and nearest-neighbour controls")


class TrialConfig(Settings):
    """Everything that describes one trial. A method subclasses it to add its own groups."""

    # The settings whose values may be paths of files.
    file_settings: ClassVar[tuple[str, ...]] = ("image.weights", "start_from", *PATH_SETTINGS)
    # These must stay as they are when training goes on from a model, though no tensor may show it.
    # Those of the stages that it skips are among them.
    fixed_settings: ClassVar[tuple[str, ...]] = (
        "method",
        "image.backbone",
        "network.heads",
        "network.image_layers",
    )
    # Fine-tuning on pairs reads none of these.
    unpaired_settings: ClassVar[tuple[str, ...]] = ("loss.", "train.epochs")
    full_size: ClassVar[bool] = False  # the model is given images as they are, and not resized

    method: str = setting("", "The method to train")
    seed: int = setting(0, "Seeds the weights, the data order and dropout", least=0, below=2**32)
    start_from: str = setting("", "A trained model to go on from, as `--start-from` names it")
    data: DataSettings = DataSettings()
    pairs: PairSettings = PairSettings()
    image: ImageSettings = ImageSettings()
    text: TextSettings = TextSettings()
    network: NetworkSettings = NetworkSettings()
    train: TrainSettings = TrainSettings()
    generate: GenerateSettings = GenerateSettings()
    score: ScoreSettings = ScoreSettings()

    def optional_stages(self) -> tuple[bool, ...]:
        """Tells, for each stage that a dry run must time apart, whether this trial has it."""
        return (self.pairs.share > 0,)

    @property
    def validated_epochs(self) -> int:
        """The number of epochs in the last stage, which is the one that is validated."""
        return self.train.epochs

    @property
    def has_halves(self) -> bool:
        """Whether the model decodes both images and reports, so that each half can be scored."""
        return False

    def ignores(self, name: str) -> bool:
        """Tells whether changing this setting leaves a trained model's reports and scores alone."""
        if name in ("generate.beam_size", "generate.length_penalty"):
            return self.generate.draws > 0
        if name == "generate.min_tokens":
            return self.generate.draws == 0
        # The limit only chooses the checkpoint.
        return name == "score.defect_limit" or name not in self.flat()
