"""All that the MedCycle paper lacks: its authors' code's switches, and our own additions.

Each is off by default, and the paper's own functions then run. docs/method.md gives the reasons.
Shapes: B batch, K beams, N local vectors, T tokens, V words and cues.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from medcycle.errors import InputError
from medcycle.model.compose.config import ClassifierSettings
from medcycle.model.compose.cues import LinearCues
from medcycle.model.config.settings import Settings, setting
from medcycle.model.config.trial import GenerateSettings
from medcycle.model.data.streams import DataColumn, Stream
from medcycle.model.data.vocabulary import Vocabulary, padded, sentences_of
from medcycle.model.generation.editing import kept
from medcycle.model.interface.method import Validate
from medcycle.model.labels import load_labeller, schema
from medcycle.model.medcycle import losses
from medcycle.model.medcycle.config import (
    ContrastSettings,
    DecoderSettings,
    DiscriminatorSettings,
    LossWeights,
    MedCycleConfig,
)
from medcycle.model.medcycle.network import MedCycle
from medcycle.model.medcycle.step import Step
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.layers import linear
from medcycle.model.networks.stages import Batch, Constraint, Objective, Stage
from medcycle.model.networks.tokens import END, PAD, START
from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.training.label_loss import label_loss
from medcycle.model.training.loop import Progress
from medcycle.model.training.loop_state import LoopState
from medcycle.registry import loss, method

if TYPE_CHECKING:  # what reads data and labels is imported late, so that torch alone builds this
    from medcycle.model.data.inputs import Inputs

FINDINGS = len(schema.FINDINGS)
LANGUAGE = "language"  # the name of a stage, and of its loss


# The settings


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


# The step, and the paper's losses under the switches


class ExtendedStep(Step):
    network: "ExtendedMedCycle"
    config: ExtendedConfig

    @cached_property
    def z_phi(self) -> Vectors:
        with torch.set_grad_enabled(self.config.contrast.train_report_encoder):
            return super().z_phi

    @cached_property
    def cycled_z_i(self) -> Vectors:
        return self.network.r2i(self.i2r_z_i, global_only=not self.config.cycle.local_weight)

    @cached_property
    def cycled_z_r(self) -> Vectors:
        locals_read = (self.config.loss["ae"] and self.is_cycled) or self.config.cycle.local_weight
        return self.network.i2r(self.r2i_z_r, global_only=not locals_read)

    @property
    def is_cycled(self) -> bool:
        return self.config.decoder.trained_on == "cycled"


def _cm(step: ExtendedStep) -> Tensor:
    settings = step.config.contrast
    groups = step.batch["label_sets"] if settings.identical != "negative" else None
    report_space = _contrast(step.i2r_z_i, step.z_phi, settings, groups)
    image_space = _contrast(step.z_i, step.r2i_z_phi, settings, groups)
    # The authors' code, whose contrast is the symmetric one, has no factor of a half.
    return (report_space + image_space) / (1 if settings.symmetric else 2)


def _cyc(step: ExtendedStep) -> Tensor:
    cycles = [(step.z_i, step.cycled_z_i), (step.z_r, step.cycled_z_r)]
    terms = [_contrast(z, cycled, step.config.contrast) for z, cycled in cycles]
    if weight := step.config.cycle.local_weight:
        terms += [weight * _distance_to_nearest(z, cycled) for z, cycled in cycles]
    return torch.stack(terms).sum()


def _disc(step: ExtendedStep) -> Tensor:
    smoothing = step.config.discriminator.smoothing
    return losses.discrimination(step, original=smoothing, mapped=1 - smoothing)


def _ae(step: ExtendedStep) -> Tensor:
    return losses.decoding(step, step.cycled_z_r)


def _contrast(
    anchors: Vectors, candidates: Vectors, settings: MoreContrast, groups: Tensor | None = None
) -> Tensor:
    """Rows of one group are not each other's negatives."""
    logits = losses.similarities(anchors, candidates, settings.temperature)
    own = torch.arange(len(logits), device=logits.device)
    if groups is not None and settings.identical == "positive":
        alike = (groups[:, None] == groups).float()
        own = alike / alike.sum(dim=1, keepdim=True)  # each is the answer with an equal chance
    elif groups is not None:
        logits = logits.masked_fill((groups[:, None] == groups) & (own[:, None] != own), -torch.inf)
    one_way = F.cross_entropy(logits, own)
    return one_way + F.cross_entropy(logits.T, own) if settings.symmetric else one_way


