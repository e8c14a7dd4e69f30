"""What a method asks of its decoder.

A decoder owns its tokens and its way of searching. A method hands it vectors and targets, and never
looks at a token id, so one decoder can take another's place. Only the ids of `tokens.py` are common
to all decoders: a batch is padded with PAD, and a report lies between START and END.

Shapes: B reports, K beams, T tokens, M memory vectors, V token ids.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import NamedTuple

from torch import Tensor, nn

from medcycle.model.config.trial import GenerateSettings
from medcycle.model.data.text.vocabulary import TextEncoder, Vocabulary, sentences_of
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.tokens import PAD

# Steers a search. It takes the logits [B, K, V] of the next token, the tokens so far [B, K, T], and
# the rows [B] of the batch that are still being written. It returns new logits.
Constraint = Callable[[Tensor, Tensor, Tensor], Tensor]


class Written(NamedTuple):
    """A finished report, and the decoder's tokens that it was made from."""

    report: str
    tokens: list[int]  # empty for a method without a decoder


class Decoder(nn.Module, ABC):
    """Turns *memory*, a batch of vector sequences, into reports."""

    max_tokens: int  # of a report, END included
    # The ids from here on are no text. A decoder that wraps this one may give them a meaning.
    first_spare_token: int

    @property
    @abstractmethod
    def target_encoder(self) -> TextEncoder:
        """The function that turns training reports into the tokens that it learns to write."""

    @abstractmethod
    def tokenize(self, text: str) -> list[int]:
        """Turns cleaned text into tokens, without START or END."""

    @abstractmethod
    def text(self, tokens: Iterable[int]) -> str:
        """Turns tokens into text in the form of a cleaned report. Spare tokens are left out."""

    @abstractmethod
    def negative_log_likelihood(self, memory: Vectors, targets: Tensor) -> Tensor:
        """Sums -log p(token | memory, earlier tokens) over the padded targets [B, T]."""

    @abstractmethod
    def search(
        self, memory: Vectors, settings: GenerateSettings, constraint: Constraint | None = None
    ) -> list[list[int]]:
        """Finds a report for each row of the memory. Returns its tokens, without START or END."""

    @abstractmethod
    def attention(self, memory: Vectors, tokens: list[int]) -> Tensor:
        """Returns how much each word of one report attended to each memory vector: [words, M]."""

    def pretrained_parameters(self) -> list[nn.Parameter]:
        """Lists the parameters that learn at `decoder.learning_rate`."""
        return []

    def loss(self, memory: Vectors, targets: Tensor) -> Tensor:
        """Returns the negative log-likelihood of the targets [B, T], as a mean over tokens."""
        return self.negative_log_likelihood(memory, targets) / int((targets != PAD).sum())

    def write(self, memory: Vectors, settings: GenerateSettings) -> list[Written]:
        """Writes a report for each row of the memory, without the sentences that settings drop."""
        written = []
        for tokens in self.search(memory, settings):
            sentences = drop_sentences(sentences_of(self.text(tokens)), settings)
            written.append(Written(" ".join(sentences), tokens))
        return written


class WordDecoder(Decoder):
    """A decoder whose tokens are the words of the training reports' vocabulary."""

    def __init__(self, vocabulary: Vocabulary, max_tokens: int) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.first_spare_token = len(vocabulary)
        self.max_tokens = max_tokens

    @property
    def target_encoder(self) -> TextEncoder:
        return Vocabulary.encode

    def tokenize(self, text: str) -> list[int]:
        return self.vocabulary.ids(text.split())

    def text(self, tokens: Iterable[int]) -> str:
        return self.vocabulary.decode(token for token in tokens if token < self.first_spare_token)


def drop_sentences(sentences: Iterable[str], settings: GenerateSettings) -> list[str]:
    """Returns the sentences without those that `generate.drop_*` rule out.

    Of two sentences that repeat or contradict each other, the earlier one stays. The rules are the
    defect metrics'. They are imported only if asked for, so that a decoder needs nothing but torch.
    """
    kept: list[str] = []
    for sentence in sentences:
        # A sentence that was cut short is a repeat too, if an earlier one begins with it.
        if settings.drop_repeats and any(f"{s} ".startswith(f"{sentence} ") for s in kept):
            continue
        if settings.drop_broken or settings.drop_contradictions:
            from medcycle.model.scoring.defects import has_contradiction, is_broken

            report = " ".join([*kept, sentence])
            if settings.drop_broken and (not sentence.endswith(" .") or is_broken(report)):
                continue
            if settings.drop_contradictions and has_contradiction(report):
                continue
        kept.append(sentence)
    return kept
