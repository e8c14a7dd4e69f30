"""A method is whatever can learn and write. One with a decoder gets the loop and beam search."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from torch import nn

from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.arrays import DataColumn, Needs, Prepared
from medcycle.model.data.streams import Stream
from medcycle.model.data.text.vocabulary import Vocabulary, sentences_of
from medcycle.model.generation.editing import kept
from medcycle.model.generation.write import evidence, write
from medcycle.model.networks.stages import Network
from medcycle.model.training.fine_tuning import PAIRS
from medcycle.model.training.loop import Progress, train
from medcycle.model.training.loop_state import LoopState

if TYPE_CHECKING:
    from medcycle.model.data.corpus.selection import Selection

Validate = Callable[[], Mapping[str, float]]


class Written(NamedTuple):
    report: str
    tokens: list[int]  # as a decoder wrote them


class Method(nn.Module, ABC):
    """Made from a configuration, the size of the vocabulary and a backbone. A checkpoint holds its
    `state_dict`."""

    config: TrialConfig
    backbone: Any  # a Backbone, or None if it uses none
    quotes_reports = False  # its checkpoint may hold sentences of the training reports
    pairs_only = False  # it never sees the unpaired images

    @classmethod
    @abstractmethod
    def defaults(cls, stored: Mapping[str, object]) -> TrialConfig:
        """`stored` are the settings of a model that is being opened, if one is."""

    @classmethod
    def check(cls, selection: "Selection", config: Any) -> None:
        """Raises InputError if the data does not suit. It opens no image."""

    @abstractmethod
    def needs(self, selection: "Selection") -> Needs:
        """Says which of the costly arrays must be prepared for it."""

    def prepare(self, data: Prepared) -> Any:
        """Returns what `learn` takes. Saved weights are loaded between the two."""
        return data

    @abstractmethod
    def learn(self, prepared: Any, validate: Validate, state: LoopState) -> Iterator[Progress]: ...

    @abstractmethod
    def write(self, images: DataColumn, vocabulary: Vocabulary) -> list[Written]:
        """For each image, or for each row of a frozen backbone's features."""

    def reports(self, images: DataColumn, vocabulary: Vocabulary) -> list[str]:
        return [written.report for written in self.write(images, vocabulary)]

    def attended(self, images: DataColumn) -> list[str] | None:
        """For each image, what the method attended to, if it can put that in words."""
        return None

    def load_pretrained(self, file: Path) -> None:
        if self.backbone:
            self.backbone.load_pretrained(file)


class DecoderMethod(Network, Method):
    @abstractmethod
    def streams(self, data: Prepared) -> dict[str, Stream]:
        """What its unpaired stages train on. It may also take buffers from the data here."""

    def prepare(self, data: Prepared) -> dict[str, Stream]:
        streams = self.streams(data)
        if data.pairs:
            streams[PAIRS] = Stream(
                {"paired_images": data.pairs.inputs, "paired_reports": data.pairs.tokens}
            )
        return streams

    def learn(self, prepared: Any, validate: Validate, state: LoopState) -> Iterator[Progress]:
        return train(self, prepared, self.config, validate, state)

    def write(self, images: DataColumn, vocabulary: Vocabulary) -> list[Written]:
        written: list[Written] = []
        for batch, constraint in write(self, images, vocabulary, self.config):
            reports = map(" ".join, self.sentences(batch, vocabulary, constraint))
            written += map(Written, reports, batch)
        return written

    def sentences(
        self, batch: list[list[int]], vocabulary: Vocabulary, constraint: Any
    ) -> list[list[str]]:
        """Each report's sentences, from what the decoder wrote under the constraint of `read`."""
        settings = self.config.generate
        return [kept(sentences_of(vocabulary.decode(tokens)), settings) for tokens in batch]

    def attended(self, images: DataColumn) -> list[str] | None:
        return evidence(self, images, self.config)
