"""Cues: a token for each finding, which stands before the sentence that states it.

Left to itself, a decoder seldom states a finding. Each has many wordings and is rarely more likely
than not, so the usual normal report wins. With cues, a classifier chooses the findings and the
decoder only words them.

Shapes: B reports, K beams, T tokens, V token ids.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from medcycle.model.config.trial import GenerateSettings
from medcycle.model.data.text.vocabulary import TextEncoder, Vocabulary, padded, sentences_of
from medcycle.model.decoding.decoder import Constraint, Decoder, Written
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import FINDINGS, POSITIVE
from medcycle.model.medcycle.config import CuedGenerateSettings
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.tokens import END, PAD, START
from medcycle.model.scoring.cleaning import clean_report

# The findings to state in one report, each with any size, side and site that was predicted.
Cues = Mapping[str, Mapping[str, str]]


class CuedDecoder(Decoder):
    """Wraps another decoder, and makes it state the findings that it is given.

    The inner decoder must have 13 spare tokens, which become the cues. The wrapper has no weights,
    and a `state_dict` names the inner decoder's as if it were not there.
    """

    def __init__(self, inner: Decoder, *, incidental: bool) -> None:
        """`incidental` keeps, in the training reports, the abnormal sentences that have no cue."""
        super().__init__()
        self.inner = inner
        self.incidental = incidental
        self.max_tokens = inner.max_tokens
        self.first_cue = inner.first_spare_token
        self.first_spare_token = self.first_cue + len(FINDINGS)
        self.register_state_dict_post_hook(_hide_inner)
        self.register_load_state_dict_pre_hook(_restore_inner)

    @property
    def target_encoder(self) -> TextEncoder:
        return self.encode_cued if self.incidental else self.encode_only_cued

    def encode_cued(
        self, vocabulary: Vocabulary, reports: Sequence[str], max_tokens: int
    ) -> NDArray[np.int32]:
        """Encodes reports so that the sentences with findings come first, each after its cues."""
        split, labels = _labelled_sentences(reports)
        findings = {s: np.flatnonzero(row[1:] == POSITIVE).tolist() for s, row in labels.items()}

        def ids(sentences: list[str]) -> list[int]:
            tokens = []
            for sentence in sorted(sentences, key=lambda s: min(findings[s], default=np.inf)):
                tokens += [self.first_cue + finding for finding in findings[sentence]]
                tokens += self.inner.tokenize(sentence)
            return tokens

        return padded(map(ids, split), len(split), max_tokens)

    def encode_only_cued(
        self, vocabulary: Vocabulary, reports: Sequence[str], max_tokens: int
    ) -> NDArray[np.int32]:
        """Encodes reports as `encode_cued` does, without the abnormal sentences that have no cue.

        A decoder could only make those up. A report that has no other sentence stays whole.
        """
        split, labels = _labelled_sentences(reports)
        # A normal sentence is positive too, in the first column: No Finding.
        kept = {sentence for sentence, row in labels.items() if POSITIVE in row}
        texts = [" ".join([s for s in sentences if s in kept] or sentences) for sentences in split]
        return self.encode_cued(vocabulary, texts, max_tokens)

    def write(
        self, memory: Vectors, settings: GenerateSettings, cues: Sequence[Cues] = ()
    ) -> list[Written]:
        """Writes reports that begin with each row's cues, and edits them to agree with those."""
        # Imported here, so that torch alone can build and train the network.
        from medcycle.model.medcycle.cued_sentences import edit_to_cues

        assert isinstance(settings, CuedGenerateSettings)
        cues = cues or [{}] * len(memory.mask)
        wanted = [[finding in own for finding in FINDINGS] for own in cues]
        constraint = ForceCues(
            wanted=torch.tensor(wanted, device=memory.mask.device),
            first_cue=self.first_cue,
            stop=self.tokenize(".")[-1],
            limit=self.max_tokens if settings.state_cued else torch.inf,
        )
        written = []
        for tokens, own in zip(self.search(memory, settings, constraint), cues, strict=True):
            # A report may be cut off before its last cues.
            reached = [FINDINGS[t - self.first_cue] for t in tokens if t >= self.first_cue]
            sentences = sentences_of(self.text(tokens))
            edited = edit_to_cues(
                sentences, {name: own.get(name, {}) for name in reached}, settings
            )
            written.append(Written(" ".join(edited), tokens))
        return written

    def pretrained_parameters(self) -> list[nn.Parameter]:
        return self.inner.pretrained_parameters()

    def tokenize(self, text: str) -> list[int]:
        return self.inner.tokenize(text)

    def text(self, tokens: Iterable[int]) -> str:
        return self.inner.text(tokens)

    def negative_log_likelihood(self, memory: Vectors, targets: Tensor) -> Tensor:
        return self.inner.negative_log_likelihood(memory, targets)

    def search(
        self, memory: Vectors, settings: GenerateSettings, constraint: Constraint | None = None
    ) -> list[list[int]]:
        return self.inner.search(memory, settings, constraint)

    def attention(self, memory: Vectors, tokens: list[int]) -> Tensor:
        return self.inner.attention(memory, tokens)


@dataclass(frozen=True)
class ForceCues:
    """A constraint that begins each sentence with the next wanted cue, until none is left."""

    wanted: Tensor  # [B, 13], True for the findings to state
    first_cue: int  # the first finding's token
    stop: int  # the full stop's token
    limit: float = torch.inf  # of tokens. Cues that would not fit under it come at once

    def __call__(self, logits: Tensor, tokens: Tensor, rows: Tensor) -> Tensor:
        """Forces the next cue where one is due. Elsewhere it bans cues, and END if one is left."""
        cues = torch.arange(self.first_cue, logits.shape[-1], device=logits.device)
        left = self.wanted[rows, None] & (tokens[..., None] != cues).all(dim=2)  # [B, K, 13]
        pending = left.any(dim=-1)
        free = F.pad(logits[..., : self.first_cue], (0, len(cues)), value=-torch.inf)
        free[..., END].masked_fill_(pending, -torch.inf)
        next_cue = self.first_cue + left.byte().argmax(dim=-1, keepdim=True)
        forced = torch.full_like(logits, -torch.inf).scatter(-1, next_cue, 0.0)
        last = tokens[..., -1]
        late = (tokens != PAD).sum(dim=-1) + left.sum(dim=-1) >= self.limit
        due = pending & ((last == START) | (last == self.stop) | late)
        return torch.where(due[..., None], forced, free)


def _labelled_sentences(reports: Sequence[str]) -> tuple[list[list[str]], dict[str, NDArray]]:
    """Returns each report's cleaned sentences, and the 14 labels of each distinct sentence."""
    split = [sentences_of(clean_report(report)) for report in reports]
    distinct = list({sentence for sentences in split for sentence in sentences})
    return split, dict(zip(distinct, load_labeller().label(distinct), strict=True))


def _hide_inner(module: CuedDecoder, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Removes `inner.` from the names of the tensors that are being saved."""
    _rename(state, f"{prefix}inner.", prefix)


def _restore_inner(module: CuedDecoder, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Puts `inner.` back into the names of the tensors that are being loaded."""
    _rename(state, prefix, f"{prefix}inner.")


def _rename(state: dict[str, Tensor], old: str, new: str) -> None:
    for name in [name for name in state if name.startswith(old)]:
        state[new + name.removeprefix(old)] = state.pop(name)
