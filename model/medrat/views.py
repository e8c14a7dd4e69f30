"""A report's second view: its sentences in another order.

Shapes: B batch, T tokens.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from medcycle.model.data.streams import PaddedTokens


@dataclass(frozen=True)
class ShuffledSentences:
    reports: PaddedTokens
    stop: int  # the full stop's token

    def __len__(self) -> int:
        return len(self.reports)

    def __getitem__(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """What follows the last full stop stays in its place. The batch's rows seed the order, so
        it varies with the shuffle, and a resumed trial sees the same."""
        tokens = self.reports[rows]
        stops = tokens == self.stop
        sentence = stops.cumsum(axis=1) - stops  # [B, T]: the number of each token's
        drawn = np.random.default_rng(rows).random(tokens.shape)
        place = np.take_along_axis(drawn, sentence, axis=1)
        place[sentence == stops.sum(axis=1, keepdims=True)] = 1
        return np.take_along_axis(tokens, place.argsort(axis=1, kind="stable"), axis=1)
