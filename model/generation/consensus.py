"""Draws many reports for an image, and takes the one that the others bear out best.

A beam search finds the likeliest report, which is one radiologist's template or a rare sentence
that was learned by heart. This finds a typical one, by minimum Bayes risk decoding.

Shapes: B images, K draws, V vocabulary.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, takewhile

import torch

from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.generation.beam_search import BAN, next_token_scores
from medcycle.model.generation.editing import Bans
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.decoder import Decoder
from medcycle.model.networks.stages import Constraint
from medcycle.model.networks.tokens import END, START

# Chosen on IU X-ray's validation split.
TEMPERATURE = 0.8
LEAST_CHANCE = 0.005  # no rarer word is drawn, unless it is the likeliest
BORNE_OUT = 3  # a sentence stays if another draw has each run of so many of its tokens

Run = tuple[int, ...]


@torch.no_grad()
def draws(
    decoder: Decoder,
    memory: Vectors,
    count: int,
    min_tokens: int,
    max_tokens: int,
    constraint: Constraint | None = None,
    bans: Bans | None = None,
) -> list[list[list[int]]]:
    """[B][K] reports. One ends before `min_tokens` only where no word is likely enough to go on.

    Every image gets the same random numbers, so its reports do not depend on the batch.
    """
    size, device = len(memory.mask), memory.mask.device
    cache, rows = decoder.start(memory), torch.arange(size, device=device)
    tokens = torch.full((size, count, 1), START, device=device)
    generator = torch.Generator().manual_seed(0)
    for written in range(max_tokens - 1):
        last = tokens[:, :, -1]
        if (last == END).all():
            break
        logits = decoder(last.reshape(-1, 1), cache).view(size, count, -1)  # [B, K, V]
        if constraint:
            logits = constraint(logits, tokens, rows)
        scores = next_token_scores(logits, bans(logits, tokens) if bans else None, last == END)
        least = scores.amax(dim=-1, keepdim=True).clamp(max=math.log(LEAST_CHANCE))
        scores.masked_fill_(scores < least, -torch.inf)
        scores[..., END] -= BAN * (written < min_tokens)
        # The Gumbel-max trick. Infinite noise would lift what must not be drawn.
        noise = torch.empty(scores.shape[1:]).exponential_(generator=generator).clamp(1e-30).log()
        words = (scores - TEMPERATURE * noise.to(device)).argmax(dim=-1, keepdim=True)
        tokens = torch.cat([tokens, words], dim=-1)
    return [[[*takewhile(END.__ne__, one)] for one in own] for own in tokens[..., 1:].tolist()]


def most_typical(drawn: list[list[int]], vocabulary: Vocabulary, min_tokens: int) -> list[int]:
    """The draw with the best BLEU-4 against the others, once each has lost the sentences that no
    other bears out. Tokens past the vocabulary's are no words, and always stay."""
    (stop,), size = vocabulary.ids(["."]), len(vocabulary)

    def words(tokens: Sequence[int]) -> list[int]:
        return [token for token in tokens if token < size]

    def runs(sentence: Run) -> set[Run]:
        return set(_runs([stop, *words(sentence)], BORNE_OUT))

    def borne_out(sentence: Run) -> Run:
        is_fragment = len(words(sentence)) <= 2  # one word and a full stop
        is_sound = not is_fragment and all(witnesses[run] > 1 for run in runs(sentence))
        return sentence if is_sound else tuple(token for token in sentence if token >= size)

    split = [_sentences(tokens, stop) for tokens in drawn]
    witnesses = Counter(run for own in split for run in set().union(*map(runs, own)))
    edited = [[token for one in own for token in borne_out(one)] for own in split]
    grams = [_grams(words(tokens)) for tokens in drawn]
    holders = Counter(gram for own in grams for gram in own)
    length = max(min_tokens, sum(len(words(tokens)) for tokens in drawn) / len(drawn))

    def bleu(number: int) -> float:
        text, matches = words(edited[number]), [0.01] * 4  # smoothed, for want of a 4-gram
        for gram in _grams(text):
            matches[len(gram[0]) - 1] += holders[gram] - (gram in grams[number])
        precision = math.prod(m / max(len(text) - n, 1) for n, m in enumerate(matches)) ** 0.25
        return precision * math.exp(min(0, 1 - length / len(text))) if text else 0

    return edited[max(range(len(drawn)), key=bleu)]


def _sentences(tokens: list[int], stop: int) -> list[Run]:
    ends = {0, len(tokens), *(i + 1 for i, token in enumerate(tokens) if token == stop)}
    return [tuple(tokens[start:end]) for start, end in pairwise(sorted(ends))]


def _runs(tokens: list[int], length: int) -> list[Run]:
    return list(zip(*(tokens[i:] for i in range(length)), strict=False))


def _grams(tokens: list[int]) -> set[tuple[Run, int]]:
    """The runs of one to four. Repeats are numbered, so two such sets share BLEU's matches."""
    counts = Counter(run for length in range(1, 5) for run in _runs(tokens, length))
    return {(run, repeat) for run, count in counts.items() for repeat in range(count)}
