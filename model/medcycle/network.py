"""MedCycle assembled (the paper's Figure 2), and its unpaired stage of training.

Shapes: B batch, N local vectors, T tokens, D width. A representation z is [B, 1 + N, D].
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from medcycle.model.data.arrays import Needs, Prepared
from medcycle.model.data.streams import Stream
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.interface.method import DecoderMethod
from medcycle.model.medcycle import losses
from medcycle.model.medcycle.config import MedCycleConfig
from medcycle.model.medcycle.modules import Discriminator, SpaceMapping
from medcycle.model.medcycle.step import Step
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.buckets import Vectors, all_real
from medcycle.model.networks.decoder import Decoder
from medcycle.model.networks.devices import upload
from medcycle.model.networks.layers import Encoder, WordEmbedding, linear
from medcycle.model.networks.pooling import SelfAttentivePooling, with_kinds
from medcycle.model.networks.stages import Batch, Objective, Stage
from medcycle.model.training.fine_tuning import fine_tuning
from medcycle.registry import additions

if TYPE_CHECKING:
    from medcycle.model.data.corpus.selection import Selection


class MedCycle(DecoderMethod):
    config: MedCycleConfig

    def __init__(self, config: MedCycleConfig, vocabulary_size: int, backbone: Backbone) -> None:
        super().__init__()
        self.config, size = config, config.network
        self.backbone = backbone
        self.patches = nn.Sequential(
            linear(self.backbone.channels, size.width), nn.ReLU(), nn.Dropout(config.image.dropout)
        )
        self.image_encoder = Encoder(size, size.image_layers)
        # The paper is silent; the authors' code shares the words with the decoder.
        self.words = WordEmbedding(vocabulary_size, size.width)
        self.report_encoder = Encoder(size, size.report_layers)
        self.pooling = SelfAttentivePooling(size.width)
        self.i2r = SpaceMapping(size)
        self.r2i = SpaceMapping(size)
        self.kinds = nn.Parameter(nn.init.xavier_uniform_(torch.empty(2, size.width)))
        self.decoder = Decoder(size, self.words)
        self.discriminator = Discriminator(size.width, size.dropout)

    def encode_images(self, images: Tensor) -> Vectors:
        patches = self.patches(self.backbone(images))
        return self.pooling(self.image_encoder(all_real(patches)))

    def encode_reports(self, tokens: Tensor) -> Vectors:
        return self.pooling(self.report_encoder(self.words.text(tokens)))

    def decoder_input(self, z: Vectors) -> Vectors:
        """Marks each vector as global or local and in training hides most locals (Section 3.4)."""
        kept = torch.ones(z.mask.shape, dtype=torch.bool)  # on the host, which must count them
        if self.training:
            kept[:, 1:] = torch.rand(kept.shape)[:, 1:] >= self.config.decoder.local_dropout
        values = self.marked(z.values)
        if len(kept) > self.config.network.bucket_rows:  # hidden vectors go, as padding does
            read = torch.zeros_like(kept)
            read[:, self._read] = True
            values, mask, lengths = z._replace(values=values).only(kept & read)
        else:
            mask = z.mask & upload(kept, z.mask.device)
            values, mask, lengths = values[:, self._read], mask[:, self._read], ()
        # A report that lost every vector attends over zeros, as attention over nothing is NaN.
        return Vectors(values * mask[..., None], mask | ~mask.any(dim=1, keepdim=True), lengths)

    def marked(self, values: Tensor) -> Tensor:
        return with_kinds(values, self.kinds)

    @property
    def _read(self) -> slice:
        """The vectors of z that the decoder is given."""
        settings = self.config.decoder
        return slice(0 if settings.use_global else 1, None if settings.use_local else 1)

    def patch_shares(self, images: Tensor) -> Tensor:
        """I2R has no residual, so each of its vectors is wholly a mixture of z_i's."""
        z, attention = self.encode_images(images), self.i2r.attention
        mixed = attention.weights(z.values, attention.project(z.values)).mean(dim=1)
        pooled = self.pooling.shares(Vectors(z.values[:, 1:], z.mask[:, 1:])).mT  # [B, 1, N]
        return (mixed[..., 1:] + mixed[..., :1] * pooled)[:, self._read]

    def memory(self, images: Tensor) -> Vectors:
        return self.decoder_input(self.i2r(self.encode_images(images)))

    def needs(self, selection: "Selection") -> Needs:
        return Needs(pseudo_reports=True, report_encoder=Vocabulary.encode)

    def streams(self, data: Prepared) -> dict[str, Stream]:
        return {
            "images": Stream(
                {"images": data.images.inputs, "pseudo_reports": data.images.pseudo_reports}
            ),
            "reports": Stream({"reports": data.reports.tokens}),
        }

    def step(self, batch: Batch) -> Step:
        return Step(self, batch)

    def loss_function(self, name: str) -> Callable[[Step], Tensor]:
        return losses.disc if name == "disc" else additions("loss")[name].target

    def stages(self) -> list[Stage]:
        config = self.config
        weights = {name: float(weight) for name, weight in config.loss.flat().items() if weight}
        critic = list(self.discriminator.parameters())
        generator = [
            parameter
            for name, parameter in self.named_parameters()
            if parameter.requires_grad and not name.startswith("discriminator.")
        ]
        objectives = [
            Objective(  # Eq. 5
                parameters=generator, learning_rate=config.train.learning_rate, weights=weights
            )
        ]
        if "adv" in weights:
            rate = config.discriminator.learning_rate
            objectives.insert(
                0, Objective(parameters=critic, learning_rate=rate, weights={"disc": 1})
            )
        names = [name for objective in objectives for name in objective.weights]

        def compute(batch: Batch) -> dict[str, Tensor]:
            step = self.step(batch)
            return {name: self.loss_function(name)(step) for name in names}

        unpaired = Stage(
            name="unpaired",
            epochs=config.train.epochs,
            streams=("images", "reports"),
            losses=compute,
            objectives=objectives,
        )
        return [unpaired, *fine_tuning(self, config)]
