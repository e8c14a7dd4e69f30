"""With `text.cues`, a classifier decides which findings a report states. The decoder words them.

Left to itself a beam search seldom states one: a finding has many wordings and is rarely more
likely than not, so the usual normal report wins.

Shapes: B reports, K beams, T tokens so far, V words and cues.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from medcycle.model.data.vocabulary import Vocabulary
from medcycle.model.networks.tokens import END, START


@dataclass(frozen=True)
class Outlines:
    wanted: Tensor  # [B, 13], True for the findings to state
    vocabulary: Vocabulary

    def enforce(self, logits: Tensor, tokens: Tensor, rows: Tensor) -> Tensor:
        """logits [B, K, V] for what follows tokens [B, K, T], which are these rows' beams.

        Each sentence begins with the next wanted cue. When none is left, the decoder is free.
        """
        first, (stop,) = len(self.vocabulary), self.vocabulary.ids(["."])
        cues = torch.arange(first, logits.shape[-1], device=logits.device)
        left = self.wanted[rows, None] & (tokens[..., None] != cues).all(dim=2)  # [B, K, 13]
        pending, last = left.any(dim=-1), tokens[..., -1]
        free = F.pad(logits[..., :first], (0, len(cues)), value=-torch.inf)
        free[..., END].masked_fill_(pending, -torch.inf)
        following = first + left.byte().argmax(dim=-1, keepdim=True)
        forced = torch.full_like(logits, -torch.inf).scatter(-1, following, 0.0)
        due = pending & ((last == START) | (last == stop))
        return torch.where(due[..., None], forced, free)
