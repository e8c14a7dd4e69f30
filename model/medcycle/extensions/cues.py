"""Cues: a token for each finding, which stands before a sentence that states it.

Their ids follow the vocabulary's, and a classifier chooses them. Left to itself a beam search
seldom states a finding: each has many wordings and is rarely more likely than not, so the usual
normal report wins.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from medcycle.model.compose.cues import Details
from medcycle.model.config.trial import GenerateSettings
from medcycle.model.data.text.vocabulary import Vocabulary, padded, sentences_of
from medcycle.model.generation.editing import kept
from medcycle.model.labels import load_labeller, schema
from medcycle.model.networks.tokens import END, START
from medcycle.model.scoring.cleaning import clean_report

FINDINGS = len(schema.FINDINGS)


def encode_cued(
    vocabulary: Vocabulary, reports: Sequence[str], max_tokens: int
) -> NDArray[np.int32]:
    """As `Vocabulary.encode`, but sentences that state findings come first, after their cues."""
    split = [sentences_of(clean_report(report)) for report in reports]
    distinct = list({sentence for sentences in split for sentence in sentences})
    stated = load_labeller().label(distinct)[:, 1:] == schema.POSITIVE
    columns = {s: np.flatnonzero(row).tolist() for s, row in zip(distinct, stated, strict=True)}

    def ids(sentences: list[str]) -> list[int]:
        tokens = []
        for sentence in sorted(sentences, key=lambda s: min(columns[s], default=FINDINGS)):
            tokens += [len(vocabulary) + column for column in columns[sentence]]
            tokens += vocabulary.ids(sentence.split())
        return tokens

    return padded(map(ids, split), len(split), max_tokens)


def encode_only_cued(
    vocabulary: Vocabulary, reports: Sequence[str], max_tokens: int
) -> NDArray[np.int32]:
    """Likewise, without the other abnormal sentences, which a decoder could only make up."""
    split = [sentences_of(clean_report(report)) for report in reports]
    distinct = list({sentence for sentences in split for sentence in sentences})
    labels = load_labeller().label(distinct)  # its first column is No Finding
    sure = dict(zip(distinct, (labels == schema.POSITIVE).any(axis=1), strict=True))
    texts = [" ".join(filter(sure.get, own)) or " ".join(own) for own in split]
    return encode_cued(vocabulary, texts, max_tokens)


@dataclass(frozen=True)
class Outlines:
    wanted: Tensor  # [B, 13], True for the findings to state
    vocabulary: Vocabulary
    limit: float = torch.inf  # of tokens. Cues that would not fit under it come at once
    details: Sequence[Details] = ()  # [B], from a classifier that predicts them

    def __call__(self, logits: Tensor, tokens: Tensor, rows: Tensor) -> Tensor:
        """logits [B, K, V] for what follows tokens [B, K, T], which are these rows' beams.

        Each sentence begins with the next wanted cue. When none is left, the decoder is free.
        """
        first, (stop,) = len(self.vocabulary), self.vocabulary.ids(["."])
        cues = torch.arange(first, logits.shape[-1], device=logits.device)
        left = self.wanted[rows, None] & (tokens[..., None] != cues).all(dim=2)  # [B, K, 13]
        pending, last = left.any(dim=-1), tokens[..., -1]
        free = F.pad(logits[..., :first], (0, len(cues)), value=-torch.inf)
        free[..., END].masked_fill_(pending, -torch.inf)
        following = first + left.byte().argmax(dim=-1, keepdim=True)
        forced = torch.full_like(logits, -torch.inf).scatter(-1, following, 0.0)
        late = tokens.shape[-1] + left.sum(dim=-1) >= self.limit
        due = pending & ((last == START) | (last == stop) | late)
        return torch.where(due[..., None], forced, free)


def as_cued(
    sentences: list[str], cued: Mapping[str, Mapping[str, str]], settings: GenerateSettings
) -> list[str]:
    """Gives the sentences to keep, after a stock one for each cued finding that they do not state.

    `cued` has each finding's predicted size, side and site.
    """
    from medcycle.model.compose.editor import stock_sentences
    from medcycle.model.compose.lexicon import content
    from medcycle.model.compose.sentences import rules_out
    from medcycle.model.scoring.defects import has_contradiction

    wordings = {finding: stock_sentences(finding, details) for finding, details in cued.items()}
    stock = {finding: f"{own[0]} ." for finding, own in wordings.items()}
    if settings.state_cued:
        allowed = {content(wording) for own in wordings.values() for wording in own}
        sentences = [
            sentence
            for sentence in sentences
            if content(sentence.removesuffix(" .")) in allowed or _is_plainly_normal(sentence)
        ]
    if settings.drop_contradictions:
        sentences = [
            sentence
            for sentence in sentences
            if _found(sentence, schema.POSITIVE) <= stock.keys()
            and _found(sentence, schema.NEGATIVE).isdisjoint(stock)
            and not rules_out(sentence.removesuffix(" ."), cued)
            and not has_contradiction(" ".join([*stock.values(), sentence]))
        ]
    sentences = kept(sentences, settings)
    said = {finding for sentence in sentences for finding in _found(sentence, schema.POSITIVE)}
    return [stock[name] for name in cued if settings.state_cued and name not in said] + sentences


@lru_cache(maxsize=2**14)
def _is_plainly_normal(sentence: str) -> bool:
    """A cue names no side, site or size, so the decoder could only have made one up."""
    from medcycle.model.compose.sentences import names_a_detail

    no_finding, *findings = load_labeller().label([sentence])[0] == schema.POSITIVE
    return no_finding and not any(findings) and not names_a_detail(sentence)


@lru_cache(maxsize=2**14)
def _found(sentence: str, value: int) -> frozenset[str]:
    (labels,) = load_labeller().label([sentence])[:, 1:]
    return frozenset(np.array(schema.FINDINGS)[labels == value].tolist())
