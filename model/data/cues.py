"""Cues: a token for each of the 13 findings, which stands before a sentence that states it.

Not in the paper. Their ids follow the vocabulary's, in the order of `FINDINGS`.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from medcycle.model.data.vocabulary import Vocabulary, padded, sentences_of
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import FINDINGS, POSITIVE
from medcycle.model.scoring.cleaning import clean_report


def encode_cued(
    vocabulary: Vocabulary, reports: Sequence[str], max_tokens: int
) -> NDArray[np.int32]:
    """As `Vocabulary.encode`, but sentences that state findings come first, after their cues."""
    split = [sentences_of(clean_report(report)) for report in reports]
    distinct = list({sentence for sentences in split for sentence in sentences})
    stated = load_labeller().label(distinct)[:, 1:] == POSITIVE
    columns = {s: np.flatnonzero(row).tolist() for s, row in zip(distinct, stated, strict=True)}

    def ids(sentences: list[str]) -> list[int]:
        tokens = []
        for sentence in sorted(sentences, key=lambda s: min(columns[s], default=len(FINDINGS))):
            tokens += [len(vocabulary) + column for column in columns[sentence]]
            tokens += vocabulary.ids(sentence.split())
        return tokens

    return padded(map(ids, split), len(split), max_tokens)