def _distance_to_nearest(z: Vectors, cycled: Vectors) -> Tensor:
    """The mean L2 distance from each cycled local vector to the nearest original one."""
    real = z.mask[:, 1:]
    distances = torch.cdist(cycled.values[:, 1:].float(), z.values[:, 1:].float())  # [B, N, N]
    nearest = distances.masked_fill(~real[:, None], torch.inf).amin(dim=-1)
    return (nearest * real).sum() / real.sum()


# Two more losses


@loss(doc="Weight of writing a report from its own pseudo-report (not in the paper)")
def expand(step: ExtendedStep) -> Tensor:
    """L_cm ties images to pseudo-reports, and nothing else shows the decoder how to read one."""
    network = step.network
    z = network.encode_reports(step.batch["summaries"])
    return losses.decoding(step, network.i2r(network.r2i(z)) if step.is_cycled else z)


@loss(doc="Weight of one classifier of findings on both modalities (not in the paper)")
def label(step: ExtendedStep) -> Tensor:
    """As in MedRAT (Hirsch et al., ECCV 2024): one classifier finds the 13 findings in the global
    vector that the decoder gets, whether of an image or of a report."""
    sides = {
        "image_labels": step.i2r_z_i,
        "report_labels": step.cycled_z_r if step.is_cycled else step.z_r,
    }
    terms = [label_loss(step.network.classify(z), step.batch[name]) for name, z in sides.items()]
    return torch.stack(terms).sum()


# Cues: a token for each finding, after the vocabulary's, which stands before a sentence that states
# it. The classifier chooses them. Left to itself a beam search seldom states a finding: each has
# many wordings and is rarely more likely than not, so the usual normal report wins.


def encode_cued(
    vocabulary: Vocabulary, reports: Sequence[str], max_tokens: int
) -> NDArray[np.int32]:
    """As `Vocabulary.encode`, but sentences that state findings come first, after their cues."""
    split = [sentences_of(clean_report(report)) for report in reports]
    distinct = list({sentence for sentences in split for sentence in sentences})
    stated = load_labeller().label(distinct)[:, 1:] == schema.POSITIVE
    columns = {s: np.flatnonzero(row).tolist() for s, row in zip(distinct, stated, strict=True)}

    def ids(sentences: list[str]) -> list[int]:
        tokens = []
        for sentence in sorted(sentences, key=lambda s: min(columns[s], default=FINDINGS)):
            tokens += [len(vocabulary) + column for column in columns[sentence]]
            tokens += vocabulary.ids(sentence.split())
        return tokens

    return padded(map(ids, split), len(split), max_tokens)


def encode_only_cued(
    vocabulary: Vocabulary, reports: Sequence[str], max_tokens: int
) -> NDArray[np.int32]:
    """Likewise, without the other abnormal sentences, which a decoder could only make up."""
    split = [sentences_of(clean_report(report)) for report in reports]
    distinct = list({sentence for sentences in split for sentence in sentences})
    labels = load_labeller().label(distinct)  # its first column is No Finding
    sure = dict(zip(distinct, (labels == schema.POSITIVE).any(axis=1), strict=True))
    texts = [" ".join(filter(sure.get, own)) or " ".join(own) for own in split]
    return encode_cued(vocabulary, texts, max_tokens)


