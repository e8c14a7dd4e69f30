"""The two ways in which a decoder searches for a report, and the tokens that both may ban.

A beam search finds the likeliest report, which is one radiologist's template or a rare sentence
that was learned by heart. Minimum Bayes risk decoding finds a typical one: it samples many reports,
and takes the one that agrees best with the others.

Shapes: B reports still being written, K beams or samples, T tokens so far, V token ids.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor

from medcycle.model.config.trial import GenerateSettings
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.decoding.decoder import Constraint
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.tokens import END, PAD, START, UNKNOWN

BAN = 1e4  # a banned token's penalty. It is finite, so tokens keep their order if all are banned

# Takes logits [B, K, V] and the tokens so far [B, K, T]. Marks [B, K, V] what may not come next.
Bans = Callable[[Tensor, Tensor], Tensor]

# Chosen on IU X-ray's validation split.
TEMPERATURE = 0.8
MIN_PROBABILITY = 0.005  # a rarer word is never sampled, unless it is the likeliest
SUPPORT_N = 3  # a sentence stays only if each of its n-grams is in another sample too

ORDERS = 4  # of BLEU
T = TypeVar("T")


class Searched(Protocol):
    """A decoder that writes token by token."""

    @property
    def max_steps(self) -> int:
        """The most tokens that a search adds to START."""

    def start(self, memory: Vectors) -> Any:
        """Returns a cache with `keep_beams` and `keep_reports`."""

    def __call__(self, tokens: Tensor, cache: Any) -> Tensor:
        """Returns the logits [B * K, 1, V] that follow the last tokens [B * K, 1]."""

    def lengths(self, tokens: Tensor) -> Tensor:
        """Counts the words in [B, K, T], with START and without END."""


@torch.no_grad()
def beam_search(
    decoder: Searched,
    memory: Vectors,
    beams: int,
    length_penalty: float = 0,
    constraint: Constraint | None = None,
    bans: Bans | None = None,
) -> list[list[int]]:
    """Returns, for each row of the memory, the tokens of the best report that the beams find.

    A beam's score is its summed log-probability, divided by its length to the power
    `length_penalty`. A beam that has ended keeps its place and its score. Without a penalty scores
    only fall, so a report is final as soon as its best beam has ended; with one, when all have. It
    then leaves the batch.
    """
    count = len(memory.mask)
    device = memory.mask.device
    cache = decoder.start(memory)
    reports: list[list[int]] = [[] for _ in range(count)]
    origin = torch.arange(count, device=device)  # [B], the rows still being written
    tokens = torch.full((count, beams, 1), START, device=device)  # [B, K, T]
    scores = torch.full((count, beams), -torch.inf, device=device)  # [B, K]
    scores[:, 0] = 0  # the beams start alike, so only one may branch

    for length in range(1, decoder.max_steps + 1):
        last = tokens[:, :, -1]
        logits = decoder(last.reshape(-1, 1), cache).view(len(origin), beams, -1)
        if constraint:
            logits = constraint(logits, tokens, origin)
        banned = bans(logits, tokens) if bans else None
        totals = scores[:, :, None] + next_token_scores(logits, banned, last == END)  # [B, K, V]
        ranked = totals
        if length_penalty:
            sizes = (tokens != END).sum(dim=-1)  # START stands in for the next token, or for END
            ranked = totals / sizes[:, :, None] ** length_penalty
        chosen = ranked.flatten(1).topk(beams).indices
        scores = totals.flatten(1).gather(1, chosen)
        parents, words = chosen // totals.shape[-1], chosen % totals.shape[-1]  # [B, K]
        rows = torch.arange(len(origin), device=device)[:, None] * beams + parents
        tokens = torch.cat([tokens.flatten(0, 1)[rows], words[:, :, None]], dim=-1)

        ended = (words == END).all(dim=1) if length_penalty else words[:, 0] == END
        done = ended | (length == decoder.max_steps)
        if done.any():
            for i, best in zip(origin[done].tolist(), tokens[done, 0, 1:].tolist(), strict=True):
                reports[i] = [token for token in best if token != END]
            if done.all():
                break
            origin, tokens, scores, rows = (x[~done] for x in (origin, tokens, scores, rows))
            cache.keep_reports(~done)
        cache.keep_beams(rows.flatten())
    return reports


def next_token_scores(logits: Tensor, banned: Tensor | None, ended: Tensor) -> Tensor:
    """Turns logits [B, K, V] into log-probabilities, with a penalty on the banned tokens.

    A beam that has `ended` [B, K] can only repeat END, at no cost.
    """
    scores = logits.float().log_softmax(-1)
    if banned is not None:  # after the softmax, or a beam would gain by heading for a banned word
        scores -= BAN * banned
    scores[..., PAD] = scores[..., START] = -torch.inf
    end_again = torch.full_like(scores[0, 0], -torch.inf)
    end_again[END] = 0
    return torch.where(ended[..., None], end_again, scores)


def token_bans(
    vocabulary: Vocabulary, settings: GenerateSettings, device: torch.device
) -> Bans | None:
    """Returns a function that bans placeholders and repeated n-grams, if the settings ask."""
    if not (settings.ban_placeholders or settings.ban_ngrams):
        return None
    placeholders = []
    if settings.ban_placeholders:
        from medcycle.model.scoring.defects import has_placeholder  # needs more than torch

        placeholders = [UNKNOWN, *vocabulary.ids(filter(has_placeholder, vocabulary.words))]
    never = torch.tensor(placeholders, dtype=torch.long, device=device)
    n = settings.ban_ngrams

    def banned(logits: Tensor, tokens: Tensor) -> Tensor:
        counts = torch.zeros_like(logits, dtype=torch.int)
        if 0 < n <= tokens.shape[-1]:
            ngrams = tokens.unfold(-1, n, 1)  # [B, K, n-grams, n]
            # An n-gram that starts with the last n - 1 tokens bans its own last token.
            matches = (ngrams[..., :-1] == ngrams[:, :, -1:, 1:]).all(dim=-1)
            counts.scatter_add_(-1, ngrams[..., -1], matches.int())
        return counts.index_fill_(-1, never, 1) > 0

    return banned


@torch.no_grad()
def sample(
    decoder: Searched,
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
    for _ in range(decoder.max_steps):
        last = tokens[:, :, -1]
        if (last == END).all():
            break
        logits = decoder(last.reshape(-1, 1), cache).view(size, count, -1)  # [B, K, V]
        if constraint:
            logits = constraint(logits, tokens, rows)
        scores = next_token_scores(logits, bans(logits, tokens) if bans else None, last == END)
        least = scores.amax(dim=-1, keepdim=True).clamp(max=math.log(MIN_PROBABILITY))
        scores.masked_fill_(scores < least, -torch.inf)
        scores[..., END] -= BAN * (decoder.lengths(tokens) <= min_tokens)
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
