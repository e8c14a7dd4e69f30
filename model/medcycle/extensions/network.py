"""MedCycle with the switches and additions: the class that `method=medcycle` builds."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from medcycle.errors import InputError
from medcycle.model.compose.cues import LinearCues
from medcycle.model.config.trial import GenerateSettings
from medcycle.model.data.arrays import DataColumn, Needs, Prepared
from medcycle.model.data.streams import Stream
from medcycle.model.data.text.vocabulary import TextEncoder, Vocabulary, sentences_of
from medcycle.model.interface.method import Validate
from medcycle.model.labels import schema
from medcycle.model.medcycle.config import LossWeights
from medcycle.model.medcycle.extensions.config import ExtendedConfig
from medcycle.model.medcycle.extensions.cues import (
    FINDINGS,
    Outlines,
    as_cued,
    encode_cued,
    encode_only_cued,
)
from medcycle.model.medcycle.extensions.losses import (
    ExtendedStep,
    switched_ae,
    switched_cm,
    switched_cyc,
    switched_disc,
)
from medcycle.model.medcycle.network import MedCycle
from medcycle.model.medcycle.step import Step
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.layers import linear
from medcycle.model.networks.stages import Batch, Constraint, Objective, Stage
from medcycle.model.networks.tokens import PAD
from medcycle.model.training.loop import Progress
from medcycle.model.training.loop_state import LoopState
from medcycle.registry import method

if TYPE_CHECKING:  # what reads data and labels is imported late, so that torch alone builds this
    from medcycle.model.data.corpus.selection import Selection

LANGUAGE = "language"  # the name of a stage, and of its loss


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
    def check(cls, selection: "Selection", config: ExtendedConfig) -> None:
        is_linear = config.text.cues and config.cues.classifier == "linear"
        if is_linear and not selection.images.schema:
            raise InputError(
                f"cues.classifier=linear needs labels, and {selection.images.name} has none."
            )

    def learn(self, prepared: Any, validate: Validate, state: LoopState) -> Iterator[Progress]:
        if self.linear_cues and not state.step:
            self.linear_cues.fit(self._data, self.backbone)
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
            "cm": switched_cm if symmetric or config.contrast.identical != "negative" else None,
            "cyc": switched_cyc if symmetric or config.cycle.local_weight else None,
            "disc": switched_disc if config.discriminator.smoothing else None,
            "ae": switched_ae if config.decoder.trained_on == "cycled" else None,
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
            wanted, details = self.linear_cues(images, features)
        else:
            wanted, details = self.chances(features) > settings.threshold, [{}] * len(images)
        limit = self.config.text.max_tokens if settings.state_cued else torch.inf
        return self.memory(features), Outlines(wanted, vocabulary, limit, details)

    def sentences(
        self, batch: list[list[int]], vocabulary: Vocabulary, outlines: Outlines | None
    ) -> list[list[str]]:
        if outlines is None:
            return super().sentences(batch, vocabulary, outlines)
        first, reports = len(vocabulary), []
        for tokens, details in zip(batch, outlines.details, strict=True):
            written = sentences_of(vocabulary.decode(token for token in tokens if token < first))
            names = [schema.FINDINGS[token - first] for token in tokens if token >= first]
            cued = {name: details.get(name, {}) for name in names}
            reports.append(as_cued(written, cued, self.config.generate))
        return reports

    def needs(self, selection: "Selection") -> Needs:
        config = self.config
        encoder: TextEncoder = Vocabulary.encode
        if config.text.cues:
            encoder = encode_cued if config.cues.incidental else encode_only_cued
        return Needs(
            pseudo_reports=True,
            report_encoder=encoder,
            image_labels=bool(config.loss["label"] or config.sampling.images or self.linear_cues),
            report_labels=bool(config.loss["label"] or config.sampling.reports),
            summaries=bool(config.loss["expand"]),
        )

    def streams(self, data: Prepared) -> dict[str, Stream]:
        from medcycle.model.data.text.observations import sampling_probabilities

        self._data = data
        config, paper, label_sets = self.config, super().streams(data), dict[object, int]()
        images: dict[str, DataColumn] = dict(paper["images"].columns)
        reports: dict[str, DataColumn] = dict(paper["reports"].columns)
        # An image that was never labelled is like no other.
        kinds = (row if own is None else own for row, own in enumerate(data.images.findings))
        images["label_sets"] = np.array([label_sets.setdefault(k, len(label_sets)) for k in kinds])
        if config.loss["expand"]:
            reports["summaries"] = data.reports.summaries
        if config.loss["label"]:
            images["image_labels"] = data.images.labels[:, 1:]
            reports["report_labels"] = data.reports.labels[:, 1:].astype(np.float32)
        of_images = of_reports = None
        if config.sampling.images:
            of_images = sampling_probabilities(data.images.labels, config.sampling.images)
        if config.sampling.reports:
            of_reports = sampling_probabilities(data.reports.labels, config.sampling.reports)
        return {"images": Stream(images, of_images), "reports": Stream(reports, of_reports)}
