"""Words to token ids and back."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from medcycle.errors import InputError
from medcycle.model.networks.tokens import END, PAD, RESERVED, UNKNOWN
from medcycle.model.scoring.cleaning import clean_report


class Vocabulary:
    def __init__(self, words: Iterable[str]) -> None:
        self.words = tuple(words)
        self._tokens = (*RESERVED, *self.words)
        self._ids = {word: i for i, word in enumerate(self.words, len(RESERVED))}

    @classmethod
    def from_counts(cls, counts: Counter[str], min_count: int) -> "Vocabulary":
        words = sorted(w for w, count in counts.items() if count >= min_count and w not in RESERVED)
        if not words:
            raise InputError(
                f"No word occurs {min_count} times in the training reports. Lower text.min_count."
            )
        return cls(words)

    def __len__(self) -> int:
        return len(self._tokens)

    def encode(self, reports: Sequence[str], max_tokens: int) -> NDArray[np.int32]:
        """[reports, max_tokens]: each report's words, cut if need be, the end marker, padding."""
        rows = (self.ids(clean_report(report).split()) for report in reports)
        return padded(rows, len(reports), max_tokens)

    def ids(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in words]

    def decode(self, tokens: Iterable[int]) -> str:
        return " ".join(self._tokens[token] for token in tokens)


# Turns reports into [reports, max_tokens], as `Vocabulary.encode` does. A method may have its own.
TextEncoder = Callable[[Vocabulary, Sequence[str], int], NDArray[np.int32]]


def padded(rows: Iterable[list[int]], count: int, max_tokens: int) -> NDArray[np.int32]:
    tokens = np.full((count, max_tokens), PAD, dtype=np.int32)
    for row, ids in zip(tokens, rows, strict=True):
        kept = ids[: max_tokens - 1]
        row[: len(kept) + 1] = [*kept, END]
    return tokens


def sentences_of(report: str) -> list[str]:
    """Of a cleaned or generated report, each with its full stop. The last may be cut short."""
    return re.split(r"(?<= \.) ", report) if report else []
