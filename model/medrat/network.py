"""MedRAT assembled. A shared memory, layer, pooling and classifier draw its two encoders together.

Shapes: B batch, N local vectors, D width. A representation z is [B, 1 + N, D], its global first.
"""

import torch
from torch import Tensor, nn

from medcycle.model.data.arrays import Needs, Prepared
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.data.streams import Stream
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.interface.method import DecoderMethod, report_columns
from medcycle.model.medrat.config import MedRatConfig
from medcycle.model.medrat.contrast import supervised_contrast
from medcycle.model.medrat.views import ShuffledSentences, first_view, second_view
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.buckets import Vectors, all_real
from medcycle.model.networks.layers import Encoder, linear, patch_projection
from medcycle.model.networks.memory import RememberingWords, SharedMemory
from medcycle.model.networks.pooling import SelfAttentivePooling, kind_embedding, with_kinds
from medcycle.model.training.label_loss import label_loss
from medcycle.model.training.shared_labels import check_schemas, shared_label_needs, shared_labels
from medcycle.model.training.stages import Batch, Stage, nonzero_weights, two_rates
from medcycle.registry import method


@method("medrat")
class MedRAT(DecoderMethod):
    """Encodes images and reports in one space, so a decoder trained on reports can read images."""

    config_class = MedRatConfig
    config: MedRatConfig
    backbone_passes = 2  # one for each view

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
        return first_view(images, self.config.image) if self.backbone.training else images

    def memory(self, images: Tensor) -> Vectors:
        self.shared.project()
        z = self.encode_images(self._first_view(images))
        return z._replace(values=with_kinds(z.values, self.kinds))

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
        return losses

    def _mostly_hidden(self, z: Vectors) -> Vectors:
        """Marks z's vectors as global or local, and drops most of the local ones at random."""
        kept = torch.rand(z.mask.shape) >= self.config.decoder.local_dropout  # on the host
        kept[:, 0] = True
        return z._replace(values=with_kinds(z.values, self.kinds)).only(kept)

    def needs(self, selection: Selection) -> Needs:
        return shared_label_needs(selection, self.config.labels)

    def streams(self, data: Prepared) -> dict[str, Stream]:
        image_labels, report_labels = shared_labels(data, self.config.labels)
        shuffled = ShuffledSentences(data.reports.tokens, *data.vocabulary.ids(["."]))
        return {
            "images": Stream({"images": data.images.inputs, "image_labels": image_labels}),
            "reports": Stream(
                {**report_columns(data), "shuffled": shuffled, "report_labels": report_labels}
            ),
        }

    def stages(self) -> list[Stage]:
        config = self.config
        rates = config.rates
        weights = nonzero_weights(config.loss)
        unpaired = Stage(
            name="unpaired",
            epochs=config.train.epochs,
            streams=("images", "reports"),
            losses=self.losses,
            objectives=two_rates(self, weights, config.train.learning_rate, rates.backbone),
            decay=lambda steps, epochs: rates.decay ** (steps // rates.decay_steps),
        )
        return [unpaired, *self.fine_tuning()]
