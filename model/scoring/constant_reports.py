"""What each of many candidate reports would score if it were written for every image.

pycocoevalcap would take minutes over all the pairs, so this indexes the references once. Its
figures only choose a report: the one chosen is then scored like any model.

Shapes: C candidates, N references.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from pycocoevalcap.cider.cider_scorer import precook
from pycocoevalcap.rouge.rouge import Rouge

from medcycle.model.scoring import corpus
from medcycle.model.scoring.clinical import Flags, pooled_metrics
from medcycle.model.scoring.corpus import ORDERS, Floats, ratio

Ngrams = dict[tuple[str, ...], int]

_CIDER_SIGMA = 6.0


def constant_clinical_scores(stated: Flags, expected: Flags) -> dict[str, Floats]:
    """Returns each candidate's clinical scores, as [C], if it were written for every image.

    `stated` [C, 14] and `expected` [N, 14] are the candidates' and the references' observations.
    """
    reports = np.full(len(stated), float(len(expected)))
    support = np.broadcast_to(expected.sum(axis=0, dtype=float), stated.shape)
    return pooled_metrics(stated * support, stated * reports[:, None], support, reports)


def constant_language_scores(
    candidates: Sequence[str], references: Sequence[str]
) -> dict[str, Floats]:
    """Returns each candidate's language scores, as [C], if it were written for every image.

    The texts must be cleaned. All the scores are exact except `meteor_estimate`.
    """
    index = _NgramIndex(references)
    counts, ciders = map(np.array, zip(*map(index.compare, candidates), strict=True))
    words, pairs = counts[:, 2], counts[:, 3]
    return {
        **{f"bleu_{n}": values for n, values in enumerate(corpus.bleu(counts).T, start=1)},
        # Exact matches only, and each matched pair of words is taken to join two chunks.
        "meteor_estimate": corpus.meteor_mean(
            ratio(words, counts[:, 0]), ratio(words, counts[:, 1]), ratio(words - pairs, words)
        ),
        "rouge_l": _rouge(candidates, references),
        "cider": ciders,
    }


class _NgramIndex:
    """An index from each n-gram to the references that hold it, and how often they do."""

    def __init__(self, references: Sequence[str]) -> None:
        ngrams = [precook(text) for text in references]
        postings = defaultdict(list)
        for row, counts in enumerate(ngrams):
            for gram, count in counts.items():
                postings[gram].append((row, count))
        self._postings = {gram: np.array(rows) for gram, rows in postings.items()}
        self._lengths = np.array([len(text.split()) for text in references])
        self._norms = np.array([self._norm(counts) for counts in ngrams])  # [N, ORDERS]

    def compare(self, candidate: str) -> tuple[Floats, float]:
        """Returns the candidate's BLEU counts, summed over the references, and its mean CIDEr."""
        total = len(self._lengths)
        length = len(candidate.split())
        ngrams = precook(candidate)
        matched = np.zeros(ORDERS)  # BLEU's clipped matches
        products = np.zeros((total, ORDERS))  # CIDEr's dot products
        if shared := [gram for gram in ngrams if gram in self._postings]:
            sizes = np.array([len(self._postings[gram]) for gram in shared])
            rows, theirs = np.concatenate([self._postings[gram] for gram in shared]).T
            orders = np.repeat([len(gram) - 1 for gram in shared], sizes)
            clipped = np.minimum(np.repeat([ngrams[gram] for gram in shared], sizes), theirs)
            np.add.at(matched, orders, clipped.astype(float))
            terms = clipped * theirs * np.repeat(np.log(total / sizes) ** 2, sizes)
            np.add.at(products.reshape(-1), rows * ORDERS + orders, terms)
        cosines = ratio(products, self._norms * self._norm(ngrams)).mean(axis=1)
        # pycocoevalcap measures length in bigrams.
        gaps = np.maximum(self._lengths - 1, 0) - max(length - 1, 0)
        cider = 10 * np.mean(cosines * np.exp(-(gaps**2) / (2 * _CIDER_SIGMA**2)))
        written = total * np.maximum(length - np.arange(ORDERS), 0)
        return np.array([total * length, self._lengths.sum(), *matched, *written]), float(cider)

    def _norm(self, ngrams: Ngrams) -> Floats:
        """Returns the length of CIDEr's tf-idf vector for each n-gram order, as [ORDERS]."""
        holders = np.array([len(self._postings.get(gram, ())) or 1 for gram in ngrams])
        weights = np.array(list(ngrams.values())) * np.log(len(self._lengths) / holders)
        orders = np.array([len(gram) - 1 for gram in ngrams], dtype=int)
        return np.sqrt(np.bincount(orders, weights**2, minlength=ORDERS))


def _rouge(candidates: Sequence[str], references: Sequence[str]) -> Floats:
    """Returns each candidate's mean ROUGE-L against all the references, as [C].

    It finds the longest common subsequences with all references at once. Each reference word is one
    bit of a long integer. A spare bit after each reference takes the carry, and the bits that end
    up cleared count the words in common.
    """
    lengths = np.array([len(text.split()) for text in references])
    starts = np.cumsum(lengths + 1) - (lengths + 1)
    places: Counter[str] = Counter()
    for start, text in zip(starts.tolist(), references, strict=True):
        for place, word in enumerate(text.split(), start):
            places[word] |= 1 << place
    words = sum(places.values())  # a bit set for every word
    size = int((lengths + 1).sum()) // 8 + 1  # in bytes
    beta = Rouge().beta
    scores = []
    for candidate in map(str.split, candidates):
        row = words
        for word in candidate:
            matches = row & places[word]
            row = ((row + matches) | (row ^ matches)) & words
        cleared = np.frombuffer((row ^ words).to_bytes(size, "little"), np.uint8)
        common = np.add.reduceat(np.unpackbits(cleared, bitorder="little"), starts, dtype=float)
        scores.append(ratio((1 + beta**2) * common, len(candidate) + beta**2 * lengths).mean())
    return np.array(scores)
