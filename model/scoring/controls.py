"""Controls: the scores of constant, random and shuffled reports, none of which uses the image.

Shapes: C candidates for the constant report, N references.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pycocoevalcap.cider.cider_scorer import precook
from pycocoevalcap.rouge.rouge import Rouge

from medcycle.errors import InputError
from medcycle.model.labels.language import is_missing
from medcycle.model.scoring import corpus
from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.scoring.clinical import Flags, pooled_metrics
from medcycle.model.scoring.corpus import ORDERS, Floats, ratio
from medcycle.model.scoring.intervals import intervals
from medcycle.model.scoring.scorer import Scorer, Scores

# The metrics for which a best constant report is chosen.
CONSTANT_METRICS = (
    "bleu_1",
    "bleu_2",
    "bleu_3",
    "bleu_4",
    "meteor",
    "rouge_l",
    "cider",
    "ce_precision",
    "ce_recall",
    "ce_f1",
    "findings_f1",
)
# How many of the commonest, the longest and other training reports are tried as the constant.
COMMONEST, LONGEST, SAMPLED = 900, 200, 900
# METEOR is slow, so an estimate picks a few reports, and METEOR ranks those on a sample.
METEOR_FINALISTS, METEOR_REFERENCES = 4, 300
_CIDER_SIGMA = 6.0


@dataclass(frozen=True)
class Control:
    """The scores and intervals of one control, which a table shows as a row under the models."""

    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Controls:
    """The two controls that depend on no model, on one test set."""

    constant: Control  # each metric from the constant report that is best for it
    random: Control  # a random training report for each image
    constant_reports: dict[str, str]  # by metric
    signature: str


def score_controls(
    scorer: Scorer,
    training_reports: Sequence[str],
    val_references: Sequence[str],
    test_references: Sequence[str],
    groups: Sequence[str] | None = None,
) -> Controls:
    """Scores the best constant reports, and random training reports, on the test references.

    The constant reports are chosen on the validation references.
    """
    reports = best_constant_reports(scorer, training_reports, val_references)
    # Any constant report has these, so they need no search.
    constant = Control(
        {"findings_lift": 0.0, "distinct_share": 1 / max(len(test_references), 1)}, {}
    )
    for report in dict.fromkeys(reports.values()):
        won = [metric for metric, best in reports.items() if best == report]
        statistics = scorer.statistics(
            [report] * len(test_references), test_references, groups=groups, slow=won
        )
        metrics = statistics.metrics()
        bounds = intervals(statistics)
        constant.metrics.update({name: metrics[name] for name in won if name in metrics})
        constant.intervals.update({name: bounds[name] for name in won if name in bounds})
    drawn = random_reports(training_reports, len(test_references))
    statistics = scorer.statistics(drawn, test_references, groups=groups)
    random = Control(statistics.metrics(), intervals(statistics))
    return Controls(constant, random, reports, scorer.signature)


def best_constant_reports(
    scorer: Scorer, training_reports: Sequence[str], val_references: Sequence[str]
) -> dict[str, str]:
    """Returns for each metric the training report that scores best if written for every image.

    They are scored on validation, and ties go to the commoner report. Without Java there is none
    for METEOR.
    """
    candidates = _shortlist(training_reports)
    scores = constant_language_scores(
        [clean_report(text) for text in candidates], scorer.scored_references(val_references)
    )
    expected = scorer.observations(val_references)[scorer.readable(val_references)]
    scores |= _constant_clinical_scores(scorer.observations(candidates), expected)
    best = {name: candidates[scores[name].argmax()] for name in CONSTANT_METRICS if name in scores}
    ranks = np.argsort(-scores["meteor_estimate"], kind="stable")[:METEOR_FINALISTS]
    sample = _in_hash_order(_with_text(val_references))[:METEOR_REFERENCES]
    meteors = {}
    for report in (candidates[rank] for rank in ranks):
        metrics = scorer.statistics([report] * len(sample), sample, slow=["meteor"]).metrics()
        if "meteor" not in metrics:
            return best
        meteors[report] = metrics["meteor"]
    return best | {"meteor": max(meteors, key=meteors.__getitem__)}


def random_reports(training_reports: Sequence[str], count: int) -> list[str]:
    """Draws `count` training reports with replacement, the same ones on every call."""
    reports = _with_text(training_reports)
    return [reports[row] for row in np.random.default_rng(0).integers(len(reports), size=count)]


def score_shuffled(
    scorer: Scorer,
    predictions: Sequence[str],
    references: Sequence[str],
    groups: Sequence[str] | None = None,
) -> Scores:
    """Scores the predictions in one fixed random order, as if the images had been shuffled.

    A report depends on its image alone, so nothing has to be generated again.
    """
    order = np.random.default_rng(0).permutation(len(predictions))
    return scorer.score([predictions[row] for row in order], references, groups=groups)


def _shortlist(training_reports: Sequence[str]) -> list[str]:
    """Returns the training reports to try as the constant report, commonest first.

    It takes the commonest, which suit the language metrics, the longest, which suit recall, and a
    sample of the rest.
    """
    counts = Counter(_with_text(training_reports))
    shuffled = _in_hash_order(list(counts))
    commonest = sorted(shuffled, key=counts.__getitem__, reverse=True)
    longest = sorted(shuffled, key=len, reverse=True)
    ranked = dict.fromkeys([*commonest[:COMMONEST], *longest[:LONGEST], *shuffled])
    return sorted(list(ranked)[: COMMONEST + LONGEST + SAMPLED], key=lambda text: -counts[text])


def _in_hash_order(texts: list[str]) -> list[str]:
    """Shuffles the texts in a way that does not depend on the order in which they came."""
    return sorted(texts, key=lambda text: (zlib.crc32(text.encode(errors="replace")), text))


def _with_text(reports: Sequence[str]) -> list[str]:
    """Returns the reports that are not missing. Raises InputError if there are none."""
    if kept := [report for report in reports if not is_missing(report)]:
        return kept
    raise InputError("The controls need reports to draw on, and none has any text.")


def _constant_clinical_scores(stated: Flags, expected: Flags) -> dict[str, Floats]:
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

    The texts must be cleaned. All the scores are exact except `meteor_estimate`, but they only
    choose a report, which is then scored like any model. pycocoevalcap would take minutes over all
    the pairs, so this indexes the references once.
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

    def _norm(self, ngrams: dict[tuple[str, ...], int]) -> Floats:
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
