"""R2Gen-CMN assembled: a Transformer from patches to words, both of which pass one memory."""

from collections.abc import Mapping
from functools import partial

from torch import Tensor, nn

from medcycle.model.data.arrays import Needs, Prepared
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.data.streams import Stream
from medcycle.model.interface.method import DecoderMethod
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.buckets import Vectors, all_real
from medcycle.model.networks.decoder import Decoder
from medcycle.model.networks.layers import Encoder, linear
from medcycle.model.networks.memory import RememberingWords, SharedMemory
from medcycle.model.networks.stages import Stage
from medcycle.model.r2gen_cmn.config import R2GenConfig
from medcycle.model.training.fine_tuning import PAIRS, paired_losses
from medcycle.model.training.two_rates import two_rates
from medcycle.registry import method


@method("r2gen_cmn")
class R2GenCMN(DecoderMethod):
    config: R2GenConfig
    pairs_only = True

    @classmethod
    def defaults(cls, stored: Mapping[str, object]) -> R2GenConfig:
        return R2GenConfig()

    def __init__(self, config: R2GenConfig, vocabulary_size: int, backbone: Backbone) -> None:
        super().__init__()
        self.config, size = config, config.network
        self.backbone = backbone
        self.patches = nn.Sequential(
            linear(backbone.channels, size.width), nn.ReLU(), nn.Dropout(config.image.dropout)
        )
        self.shared = SharedMemory(size, config.memory, normalise=False)
        self.image_encoder = Encoder(size, size.image_layers)
        self.decoder = Decoder(size, RememberingWords(vocabulary_size, size.width, self.shared))

    def memory(self, images: Tensor) -> Vectors:
        self.shared.project()
        return self.image_encoder(all_real(self.shared(self.patches(self.backbone(images)))))

    def needs(self, selection: Selection) -> Needs:
        return Needs()

    def streams(self, data: Prepared) -> dict[str, Stream]:
        return {}

    def stages(self) -> list[Stage]:
        train, rates = self.config.train, self.config.rates
        stage = Stage(
            name=PAIRS,
            epochs=train.epochs,
            streams=[PAIRS],
            losses=partial(paired_losses, self),
            objectives=two_rates(self, {PAIRS: 1}, train.learning_rate, rates.backbone),
            decay=lambda steps, epochs: rates.decay ** (epochs // rates.decay_epochs),
        )
        return [stage]
