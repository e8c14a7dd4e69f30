"""What shared code asks of a method: to learn from prepared data, and to write reports.

Shapes: B images, T tokens, M memory vectors, D width, P = G * G patches.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from medcycle.errors import InputError
from medcycle.model.config.arguments import given_to
from medcycle.model.config.decoding import DecoderConfig
from medcycle.model.config.trial import NetworkSettings, TrialConfig
from medcycle.model.data.arrays import DataColumn, Needs, PaddedTokens, Prepared
from medcycle.model.data.streams import Stream
from medcycle.model.data.text.vocabulary import Vocabulary, sentences_of
from medcycle.model.decoding.decoder import Decoder, Written
from medcycle.model.decoding.transformer import TransformerDecoder
from medcycle.model.interface.classifier import FindingClassifier
from medcycle.model.interface.going_on import LOSS_MODULES, load_extended
from medcycle.model.interface.step import IMAGE_LABELS, REPORT_LABELS, Step
from medcycle.model.networks.backbone import Backbone, as_cells
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.devices import precision
from medcycle.model.training.loop import Progress, train
from medcycle.model.training.loop_state import LoopState
from medcycle.model.training.stages import Batch, Network, Objective, Stage, trainable
from medcycle.registry import Addition, additions

if TYPE_CHECKING:
    from medcycle.model.data.corpus.selection import Selection

PAIRS = "pairs"  # the name of the paired stage, of its stream and of its loss
T = TypeVar("T")
Validate = Callable[[], Mapping[str, float]]


class Method(nn.Module, ABC):
    """A model that can learn and write reports. A checkpoint holds its `state_dict`.

    A subclass is built from its configuration, the training reports' vocabulary and a backbone.
    """

    config_class: ClassVar[type[TrialConfig]]
    config: TrialConfig
    backbone: Any  # a Backbone, or None if it uses none
    quotes_reports = False  # its checkpoint may hold sentences of the training reports
    pairs_only = False  # it never sees the unpaired images
    learns = True  # it sees the training data at all

    @classmethod
    def defaults(cls, stored: Mapping[str, object]) -> TrialConfig:
        """Returns its default configuration. `stored` are the settings of a model being opened."""
        return cls.config_class()

    @classmethod
    def check(cls, selection: "Selection", config: Any) -> None:
        """Raises InputError if the method cannot train on this data. It opens no image."""

    @abstractmethod
    def needs(self, selection: "Selection") -> Needs:
        """Says which of the costly arrays must be prepared for it."""

    def prepare(self, data: Prepared) -> Any:
        """Returns what `learn` takes. Saved weights are loaded between the two."""
        return data

    @abstractmethod
    def learn(self, prepared: Any, validate: Validate, state: LoopState) -> Iterator[Progress]:
        """Trains the model from where `state` stands, and yields its progress."""

    @abstractmethod
    def write(self, images: DataColumn) -> list[Written]:
        """Writes a report for each image, given as pixels or as a frozen backbone's features."""

    def reports(self, images: DataColumn) -> list[str]:
        """Writes a report for each image, and returns only their text."""
        return [written.report for written in self.write(images)]

    def attended(self, images: DataColumn) -> list[str] | None:
        """Says in words what the model attended to in each image. Most methods return None."""
        return None

    def finding_classifier(self) -> FindingClassifier | None:
        """Returns its classifier of the 13 findings, ready for use, or None if it has none."""
        return None

    def go_on_from(self, tensors: Mapping[str, Tensor], known_tokens: int) -> None:
        """Takes the weights of a trained model, whose vocabulary had so many tokens.

        It is called after `prepare`, and raises InputError if they do not fit.
        """
        raise InputError(f"{self.config.method} does not learn by steps, so it cannot go on.")

    def load_pretrained(self, file: Path) -> None:
        """Loads the backbone's pretrained weights, if the method has a backbone."""
        if self.backbone:
            self.backbone.load_pretrained(file)


