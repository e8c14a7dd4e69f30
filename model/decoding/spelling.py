"""Spells the vocabulary's words in the pieces of a pretrained model's tokenizer.

A method deals in *words*: the vocabulary's ids, with the reserved ones before them and any spare
ones after. A pretrained decoder writes *pieces*, which are numbered here: first one for each
reserved or spare word, and then those of the tokenizer that some word needs. That is a few
thousand in place of 50,000 or more, and every report consists of known words.

Shapes: B reports, K beams, T pieces so far, W words, L pieces of the longest word, V pieces.
"""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from medcycle.model.networks.tokens import END, PAD, RESERVED

NO_PIECE = -1
# Takes the words so far [B, K, words], padded on the left. Marks [B, K, W] what may come next.
WordRule = Callable[[Tensor], Tensor]


class Spelling:
    """Turns words into pieces and back, and tells which pieces may come next."""

    def __init__(self, spelled: Sequence[Sequence[int]], spare: int) -> None:
        """`spelled` holds the tokenizer's ids for each word of the vocabulary."""
        self.own = len(RESERVED) + spare  # so many pieces are not the tokenizer's
        # A piece gets a second number if it both begins words and continues them.
        numbers: dict[tuple[int, bool], int] = {}
        words = [
            [
                numbers.setdefault((id_, n == 0), self.own + len(numbers))
                for n, id_ in enumerate(ids)
            ]
            for ids in spelled
        ]
        alone = [[piece] for piece in range(self.own)]
        self.pieces = [*alone[: len(RESERVED)], *words, *alone[len(RESERVED) :]]  # by word
        self.tokenizers = [id_ for id_, _ in numbers]
        self.begins = [True] * self.own + [begins for _, begins in numbers]
        self._word = {tuple(pieces): word for word, pieces in enumerate(self.pieces)}
        self.longest = max(map(len, self.pieces))
        self._table = torch.tensor([self._padded(one) for one in self.pieces], device="cpu")

    def _padded(self, pieces: Sequence[int]) -> list[int]:
        return [*pieces, *[NO_PIECE] * (self.longest + 1 - len(pieces))][: self.longest + 1]

    def spell(self, words: Iterable[int]) -> list[int]:
        return [piece for word in words for piece in self.pieces[word]]

    def read(self, pieces: Iterable[int]) -> list[int]:
        """Returns the words that these pieces spell, without a last one that is unfinished."""
        return [self._word[group] for group in self._groups(pieces) if group in self._word]

    def _groups(self, pieces: Iterable[int]) -> list[tuple[int, ...]]:
        groups: list[tuple[int, ...]] = []
        for piece in pieces:
            if self.begins[piece] or not groups:
                groups.append((piece,))
            else:
                groups[-1] += (piece,)
        return groups

    def allowed(self, tokens: Tensor, rule: WordRule) -> Tensor:
        """Marks [B, K, V] the pieces that may follow [B, K, T].

        A piece must continue a word that the rule allows, or begin one after such a word is whole.
        """
        beams = tokens.shape[:2]
        device = tokens.device
        groups = [self._groups(row) for row in tokens.flatten(0, 1).tolist()]
        longest = max(map(len, groups))
        rows = [
            [PAD] * (1 + longest - len(own)) + [self._word.get(g, PAD) for g in own]
            for own in groups
        ]
        words = torch.tensor(rows, device=device).unflatten(0, beams)  # the last may be unfinished
        begun = torch.tensor([self._padded(own[-1]) for own in groups], device=device)
        table = self._table.to(device)  # [W, L + 1]

        depth = (begun != NO_PIECE).sum(dim=1).clamp(max=self.longest)
        fits = ((table == begun[:, None]) | (begun[:, None] == NO_PIECE)).all(dim=-1)  # [B * K, W]
        candidates = fits & rule(words[..., :-1]).flatten(0, 1)
        candidates |= fits & (begun[:, :1] < self.own)  # START was never chosen by the rule
        following = table.T[depth]  # [B * K, W]
        is_whole = (candidates & (following == NO_PIECE)).any(dim=1, keepdim=True)
        beginning = rule(words).flatten(0, 1) & is_whole

        counts = torch.zeros(len(groups), len(self.begins) + 1, dtype=torch.int, device=device)
        counts.scatter_add_(1, following + 1, candidates.int())
        counts.scatter_add_(1, table[:, 0].expand_as(beginning) + 1, beginning.int())
        allowed = counts[:, 1:] > 0
        allowed[:, END] |= ~allowed.any(dim=1)  # a beam at a dead end stops
        return allowed.unflatten(0, beams)
