"""Corpus BLEU, sacreBLEU and METEOR from summed per-report counts, for many corpora at once.

Shapes: C corpora (resamples or candidates). Each function maps [C, counts] to [C] or [C, 4].
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ORDERS = 4
# Prediction length, reference length, matched n-grams by order, predicted n-grams by order.
BLEU_COUNTS = 2 + 2 * ORDERS
# As the METEOR jar prints them: the two lengths; the two function-word counts; for each of four
# stages the matched content words, then function words, of each side; chunks; the two sides'
# matched words. In every pair the prediction comes first.
METEOR_COUNTS = 23

# METEOR 1.5's English parameters, and the weights of exact, stem, synonym and paraphrase matches.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divides element by element, giving 0 where the denominator is 0."""
    shape = np.broadcast_shapes(np.shape(numerator), np.shape(denominator))
    return np.divide(numerator, denominator, out=np.zeros(shape), where=denominator != 0)


def bleu(counts: Floats) -> Floats:
    """Returns BLEU-1 to BLEU-4 as [C, 4], with the small constants that pycocoevalcap adds."""
    tiny, small = 1e-15, 1e-9
    precisions = (counts[:, 2:6] + tiny) / (counts[:, 6:] + small)
    shortfall = (counts[:, 1:2] + small) / (counts[:, 0:1] + tiny)
    means = np.cumprod(precisions, axis=1) ** (1 / np.arange(1, ORDERS + 1))
    return means * np.exp(np.minimum(1 - shortfall, 0))


def sacrebleu(counts: Floats) -> Floats:
    """Returns BLEU-4 as [C], with sacreBLEU's default smoothing.

    The first n-gram order with no match counts half a match, the next a quarter, and so on.
    """
    matched, predicted = counts[:, 2:6], counts[:, 6:]
    smoothed = np.where(matched == 0, 0.5 ** np.cumsum(matched == 0, axis=1), matched)
    brevity = np.exp(np.minimum(1 - ratio(counts[:, 1], counts[:, 0]), 0))
    return brevity * ratio(smoothed, predicted).prod(axis=1) ** (1 / ORDERS) * matched.any(axis=1)


def meteor(counts: Floats) -> Floats:
    """Returns METEOR as [C], from the summed counts that its jar gives for each report."""
    lengths, function_words = counts[:, 0:2], counts[:, 2:4]
    stages = counts[:, 4:20].reshape(-1, len(_STAGE_WEIGHTS), 2, 2)  # [C, stage, kind, side]
    matched = np.einsum("cskd,s,k->cd", stages, _STAGE_WEIGHTS, [_DELTA, 1 - _DELTA])
    weighted_lengths = _DELTA * (lengths - function_words) + (1 - _DELTA) * function_words
    precision, recall = ratio(matched, weighted_lengths).T
    return meteor_mean(precision, recall, ratio(counts[:, 20], counts[:, 21:].mean(axis=1)))


def meteor_mean(precision: Floats, recall: Floats, fragmentation: Floats) -> Floats:
    """Returns METEOR's harmonic mean of precision and recall, less its fragmentation penalty."""
    mean = ratio(precision * recall, _ALPHA * precision + (1 - _ALPHA) * recall)
    return mean * (1 - _GAMMA * fragmentation**_BETA)