class OneStepMethod(Method):
    """A method that learns in one call of `fit`, without the training loop."""

    quotes_reports = True  # it has no decoder, so it may keep text to write with

    @abstractmethod
    def fit(self, prepared: Any) -> object:
        """Learns from what `prepare` returned."""

    def learn(self, prepared: Any, validate: Validate, state: LoopState) -> Iterator[Progress]:
        self.fit(prepared)
        yield Progress(
            stage="learn", epoch=1, step=1, total_steps=1, losses={}, validation=validate()
        )


class DecoderMethod(Network, Method):
    """A method that encodes an image as vectors, from which a decoder writes the report.

    It trains in the shared loop, and can be fine-tuned on pairs.
    """

    config_class: ClassVar[type[DecoderConfig]]
    config: DecoderConfig
    decoder: Decoder

    @classmethod
    def defaults(cls, stored: Mapping[str, object]) -> DecoderConfig:
        config = cls.config_class()
        return replace(config, loss=config.loss.with_registered(stored))

    def __init__(self, config: DecoderConfig, vocabulary: Vocabulary, backbone: Backbone) -> None:
        super().__init__()
        self.config = config
        self.vocabulary = vocabulary
        self.backbone = backbone
        self._losses: dict[str, Callable[[Step], Tensor]] = {}

    def build_decoder(
        self, size: NetworkSettings, words: nn.Embedding, *, tied: bool = False
    ) -> Decoder:
        """Builds the decoder of every method, for a memory whose vectors have `size.width`.

        Our own reads its tokens through `words` and, if it is `tied`, scores them by it too. A
        pretrained one has its own vectors, and takes only the number of tokens from `words`.
        """
        limit = self.config.text.max_tokens
        if self.config.decoder.weights:
            from medcycle.model.decoding.pretrained import PretrainedDecoder

            spare = words.num_embeddings - len(self.vocabulary)
            return PretrainedDecoder(self.config.decoder, size, self.vocabulary, spare, limit)
        decoder = TransformerDecoder(size, words, self.vocabulary, limit)
        if tied:
            decoder.output.weight = words.weight
        return decoder

    @abstractmethod
    def memory(self, images: Tensor) -> Vectors:
        """Encodes images as the vectors that the decoder reads."""

    @abstractmethod
    def streams(self, data: Prepared) -> dict[str, Stream]:
        """Returns the streams of its unpaired stages. It may also fill buffers from the data."""

    @abstractmethod
    def own_needs(self, selection: "Selection") -> Needs:
        """Says which of the costly arrays its own losses read."""

    @abstractmethod
    def own_stages(self) -> list[Stage]:
        """Returns its stages of training, as if its decoder had no learning rate of its own."""

    def needs(self, selection: "Selection") -> Needs:
        needs = self.own_needs(selection)
        return replace(needs, image_labels=True, report_labels=True) if self._plugins else needs

    @property
    def _plugins(self) -> list[Addition]:
        """The plug-ins' losses whose weights are above 0."""
        known = additions("loss")
        return [known[name] for name in self.config.loss.registered if known[name].plugin]

    def image_columns(self, data: Prepared) -> dict[str, DataColumn]:
        """Returns the training images, with their labels if a plug-in's loss may read them."""
        labels = {IMAGE_LABELS: data.images.labels} if self._plugins else {}
        return {"images": data.images.inputs, **labels}

    def report_columns(self, data: Prepared) -> dict[str, DataColumn]:
        """Returns the training reports as the report encoder's input and the decoder's targets."""
        reports = data.reports
        labels = {REPORT_LABELS: reports.labels} if self._plugins else {}
        texts = {"reports": reports.noisy_tokens or reports.tokens, "targets": reports.tokens}
        return {**texts, **labels}

    def prepare(self, data: Prepared) -> dict[str, Stream]:
        """Returns the streams of all its stages, and builds the losses that have weights."""
        self.build_loss_modules()
        streams = self.streams(data)
        if pairs := data.pairs:
            columns: dict[str, DataColumn] = {
                "paired_images": pairs.inputs,
                "paired_reports": pairs.tokens,
            }
            if self._plugins:
                labels = pairs.labels.astype(np.float32)
                columns |= {IMAGE_LABELS: labels, REPORT_LABELS: labels}
            streams[PAIRS] = Stream(columns)
        return streams

    def build_loss_modules(self) -> None:
        """Builds the losses that are classes. Only training needs them, and their plug-ins."""
        for loss in (one for one in self._plugins if isinstance(one.target, type)):
            given = given_to(loss, {"width": self.config.network.width})
            with torch.random.fork_rng(devices=[]):  # so that arms with and without it draw alike
                module = loss.target(**self.config.loss.arguments(loss.name), **given)
            if isinstance(module, nn.Module):
                if any(map(nn.parameter.is_lazy, module.parameters())):
                    raise InputError(
                        f"The loss {loss.name} has a lazy layer. Give it an argument `width`, and "
                        "build its layers from that."
                    )
                self.add_module(LOSS_MODULES + loss.name, module)
            self._losses[loss.name] = module

    def with_registered_losses(self, own: dict[str, Tensor], step: Step) -> dict[str, Tensor]:
        """Adds to a method's own losses each one of `@loss` whose weight is above 0."""
        weights = self.config.loss
        losses = dict(own)
        for name in weights.registered:
            if name in own:
                raise InputError(f"{self.config.method} has a loss {name} itself. Rename yours.")
            function = partial(additions("loss")[name].target, **weights.arguments(name))
            losses[name] = self._losses.get(name, function)(step)
        return losses

    def stages(self) -> list[Stage]:
        """Returns its stages, in which any pretrained decoder learns at a rate of its own."""
        pretrained = set(self.decoder.pretrained_parameters())

        def split(objective: Objective) -> Iterator[Objective]:
            share = min(1, objective.learning_rate / self.config.train.learning_rate)
            rates = {False: objective.learning_rate, True: share * self.config.decoder.rate}
            for is_pretrained, rate in rates.items():
                if own := [x for x in objective.parameters if (x in pretrained) == is_pretrained]:
                    yield Objective(own, rate, objective.weights)

        return [
            replace(stage, objectives=[part for whole in stage.objectives for part in split(whole)])
            for stage in self.own_stages()
        ]

    def go_on_from(self, tensors: Mapping[str, Tensor], known_tokens: int) -> None:
        load_extended(self, tensors, known_tokens, len(self.vocabulary) - known_tokens)

    def learn(self, prepared: Any, validate: Validate, state: LoopState) -> Iterator[Progress]:
        return train(self, prepared, self.config, validate, state)

    def fine_tuning(self) -> list[Stage]:
        """Returns the last stage, which trains on pairs, or no stage if `pairs.share` is 0.

        It has no other loss, and the vocabulary stays that of the unpaired reports.
        """
        pairs = self.config.pairs
        if not pairs.share:
            return []
        rate = pairs.rate_factor * self.config.train.learning_rate
        stage = Stage(
            name=PAIRS,
            on_pairs=True,
            epochs=pairs.epochs,
            streams=[PAIRS],
            losses=self.paired_losses,
            objectives=[Objective(trainable(self), rate, {PAIRS: 1})],
        )
        return [stage]

    def paired_losses(self, batch: Batch) -> dict[str, Tensor]:
        """Returns the decoder's loss on writing each image's own report."""
        memory = self.memory(batch["paired_images"])
        return {PAIRS: self.decoder.loss(memory, batch["paired_reports"])}

    def write(self, images: DataColumn) -> list[Written]:
        return self.infer(self.write_batch, images)

    def write_batch(self, images: Tensor) -> list[Written]:
        """Writes the reports of one batch of images, which are on the network's device."""
        return self.decoder.write(self.memory(images), self.config.generate)

    @torch.no_grad()
    def infer(self, function: Callable[[Tensor], list[T]], rows: DataColumn) -> list[T]:
        """Runs a function on the rows batch by batch in evaluation mode, and joins the lists.

        Images go to the network's device. Tokens stay on the host, which reads their lengths.
        """
        self.eval()
        device = next(self.parameters()).device
        results = []
        for batch in map(torch.from_numpy, in_batches(rows, self.config.generate.batch_size)):
            with precision(device):
                results += function(batch if batch.dtype == torch.int64 else batch.to(device))
        return results

    def classifying(self, logits: Callable[[Tensor], Tensor]) -> FindingClassifier | None:
        """Makes a classifier of a function from the backbone's features to 13 logits.

        There is none after fine-tuning on pairs, which changes its input and does not train it.
        """
        if self.config.pairs.share:
            return None
        self.eval()
        return FindingClassifier(
            cells=lambda images: as_cells(self.backbone(images)),
            logits=lambda cells: logits(cells.flatten(2).mT),
            device=self.backbone.mean.device,
        )

    def patch_shares(self, images: Tensor) -> Tensor | None:
        """Returns how much each memory vector draws on each patch, as [B, M, P].

        None means that the memory has one vector for each patch.
        """
        return None

    @torch.no_grad()
    def attention_maps(self, image: Tensor, written: Written) -> list[tuple[str, NDArray]]:
        """Returns each sentence that the decoder wrote, with its attention over the image.

        A map is [G, G] and sums to 1. It is the mean over the sentence's words, traced back from
        the memory to the patches. A sentence that editing added or dropped has none.
        """
        self.eval()
        sentences = sentences_of(self.decoder.text(written.tokens))
        if not sentences:
            return []
        by_word = self.decoder.attention(self.memory(image[None]), written.tokens)
        shares = self.patch_shares(image[None])
        if shares is not None:
            by_word = by_word @ shares[0]
        side = math.isqrt(by_word.shape[1])
        by_sentence = by_word.split([len(sentence.split()) for sentence in sentences])
        maps: dict[str, NDArray] = {}
        for sentence, weights in zip(sentences, by_sentence, strict=True):
            maps.setdefault(sentence, weights.mean(dim=0).view(side, side).cpu().numpy())
        return [(one, maps[one]) for one in sentences_of(written.report) if one in maps]


