"""Samples many reports for an image, and takes the one that agrees best with the others.

A beam search finds the likeliest report, which is one radiologist's template or a rare sentence
that was learned by heart. This finds a typical one, by minimum Bayes risk decoding.

Shapes: B images, K samples, V token ids.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, TypeVar

import torch

from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.decoding.beam_search import BAN, next_token_scores
from medcycle.model.decoding.decoder import Constraint
from medcycle.model.decoding.editing import Bans
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.tokens import END, START

if TYPE_CHECKING:
    from medcycle.model.decoding.transformer import TransformerDecoder

# Chosen on IU X-ray's validation split.
TEMPERATURE = 0.8
MIN_PROBABILITY = 0.005  # a rarer word is never sampled, unless it is the likeliest
SUPPORT_N = 3  # a sentence stays only if each of its n-grams is in another sample too

ORDERS = 4  # of BLEU
T = TypeVar("T")


@torch.no_grad()
def sample(
    decoder: "TransformerDecoder",
    memory: Vectors,
    count: int,
    min_tokens: int,
    constraint: Constraint | None = None,
    bans: Bans | None = None,
) -> list[list[list[int]]]:
    """Samples `count` reports for each row of the memory, and returns their tokens as [B][K].

    A report ends before `min_tokens` only where no word is likely enough to go on. Every image gets
    the same random numbers, so its reports do not depend on the batch.
    """
    size = len(memory.mask)
    device = memory.mask.device
    cache = decoder.start(memory)
    rows = torch.arange(size, device=device)
    tokens = torch.full((size, count, 1), START, device=device)
    generator = torch.Generator().manual_seed(0)
    for length in range(decoder.max_tokens - 1):
        last = tokens[:, :, -1]
        if (last == END).all():
            break
        logits = decoder(last.reshape(-1, 1), cache).view(size, count, -1)  # [B, K, V]
        if constraint:
            logits = constraint(logits, tokens, rows)
        scores = next_token_scores(logits, bans(logits, tokens) if bans else None, last == END)
        least = scores.amax(dim=-1, keepdim=True).clamp(max=math.log(MIN_PROBABILITY))
        scores.masked_fill_(scores < least, -torch.inf)
        if length < min_tokens:
            scores[..., END] -= BAN
        # The Gumbel-max trick. The clamp keeps the noise finite, so that it lifts no masked token.
        noise = torch.empty(scores.shape[1:]).exponential_(generator=generator).clamp(1e-30).log()
        words = (scores - TEMPERATURE * noise.to(device)).argmax(dim=-1, keepdim=True)
        tokens = torch.cat([tokens, words], dim=-1)
    return [[[t for t in one if t != END] for one in own] for own in tokens[..., 1:].tolist()]


def most_typical(samples: list[list[int]], vocabulary: Vocabulary, min_tokens: int) -> list[int]:
    """Returns the sample with the best BLEU-4 against the others.

    Each sample first loses its fragments, and the sentences that no other sample supports. Spare
    tokens, whose ids follow the vocabulary's, are not words and always stay.
    """
    (stop,) = vocabulary.ids(["."])

    def words(tokens: Sequence[int]) -> list[int]:
        return [token for token in tokens if token < len(vocabulary)]

    def ngrams(sentence: list[int]) -> set[tuple[int, ...]]:
        return set(_ngrams([stop, *words(sentence)], SUPPORT_N))

    split = [_sentences(tokens, stop) for tokens in samples]
    support = Counter(gram for own in split for gram in set().union(*map(ngrams, own)))

    def if_supported(sentence: list[int]) -> list[int]:
        is_fragment = len(words(sentence)) <= 2  # one word and a full stop
        if not is_fragment and all(support[gram] > 1 for gram in ngrams(sentence)):
            return sentence
        return [token for token in sentence if token >= len(vocabulary)]

    edited = [[token for sentence in own for token in if_supported(sentence)] for own in split]
    grams = [numbered_ngrams(words(tokens)) for tokens in samples]
    holders = Counter(gram for own in grams for gram in own)
    length = max(min_tokens, sum(len(words(tokens)) for tokens in samples) / len(samples))

    def bleu(number: int) -> float:
        text = words(edited[number])
        matches = [0.01] * ORDERS  # smoothed, since a short text has no 4-gram
        for gram in numbered_ngrams(text):
            matches[len(gram[0]) - 1] += holders[gram] - (gram in grams[number])
        precision = math.prod(m / max(len(text) - n, 1) for n, m in enumerate(matches)) ** 0.25
        return precision * math.exp(min(0, 1 - length / len(text))) if text else 0

    return edited[max(range(len(samples)), key=bleu)]


def _sentences(tokens: list[int], stop: int) -> list[list[int]]:
    """Splits tokens after each full stop."""
    ends = {0, len(tokens), *(i + 1 for i, token in enumerate(tokens) if token == stop)}
    return [tokens[start:end] for start, end in pairwise(sorted(ends))]


def _ngrams(tokens: list[T], n: int) -> list[tuple[T, ...]]:
    return list(zip(*(tokens[i:] for i in range(n)), strict=False))


def numbered_ngrams(tokens: list[T]) -> set[tuple[tuple[T, ...], int]]:
    """Returns a text's 1- to 4-grams, each with a number that tells its repeats apart.

    The intersection of two such sets is BLEU's clipped matches.
    """
    counts = Counter(gram for n in range(1, ORDERS + 1) for gram in _ngrams(tokens, n))
    return {(gram, repeat) for gram, count in counts.items() for repeat in range(count)}
