"""R2Gen-CMN (Chen, Shen, Song and Wan, 2021), which trains on image-report pairs.

The defaults are its authors' for MIMIC-CXR.
"""

from torch import Tensor

from medcycle.errors import InputError
from medcycle.model.config.decoding import DecoderConfig
from medcycle.model.config.settings import setting
from medcycle.model.config.trial import ImageSettings, PairSettings, TrainSettings
from medcycle.model.data.arrays import Needs, Prepared
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.data.streams import Stream
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.interface.method import PAIRS, DecoderMethod
from medcycle.model.interface.step import OneSpaceStep, with_mean
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.buckets import Vectors, all_real
from medcycle.model.networks.layers import Encoder, patch_projection
from medcycle.model.networks.memory import MemorySettings, RememberingWords, SharedMemory
from medcycle.model.training.stages import Batch, RateSettings, Stage, two_rates
from medcycle.registry import method


class RatesByEpoch(RateSettings):
    decay_epochs: int = setting(3, "Epochs between two decays of the learning rates", least=1)


class R2GenConfig(DecoderConfig):
    pairs: PairSettings = PairSettings(share=1.0)
    # They train on random crops alone, and test on the whole image.
    image: ImageSettings = ImageSettings(rotation=0.0, shear=0.0, jitter=0.0, test_view="whole")
    train: TrainSettings = TrainSettings(epochs=30, batch_size=16, learning_rate=5e-4)
    memory: MemorySettings = MemorySettings()
    rates: RatesByEpoch = RatesByEpoch()

    def __post_init__(self) -> None:
        if not self.pairs.share:
            raise InputError("r2gen_cmn learns from pairs alone, so pairs.share must be above 0.")

    @property
    def validated_epochs(self) -> int:
        return self.train.epochs


@method("r2gen_cmn")
class R2GenCMN(DecoderMethod):
    """A Transformer from patches to words, both of which first query one learned memory."""

    config_class = R2GenConfig
    config: R2GenConfig
    pairs_only = True

    def __init__(self, config: R2GenConfig, vocabulary: Vocabulary, backbone: Backbone) -> None:
        super().__init__(config, vocabulary, backbone)
        size = config.network
        self.patches = patch_projection(backbone.channels, config)
        self.shared = SharedMemory(size, config.memory, normalise=False)
        self.image_encoder = Encoder(size, size.image_layers)
        words = RememberingWords(len(vocabulary), size.width, self.shared)
        self.decoder = self.build_decoder(size, words)

    def memory(self, images: Tensor) -> Vectors:
        self.shared.project()
        return self.image_encoder(all_real(self.shared(self.patches(self.backbone(images)))))

    def paired_losses(self, batch: Batch) -> dict[str, Tensor]:
        memory = self.memory(batch["paired_images"])
        losses = {PAIRS: self.decoder.loss(memory, batch["paired_reports"])}
        if not self.config.loss.registered:
            return losses
        step = OneSpaceStep(self, batch, with_mean(memory.values))
        return self.with_registered_losses(losses, step)

    def own_needs(self, selection: Selection) -> Needs:
        return Needs()

    def streams(self, data: Prepared) -> dict[str, Stream]:
        return {}  # it has no unpaired stage

    def own_stages(self) -> list[Stage]:
        rates = self.config.rates
        weights = {PAIRS: 1, **self.config.loss.weights}
        stage = Stage(
            name=PAIRS,
            on_pairs=True,
            epochs=self.config.train.epochs,
            streams=[PAIRS],
            losses=self.paired_losses,
            objectives=two_rates(self, weights, self.config.train.learning_rate, rates.backbone),
            decay=lambda steps, epochs: rates.decay ** (epochs // rates.decay_epochs),
        )
        return [stage]