class AutoEncoder(DecoderMethod):
    """A method whose decoder learns to rebuild reports from an encoding that images share.

    Each half can be scored alone, if its configuration `has_halves`.
    """

    @abstractmethod
    def image_vector(self, images: Tensor) -> Tensor:
        """Returns the one vector [B, D] that stands for each image in the decoder's space."""

    @abstractmethod
    def report_memory(self, tokens: Tensor) -> Vectors:
        """Encodes reports [B, T] as the vectors that the decoder learned to rebuild them from."""

    def vectors(self, function: Callable[[Tensor], Tensor], rows: DataColumn) -> Tensor:
        """Runs a function that gives a vector for each row, and returns them all on the host."""
        return torch.cat(self.infer(lambda batch: [function(batch).float().cpu()], rows))

    def as_tokens(self, reports: Sequence[str]) -> PaddedTokens:
        """Returns reports as a column that the report encoder can read."""
        return PaddedTokens(self.vocabulary.encode(reports, self.config.text.max_tokens)[:, None])

    def rewrite(self, reports: Sequence[str]) -> list[str]:
        """Writes each report again from its own encoding."""

        def write(batch: Tensor) -> list[Written]:
            return self.decoder.write(self.report_memory(batch), self.config.generate)

        return [one.report for one in self.infer(write, self.as_tokens(reports))]


def in_batches(images: DataColumn, size: int) -> Iterator[NDArray]:
    """Yields the images in order, `size` at a time."""
    for start in range(0, len(images), size):
        yield images[np.arange(start, min(start + size, len(images)))]