@dataclass(frozen=True)
class Outlines:
    wanted: Tensor  # [B, 13], True for the findings to state
    vocabulary: Vocabulary
    limit: float = torch.inf  # of tokens. Cues that would not fit under it come at once

    def __call__(self, logits: Tensor, tokens: Tensor, rows: Tensor) -> Tensor:
        """logits [B, K, V] for what follows tokens [B, K, T], which are these rows' beams.

        Each sentence begins with the next wanted cue. When none is left, the decoder is free.
        """
        first, (stop,) = len(self.vocabulary), self.vocabulary.ids(["."])
        cues = torch.arange(first, logits.shape[-1], device=logits.device)
        left = self.wanted[rows, None] & (tokens[..., None] != cues).all(dim=2)  # [B, K, 13]
        pending, last = left.any(dim=-1), tokens[..., -1]
        free = F.pad(logits[..., :first], (0, len(cues)), value=-torch.inf)
        free[..., END].masked_fill_(pending, -torch.inf)
        following = first + left.byte().argmax(dim=-1, keepdim=True)
        forced = torch.full_like(logits, -torch.inf).scatter(-1, following, 0.0)
        late = tokens.shape[-1] + left.sum(dim=-1) >= self.limit
        due = pending & ((last == START) | (last == stop) | late)
        return torch.where(due[..., None], forced, free)


def as_cued(sentences: list[str], cued: list[str], settings: GenerateSettings) -> list[str]:
    """Those to keep, after a stock sentence for each cued finding that they do not state."""
    from medcycle.model.compose.editor import stock_sentence
    from medcycle.model.compose.sentences import rules_out
    from medcycle.model.scoring.defects import has_contradiction

    stock = {finding: f"{stock_sentence(finding)} ." for finding in cued}
    if settings.drop_contradictions:
        sentences = [
            sentence
            for sentence in sentences
            if _found(sentence, schema.POSITIVE) <= stock.keys()
            and _found(sentence, schema.NEGATIVE).isdisjoint(stock)
            and not rules_out(sentence.removesuffix(" ."), cued)
            and not has_contradiction(" ".join([*stock.values(), sentence]))
        ]
    sentences = kept(sentences, settings)
    said = {finding for sentence in sentences for finding in _found(sentence, schema.POSITIVE)}
    return [stock[name] for name in cued if settings.state_cued and name not in said] + sentences


@lru_cache(maxsize=2**14)
def _found(sentence: str, value: int) -> frozenset[str]:
    (labels,) = load_labeller().label([sentence])[:, 1:]
    return frozenset(np.array(schema.FINDINGS)[labels == value].tolist())


# The network


