"""Maps words to token ids and back."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from medcycle.errors import InputError
from medcycle.model.networks.tokens import END, PAD, RESERVED, UNKNOWN
from medcycle.model.scoring.cleaning import clean_report


class Vocabulary:
    """The words that a model knows. Their ids follow those of the reserved tokens."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = tuple(words)
        self._tokens = (*RESERVED, *self.words)
        self._ids = {word: i for i, word in enumerate(self.words, len(RESERVED))}

    @classmethod
    def from_counts(
        cls, counts: Counter[str], min_count: int, known: Sequence[str] = ()
    ) -> "Vocabulary":
        """Makes a vocabulary of `known` words, then of those that occur often enough, sorted."""
        words = sorted(w for w, count in counts.items() if count >= min_count and w not in RESERVED)
        if not (words or known):
            raise InputError(
                f"No word occurs {min_count} times in the training reports. Lower text.min_count."
            )
        return cls(dict.fromkeys([*known, *words]))

    def __len__(self) -> int:
        return len(self._tokens)

    def encode(self, reports: Sequence[str], max_tokens: int) -> NDArray[np.int32]:
        """Cleans reports and returns their tokens as padded rows, [reports, max_tokens]."""
        rows = (self.ids(clean_report(report).split()) for report in reports)
        return padded(rows, len(reports), max_tokens)

    def ids(self, words: Iterable[str]) -> list[int]:
        """Returns each word's id, which is UNKNOWN for a word outside the vocabulary."""
        return [self._ids.get(word, UNKNOWN) for word in words]

    def decode(self, tokens: Iterable[int]) -> str:
        """Returns the tokens' words, joined by spaces."""
        return " ".join(self._tokens[token] for token in tokens)


# Turns reports into [reports, max_tokens], as `Vocabulary.encode` does. A method may have its own.
TextEncoder = Callable[[Vocabulary, Sequence[str], int], NDArray[np.int32]]


def padded(rows: Iterable[list[int]], count: int, max_tokens: int) -> NDArray[np.int32]:
    """Returns [count, max_tokens]: each row's ids, cut if need be, then END, then padding."""
    tokens = np.full((count, max_tokens), PAD, dtype=np.int32)
    for row, ids in zip(tokens, rows, strict=True):
        kept = ids[: max_tokens - 1]
        row[: len(kept) + 1] = [*kept, END]
    return tokens


def sentences_of(report: str) -> list[str]:
    """Splits a cleaned or generated report into sentences, each with its full stop.

    The last one may have been cut short, and then has none.
    """
    return re.split(r"(?<= \.) ", report) if report else []
