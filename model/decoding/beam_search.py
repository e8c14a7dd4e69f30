"""Batched beam search over a key/value cache.

Shapes: B reports still being written, K beams, T tokens so far, V vocabulary.
"""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from medcycle.model.decoding.decoder import Constraint
from medcycle.model.decoding.editing import Bans
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.tokens import END, PAD, START

if TYPE_CHECKING:
    from medcycle.model.decoding.transformer import TransformerDecoder

BAN = 1e4  # a banned token's penalty. It is finite, so tokens keep their order if all are banned


@torch.no_grad()
def beam_search(
    decoder: "TransformerDecoder",
    memory: Vectors,
    beams: int,
    length_penalty: float = 0,
    constraint: Constraint | None = None,
    bans: Bans | None = None,
) -> list[list[int]]:
    """Returns, for each row of the memory, the tokens of the best report that the beams find.

    A beam's score is its summed log-probability, divided by its length to the power
    `length_penalty`. A beam that has ended keeps its place and its score. Without a penalty scores
    only fall, so a report is final as soon as its best beam has ended; with one, when all have. It
    then leaves the batch. As in training, a report holds at most max_tokens - 1 words.
    """
    count = len(memory.mask)
    device = memory.mask.device
    cache = decoder.start(memory)
    reports: list[list[int]] = [[] for _ in range(count)]
    origin = torch.arange(count, device=device)  # [B], the rows still being written
    tokens = torch.full((count, beams, 1), START, device=device)  # [B, K, T]
    scores = torch.full((count, beams), -torch.inf, device=device)  # [B, K]
    scores[:, 0] = 0  # the beams start alike, so only one may branch

    for length in range(1, decoder.max_tokens):
        last = tokens[:, :, -1]
        logits = decoder(last.reshape(-1, 1), cache).view(len(origin), beams, -1)
        if constraint:
            logits = constraint(logits, tokens, origin)
        banned = bans(logits, tokens) if bans else None
        totals = scores[:, :, None] + next_token_scores(logits, banned, last == END)  # [B, K, V]
        ranked = totals
        if length_penalty:
            sizes = (tokens != END).sum(dim=-1)  # START stands in for the next token, or for END
            ranked = totals / sizes[:, :, None] ** length_penalty
        chosen = ranked.flatten(1).topk(beams).indices
        scores = totals.flatten(1).gather(1, chosen)
        parents, words = chosen // totals.shape[-1], chosen % totals.shape[-1]  # [B, K]
        rows = torch.arange(len(origin), device=device)[:, None] * beams + parents
        tokens = torch.cat([tokens.flatten(0, 1)[rows], words[:, :, None]], dim=-1)

        ended = (words == END).all(dim=1) if length_penalty else words[:, 0] == END
        done = ended | (length == decoder.max_tokens - 1)
        if done.any():
            for i, best in zip(origin[done].tolist(), tokens[done, 0, 1:].tolist(), strict=True):
                reports[i] = [token for token in best if token != END]
            if done.all():
                break
            origin, tokens, scores, rows = (x[~done] for x in (origin, tokens, scores, rows))
            cache.keep_reports(~done)
        cache.keep_beams(rows.flatten())
    return reports


def next_token_scores(logits: Tensor, banned: Tensor | None, ended: Tensor) -> Tensor:
    """Turns logits [B, K, V] into log-probabilities, with a penalty on the banned tokens.

    A beam that has `ended` [B, K] can only repeat END, at no cost.
    """
    scores = logits.float().log_softmax(-1)
    if banned is not None:  # after the softmax, or a beam would gain by heading for a banned word
        scores -= BAN * banned
    scores[..., PAD] = scores[..., START] = -torch.inf
    end_again = torch.full_like(scores[0, 0], -torch.inf)
    end_again[END] = 0
    return torch.where(ended[..., None], end_again, scores)