@method("medcycle")
class ExtendedMedCycle(MedCycle):
    config: ExtendedConfig

    @classmethod
    def defaults(cls, stored: Mapping[str, object]) -> ExtendedConfig:
        names = tuple(name.removeprefix("loss.") for name in stored if name.startswith("loss."))
        return ExtendedConfig(loss=LossWeights.declared(names))

    def __init__(self, config: ExtendedConfig, vocabulary_size: int, backbone: Backbone) -> None:
        super().__init__(config, vocabulary_size + FINDINGS * config.text.cues, backbone)
        if config.loss["label"]:
            self.classifier = linear(config.network.width, FINDINGS)
        is_linear = config.text.cues and config.cues.classifier == "linear"
        self.linear_cues = LinearCues(config, config.cues, backbone) if is_linear else None

    @classmethod
    def check(cls, inputs: "Inputs") -> None:
        values = inputs.config.flat()
        is_linear = values["text.cues"] and values["cues.classifier"] == "linear"
        if is_linear and not inputs.label_schema:
            raise InputError(
                f"cues.classifier=linear needs labels, and {inputs.origin['images']} has none."
            )

    def learn(self, prepared: Any, validate: Validate, state: LoopState) -> Iterator[Progress]:
        if self.linear_cues and not state.step:
            self.linear_cues.fit(self._inputs, self.backbone)
        return super().learn(prepared, validate, state)

    def stages(self) -> list[Stage]:
        if not (epochs := self.config.decoder.language_epochs):
            return super().stages()
        objective = Objective(
            parameters=list(self.decoder.parameters()),
            learning_rate=self.config.train.learning_rate,
            weights={LANGUAGE: 1},
        )
        first = Stage(
            name=LANGUAGE,
            epochs=epochs,
            streams=["reports"],
            losses=self._language,
            objectives=[objective],
        )
        return [first, *super().stages()]

    def _language(self, batch: Batch) -> dict[str, Tensor]:
        """With nothing to read, the decoder must learn grammar and cues from the words alone."""
        reports = batch["reports"]
        blank = self.kinds.new_zeros(len(reports), 1, self.config.network.width)
        memory = Vectors(blank, blank.new_ones(blank.shape[:2], dtype=torch.bool))
        return {LANGUAGE: self.decoder.surprise(memory, reports) / int((reports != PAD).sum())}

    def step(self, batch: Batch) -> Step:
        return ExtendedStep(self, batch)

    def loss_function(self, name: str) -> Callable[[Any], Tensor]:
        config, symmetric = self.config, self.config.contrast.symmetric
        switched = {
            "cm": _cm if symmetric or config.contrast.identical != "negative" else None,
            "cyc": _cyc if symmetric or config.cycle.local_weight else None,
            "disc": _disc if config.discriminator.smoothing else None,
            "ae": _ae if config.decoder.trained_on == "cycled" else None,
        }
        return switched.get(name) or super().loss_function(name)

    def marked(self, values: Tensor) -> Tensor:
        settings = self.config.decoder
        values = super().marked(
            F.rms_norm(values, values.shape[-1:]) if settings.rescale else values
        )
        if self.training and settings.noise:
            # One draw for a whole report: a draw for each vector would average out.
            values = values + settings.noise * torch.randn_like(values[:, :1])
        return values

    def classify(self, z: Vectors) -> Tensor:
        """[B, 13]: the findings' logits, from the global vector."""
        return self.classifier(F.rms_norm(z.values[:, 0], z.values.shape[-1:])).float()

    def chances(self, images: Tensor) -> Tensor:
        return self.classify(self.i2r(self.encode_images(images), global_only=True)).sigmoid()

    def read(
        self, images: Tensor, vocabulary: Vocabulary, settings: GenerateSettings
    ) -> tuple[Vectors, Constraint | None]:
        if not self.config.text.cues:
            return super().read(images, vocabulary, settings)
        features = self.backbone(images)  # once, for both
        if self.linear_cues:
            wanted = self.linear_cues(images, features)
        else:
            wanted = self.chances(features) > settings.threshold
        limit = self.config.text.max_tokens if settings.state_cued else torch.inf
        return self.memory(features), Outlines(wanted, vocabulary, limit)

    def sentences(self, tokens: list[int], vocabulary: Vocabulary) -> list[str]:
        if not self.config.text.cues:
            return super().sentences(tokens, vocabulary)
        first = len(vocabulary)
        written = sentences_of(vocabulary.decode(token for token in tokens if token < first))
        cued = [schema.FINDINGS[token - first] for token in tokens if token >= first]
        return as_cued(written, cued, self.config.generate)

    def streams(self, inputs: "Inputs") -> dict[str, Stream]:
        from medcycle.model.data.observations import as_findings, chances

        self._inputs = inputs
        config, paper, label_sets = self.config, super().streams(inputs), dict[object, int]()
        images: dict[str, DataColumn] = dict(paper["images"].columns)
        reports: dict[str, DataColumn] = dict(paper["reports"].columns)
        # An image that was never labelled is like no other.
        kinds = (row if i.findings is None else i.findings for row, i in enumerate(inputs.images))
        images["label_sets"] = np.array([label_sets.setdefault(k, len(label_sets)) for k in kinds])
        if config.text.cues:
            encoder = encode_cued if config.cues.incidental else encode_only_cued
            reports["reports"] = inputs.tokens([r.text for r in inputs.reports], encoder=encoder)
        if config.loss["expand"]:
            found = zip(inputs.reports, map(as_findings, inputs.report_observations), strict=True)
            reports["summaries"] = inputs.said([(report.study, own) for report, own in found])
        if config.loss["label"]:
            images["image_labels"] = inputs.image_labels[:, 1:]
            reports["report_labels"] = inputs.report_observations[:, 1:].astype(np.float32)
        rare = config.sampling
        of_images = chances(inputs.image_labels, rare.images) if rare.images else None
        of_reports = chances(inputs.report_observations, rare.reports) if rare.reports else None
        return {"images": Stream(images, of_images), "reports": Stream(reports, of_reports)}
