"""Per-report counts and scores from pycocoevalcap and sacreBLEU. N is the number of reports."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from sacrebleu.metrics import BLEU

from medcycle.model.scoring.corpus import Floats


def bleu_counts(predictions: Sequence[str], references: Sequence[str]) -> Floats:
    """Returns BLEU's lengths and n-gram counts for each pair of cleaned texts: [N, BLEU_COUNTS]."""
    rows = []
    for prediction, reference in zip(predictions, references, strict=True):
        counts = cook_test(prediction, _reference_ngrams(reference), eff="closest")
        rows.append([counts["testlen"], counts["reflen"], *counts["correct"], *counts["guess"]])
    return np.array(rows, dtype=float)


def rouge_scores(predictions: Sequence[str], references: Sequence[str]) -> Floats:
    """Returns the ROUGE-L of each pair of cleaned texts, as [N]."""
    pairs = list(zip(predictions, references, strict=True))
    scores = {pair: _rouge(*pair) for pair in set(pairs)}
    return np.array([scores[pair] for pair in pairs])


def _rouge(prediction: str, reference: str) -> float:
    """Returns one pair's ROUGE-L. It equals pycocoevalcap's, and is quicker on long reports."""
    written, wanted = prediction.split(" "), reference.split(" ")
    common = _longest_common_subsequence(written, wanted)
    # pycocoevalcap gives an empty prediction full marks against an empty reference.
    if not (prediction and common):
        return 0.0
    precision = common / len(written)
    recall = common / len(wanted)
    weight = Rouge().beta ** 2
    return (1 + weight) * precision * recall / (recall + weight * precision)


def _longest_common_subsequence(first: list[str], second: list[str]) -> int:
    """Returns the length of the longest subsequence that two lists of words share.

    It keeps one row of the usual dynamic-programming table, as the bits of an integer.
    """
    places = dict.fromkeys(first, 0)
    for place, word in enumerate(second):
        if word in places:
            places[word] |= 1 << place
    row = full = (1 << len(second)) - 1
    for word in first:
        matches = row & places[word]
        row = ((row + matches) | (row ^ matches)) & full
    return len(second) - row.bit_count()


def cider_scores(predictions: Sequence[str], references: Sequence[str]) -> Floats:
    """Returns the CIDEr of each pair of cleaned texts, as [N].

    N-grams are weighted by their rarity among these references.
    """
    _, scores = Cider().compute_score(
        {row: [text] for row, text in enumerate(references)},
        {row: [text] for row, text in enumerate(predictions)},
    )
    return scores


def sacrebleu_counts(predictions: Sequence[str], references: Sequence[str]) -> Floats:
    """Returns sacreBLEU's lengths and n-gram counts for each pair, as [N, BLEU_COUNTS].

    The texts must not be cleaned, since sacreBLEU has its own tokenizer.
    """
    # `effective_order` changes no count. Without it, every sentence logs a warning.
    metric = BLEU(lowercase=True, effective_order=True)
    rows = []
    for prediction, reference in zip(predictions, references, strict=True):
        score = metric.sentence_score(" ".join(prediction.split()), [" ".join(reference.split())])
        rows.append([score.sys_len, score.ref_len, *score.counts, *score.totals])
    return np.array(rows, dtype=float)


def sacrebleu_signature() -> str:
    """Returns sacreBLEU's own signature for the options used here."""
    return str(BLEU(lowercase=True, references=[["one reference"]]).get_signature())


@lru_cache(maxsize=8192)  # MIMIC-CXR's validation and test splits together
def _reference_ngrams(reference: str) -> Any:
    """Returns a reference's length and n-gram counts, in pycocoevalcap's form."""
    return cook_refs([reference])
