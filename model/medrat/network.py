"""MedRAT assembled. A shared memory, layer, pooling and classifier draw images and reports into
one space, so a decoder that has read only reports can read an image.

Shapes: B batch, N local vectors, D width. A representation z is [B, 1 + N, D], its global first.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from medcycle.model.data.arrays import Needs, Prepared
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.data.streams import Stream
from medcycle.model.interface.method import DecoderMethod
from medcycle.model.medrat.config import MedRatConfig
from medcycle.model.medrat.contrast import supervised_contrast
from medcycle.model.medrat.views import ShuffledSentences, first_view, second_view
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.buckets import Vectors, all_real
from medcycle.model.networks.decoder import Decoder
from medcycle.model.networks.layers import Encoder, linear
from medcycle.model.networks.memory import RememberingWords, SharedMemory
from medcycle.model.networks.pooling import SelfAttentivePooling, with_kinds
from medcycle.model.networks.stages import Batch, Stage
from medcycle.model.networks.tokens import PAD
from medcycle.model.training.fine_tuning import fine_tuning
from medcycle.model.training.label_loss import label_loss
from medcycle.model.training.shared_labels import check_schemas, shared_label_needs, shared_labels
from medcycle.model.training.two_rates import two_rates
from medcycle.registry import method


@method("medrat")
class MedRAT(DecoderMethod):
    config: MedRatConfig
    backbone_passes = 2  # one for each view

    @classmethod
    def defaults(cls, stored: Mapping[str, object]) -> MedRatConfig:
        return MedRatConfig()

    @classmethod
    def check(cls, selection: Selection, config: MedRatConfig) -> None:
        check_schemas(selection, config.labels)

    def __init__(self, config: MedRatConfig, vocabulary_size: int, backbone: Backbone) -> None:
        super().__init__()
        self.config, size = config, config.network
        self.backbone = backbone
        self.patches = nn.Sequential(
            linear(backbone.channels, size.width), nn.ReLU(), nn.Dropout(config.image.dropout)
        )
        self.shared = SharedMemory(size, config.memory, normalise=True)
        self.words = RememberingWords(vocabulary_size, size.width, self.shared)
        self.image_encoder = Encoder(size, size.image_layers)
        self.report_encoder = Encoder(size, size.report_layers)
        self.joint_encoder = Encoder(size, size.shared_layers, positions=False)
        self.pooling = SelfAttentivePooling(size.width)
        self.kinds = nn.Parameter(nn.init.xavier_uniform_(torch.empty(2, size.width)))
        self.classifier = nn.Sequential(
            linear(size.width, size.feed_forward),
            nn.ReLU(),
            nn.Dropout(size.dropout),
            linear(size.feed_forward, config.labels.classes),
        )
        self.decoder = Decoder(size, self.words)

    def encode_images(self, images: Tensor) -> Vectors:
        patches = self.shared(self.patches(self.backbone(images)))
        return self.pooling(self.joint_encoder(self.image_encoder(all_real(patches))))

    def encode_reports(self, tokens: Tensor) -> Vectors:
        return self.pooling(self.joint_encoder(self.report_encoder(self.words.text(tokens))))

    def _first_view(self, images: Tensor) -> Tensor:
        """A frozen backbone is never in training, so its cached features stay as they are."""
        return first_view(images, self.config.image) if self.backbone.training else images

    def memory(self, images: Tensor) -> Vectors:
        self.shared.project()
        z = self.encode_images(self._first_view(images))
        return z._replace(values=with_kinds(z.values, self.kinds))

    def patch_shares(self, images: Tensor) -> Tensor:
        self.shared.project()
        local = self.encode_images(images).values[:, 1:]
        own = torch.eye(local.shape[1], device=local.device).expand(len(local), -1, -1)
        return torch.cat([self.pooling.shares(all_real(local)).mT, own], dim=1)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        self.shared.project()
        config, found, reports = self.config, {}, batch["reports"]
        images = self._first_view(batch["images"])
        z_i, z_r = self.encode_images(images), self.encode_reports(reports)
        pooled = [z.values[:, 0] for z in (z_i, z_r)]
        labels = [batch["image_labels"], batch["report_labels"]]
        if config.loss.language:
            total = self.decoder.surprise(self._mostly_hidden(z_r), reports)
            found["language"] = total / int((reports != PAD).sum())
        if config.loss.classification:
            logits = [self.classifier(side).float() for side in pooled]
            found["classification"] = torch.stack([*map(label_loss, logits, labels)]).sum()
        if config.loss.contrast:
            images = second_view(images, config.image) if self.backbone.training else images
            again = self.encode_images(images), self.encode_reports(batch["shuffled"])
            first, second = torch.cat(pooled), torch.cat([z.values[:, 0] for z in again])
            tau = config.contrast.temperature
            found["contrast"] = supervised_contrast(first, second, torch.cat(labels), tau)
        return found

    def _mostly_hidden(self, z: Vectors) -> Vectors:
        kept = torch.rand(z.mask.shape) >= self.config.decoder.local_dropout  # on the host
        kept[:, 0] = True
        return z._replace(values=with_kinds(z.values, self.kinds)).only(kept)

    def needs(self, selection: Selection) -> Needs:
        return shared_label_needs(selection, self.config.labels)

    def streams(self, data: Prepared) -> dict[str, Stream]:
        image_labels, report_labels = shared_labels(data, self.config.labels)
        reports = data.reports.tokens
        shuffled = ShuffledSentences(reports, *data.vocabulary.ids(["."]))
        return {
            "images": Stream({"images": data.images.inputs, "image_labels": image_labels}),
            "reports": Stream(
                {"reports": reports, "shuffled": shuffled, "report_labels": report_labels}
            ),
        }

    def stages(self) -> list[Stage]:
        config, rates = self.config, self.config.rates
        weights = {name: float(weight) for name, weight in config.loss.flat().items() if weight}
        unpaired = Stage(
            name="unpaired",
            epochs=config.train.epochs,
            streams=("images", "reports"),
            losses=self.losses,
            objectives=two_rates(self, weights, config.train.learning_rate, rates.backbone),
            decay=lambda steps, epochs: rates.decay ** (steps // rates.decay_steps),
        )
        return [unpaired, *fine_tuning(self, config)]
