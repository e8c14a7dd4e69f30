"""MedRAT (Hirsch, Dawidowicz and Tal, 2024), with its authors' code's defaults. It needs no pairs.

A shared memory, layer, pooling and classifier draw its two encoders together. So does a contrastive
loss, which compares two *views* of each image and report.

Shapes: B batch, S samples, T tokens, D width, L labels, C = image.crop.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from medcycle.errors import InputError
from medcycle.model.config.decoding import DecoderConfig, LanguageModelSettings, LossWeights
from medcycle.model.config.settings import Settings, setting
from medcycle.model.config.trial import ImageSettings, NetworkSettings, TrainSettings
from medcycle.model.data.arrays import Needs, PaddedTokens, Prepared
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.data.streams import Stream
from medcycle.model.data.text.observations import MAPPED
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.interface.classifier import FindingClassifier
from medcycle.model.interface.method import AutoEncoder
from medcycle.model.interface.step import OneSpaceStep
from medcycle.model.networks.backbone import Backbone, random_view
from medcycle.model.networks.buckets import Vectors, all_real
from medcycle.model.networks.devices import full_precision
from medcycle.model.networks.layers import (
    Encoder,
    SelfAttentivePooling,
    kind_embedding,
    linear,
    patch_projection,
    with_kinds,
)
from medcycle.model.networks.memory import MemorySettings, RememberingWords, SharedMemory
from medcycle.model.training.shared_labels import (
    FINDING_COLUMNS,
    SharedLabelSettings,
    check_schemas,
    shared_label_needs,
    shared_labels,
)
from medcycle.model.training.stages import (
    Batch,
    RateSettings,
    Stage,
    label_loss,
    two_rates,
)
from medcycle.registry import method

BLUR = (0.1, 2.0)  # the least and the greatest deviation, in pixels


class MedRatSize(NetworkSettings):
    shared_layers: int = setting(
        1, "Transformer layers that both encoders share, after their own", least=0
    )


class MedRatWeights(LossWeights):
    language: float = setting(
        1.0, "Weight of the loss that rebuilds a report from its encoding", least=0
    )
    classification: float = setting(30.0, "Weight of the classifier of images and reports", least=0)
    contrast: float = setting(1.0, "Weight of the supervised contrastive loss", least=0)

    def __post_init__(self) -> None:
        if not self.weights:
            raise InputError("Every loss weight is 0, so there is nothing to train.")


class SupervisedContrastSettings(Settings):
    temperature: float = setting(0.07, "Temperature of the supervised contrastive loss", above=0)


class LocalDropoutSettings(LanguageModelSettings):
    local_dropout: float = setting(
        0.9, "Share of local vectors hidden in training", least=0, most=1
    )


class RatesByStep(RateSettings):
    decay_steps: int = setting(50_000, "Steps between two decays of the learning rates", least=1)


class MedRatConfig(DecoderConfig):
    unpaired_settings = (*DecoderConfig.unpaired_settings, "contrast.", "labels.", "rates.")

    network: MedRatSize = MedRatSize(image_layers=2, report_layers=2, decoder_layers=2)
    train: TrainSettings = TrainSettings(batch_size=32, learning_rate=5e-4)
    memory: MemorySettings = MemorySettings()
    rates: RatesByStep = RatesByStep()
    labels: SharedLabelSettings = SharedLabelSettings()
    loss: MedRatWeights = MedRatWeights()
    contrast: SupervisedContrastSettings = SupervisedContrastSettings()
    decoder: LocalDropoutSettings = LocalDropoutSettings()

    @property
    def has_halves(self) -> bool:
        return True


@method("medrat")
class MedRAT(AutoEncoder):
    """Encodes images and reports in one space, so a decoder trained on reports can read images."""

    config_class = MedRatConfig
    config: MedRatConfig
    backbone_passes = 2  # one for each view
    has_findings = True  # its classifier's labels are the 14 observations, and not a schema's own

    @classmethod
    def check(cls, selection: Selection, config: MedRatConfig) -> None:
        check_schemas(selection, config.labels)

    def __init__(self, config: MedRatConfig, vocabulary: Vocabulary, backbone: Backbone) -> None:
        super().__init__(config, vocabulary, backbone)
        size = config.network
        self.patches = patch_projection(backbone.channels, config)
        self.shared = SharedMemory(size, config.memory, normalise=True)
        self.words = RememberingWords(len(vocabulary), size.width, self.shared)
        self.image_encoder = Encoder(size, size.image_layers)
        self.report_encoder = Encoder(size, size.report_layers)
        self.joint_encoder = Encoder(size, size.shared_layers, positions=False)
        self.pooling = SelfAttentivePooling(size.width)
        self.kinds = kind_embedding(size.width)
        self.classifier = nn.Sequential(
            linear(size.width, size.feed_forward),
            nn.ReLU(),
            nn.Dropout(size.dropout),
            linear(size.feed_forward, config.labels.classes),
        )
        self.decoder = self.build_decoder(size, self.words)

    def encode_images(self, images: Tensor) -> Vectors:
        """Encodes images as a global vector and one local vector for each patch."""
        patches = self.shared(self.patches(self.backbone(images)))
        return self.pooling(self.joint_encoder(self.image_encoder(all_real(patches))))

    def encode_reports(self, tokens: Tensor) -> Vectors:
        """Encodes reports as a global vector and one local vector for each token."""
        return self.pooling(self.joint_encoder(self.report_encoder(self.words.text(tokens))))

    def _first_view(self, images: Tensor) -> Tensor:
        """Crops the images at random if the backbone is training, which a frozen one never is."""
        crop_only = replace(self.config.image, rotation=0, shear=0, jitter=0)
        return random_view(images, crop_only) if self.backbone.training else images

    def memory(self, images: Tensor) -> Vectors:
        self.shared.project()
        z = self.encode_images(self._first_view(images))
        return z._replace(values=with_kinds(z.values, self.kinds))

    def image_vector(self, images: Tensor) -> Tensor:
        self.shared.project()
        return self.encode_images(images).values[:, 0]

    def report_memory(self, tokens: Tensor) -> Vectors:
        self.shared.project()
        z = self.encode_reports(tokens)
        return z._replace(values=with_kinds(z.values, self.kinds))

    def finding_classifier(self) -> FindingClassifier | None:
        if not (self.config.loss.classification and self.has_findings):
            return None
        return self.classifying(lambda x: self.classifier(self.image_vector(x))[:, FINDING_COLUMNS])

    def patch_shares(self, images: Tensor) -> Tensor:
        """Gives the global vector its pooling weights, and each local vector its own patch."""
        self.shared.project()
        local = self.encode_images(images).values[:, 1:]
        own = torch.eye(local.shape[1], device=local.device).expand(len(local), -1, -1)
        return torch.cat([self.pooling.shares(all_real(local)).mT, own], dim=1)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Computes the language, classification and contrastive losses, unless weighted 0."""
        self.shared.project()
        config = self.config
        images = self._first_view(batch["images"])
        z_i = self.encode_images(images)
        z_r = self.encode_reports(batch["reports"])
        pooled = [z.values[:, 0] for z in (z_i, z_r)]
        labels = [batch["image_labels"], batch["report_labels"]]
        losses = {}
        if config.loss.language:
            losses["language"] = self.decoder.loss(self._mostly_hidden(z_r), batch["targets"])
        if config.loss.classification:
            logits = [self.classifier(side).float() for side in pooled]
            losses["classification"] = torch.stack([*map(label_loss, logits, labels)]).sum()
        if config.loss.contrast:
            images = second_view(images, config.image) if self.backbone.training else images
            again = self.encode_images(images), self.encode_reports(batch["shuffled"])
            first = torch.cat(pooled)
            second = torch.cat([z.values[:, 0] for z in again])
            tau = config.contrast.temperature
            losses["contrast"] = supervised_contrast(first, second, torch.cat(labels), tau)
        return self.with_registered_losses(losses, OneSpaceStep(self, batch, z_i, z_r))

    def _mostly_hidden(self, z: Vectors) -> Vectors:
        """Marks z's vectors as global or local, and drops most of the local ones at random."""
        kept = torch.rand(z.mask.shape) >= self.config.decoder.local_dropout  # on the host
        kept[:, 0] = True
        return z._replace(values=with_kinds(z.values, self.kinds)).only(kept)

    def own_needs(self, selection: Selection) -> Needs:
        return shared_label_needs(selection, self.config.labels)

    def streams(self, data: Prepared) -> dict[str, Stream]:
        image_labels, report_labels = shared_labels(data, self.config.labels)
        self.has_findings = data.images.schema in MAPPED
        shuffled = ShuffledSentences(data.reports.tokens, *data.vocabulary.ids(["."]))
        return {
            "images": Stream({**self.image_columns(data), "image_labels": image_labels}),
            "reports": Stream(
                {**self.report_columns(data), "shuffled": shuffled, "report_labels": report_labels}
            ),
        }

    def own_stages(self) -> list[Stage]:
        config = self.config
        rates = config.rates
        weights = config.loss.weights
        unpaired = Stage(
            name="unpaired",
            epochs=config.train.epochs,
            streams=("images", "reports"),
            losses=self.losses,
            objectives=two_rates(self, weights, config.train.learning_rate, rates.backbone),
            decay=lambda steps, epochs: rates.decay ** (steps // rates.decay_steps),
        )
        return [unpaired, *self.fine_tuning()]


def supervised_contrast(first: Tensor, second: Tensor, labels: Tensor, tau: float) -> Tensor:
    """Computes the supervised contrastive loss of two views [S, D], whose vectors have length 1.

    It is that of Khosla et al. (2020), for samples with several labels [S, L]. A view's positives
    are its sample's other view, and every view that shares one of its labels.
    """
    views = torch.cat([first, second]).float()
    stated = (labels == 1).float().repeat(2, 1)
    itself = torch.eye(len(views), dtype=torch.bool, device=views.device)
    with full_precision(views.device):
        logits = views @ views.T / tau
        alike = stated @ stated.T > 0
    positive = (alike | itself.roll(len(first), 1)) & ~itself
    losses = logits.masked_fill(itself, -torch.inf).logsumexp(dim=1, keepdim=True) - logits
    return ((losses * positive).sum(dim=1) / positive.sum(dim=1)).mean()


def second_view(first: Tensor, settings: ImageSettings) -> Tensor:
    """Enlarges the first view, crops and augments it, and blurs it with a probability of 0.5."""
    view = random_view(255 * first[:, 0], settings)
    coin, strength = torch.rand(2, len(view), 1, 1, 1, device=view.device)
    deviation = BLUR[0] + strength * (BLUR[1] - BLUR[0])
    return torch.where(coin > 0.5, blurred(view, deviation), view)


def blurred(views: Tensor, deviation: Tensor) -> Tensor:
    """Applies a 3 by 3 Gaussian to [B, 1, C, C], with each image's own deviation [B, 1, 1, 1]."""
    neighbour = (-0.5 / deviation**2).exp()
    x = F.pad(views, (1, 1, 1, 1), mode="reflect")
    x = x[..., 1:-1] + neighbour * (x[..., :-2] + x[..., 2:])
    x = x[..., 1:-1, :] + neighbour * (x[..., :-2, :] + x[..., 2:, :])
    return x / (1 + 2 * neighbour) ** 2


@dataclass(frozen=True)
class ShuffledSentences:
    """A column of reports with their sentences shuffled, which is each report's second view."""

    reports: PaddedTokens
    stop: int  # the full stop's token

    def __len__(self) -> int:
        return len(self.reports)

    def __getitem__(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Returns these reports with their sentences shuffled. An unfinished one stays last.

        The batch's rows seed the order, so it varies between epochs, and a resumed trial sees the
        same.
        """
        tokens = self.reports[rows]
        stops = tokens == self.stop
        sentence = stops.cumsum(axis=1) - stops  # [B, T]: the number of each token's sentence
        drawn = np.random.default_rng(rows).random(tokens.shape)
        place = np.take_along_axis(drawn, sentence, axis=1)
        place[sentence == stops.sum(axis=1, keepdims=True)] = 1
        return np.take_along_axis(tokens, place.argsort(axis=1, kind="stable"), axis=1)
