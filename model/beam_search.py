"""Batched beam search over a key/value cache.

Shapes: B reports still being written, K beams, T tokens so far, V vocabulary.
"""

import torch
from torch import Tensor

from medcycle.model.decoder import Decoder
from medcycle.model.layers import Vectors
from medcycle.model.tokens import END, PAD, START


@torch.no_grad()
def beam_search(decoder: Decoder, memory: Vectors, beams: int, max_tokens: int) -> list[list[int]]:
    """For each memory, the tokens with the highest summed log-probability that the beams find.

    A beam that has ended keeps its place and its score. Scores only fall, so a report is final as
    soon as its best beam has ended, and it then leaves the batch. As in training, a report holds
    at most max_tokens - 1 words.
    """
    count, device = len(memory.mask), memory.mask.device
    cache = decoder.start(memory)
    reports: list[list[int]] = [[] for _ in range(count)]
    origin = torch.arange(count, device=device)  # [B]
    tokens = torch.full((count, beams, 1), START, device=device)  # [B, K, T]
    scores = torch.full((count, beams), -torch.inf, device=device)  # [B, K]
    scores[:, 0] = 0  # the beams start alike, so only one may branch

    for length in range(1, max_tokens):
        last = tokens[:, :, -1]
        logits = decoder(last.reshape(-1, 1), cache).view(len(origin), beams, -1)
        totals = scores[:, :, None] + _next_token_scores(logits, ended=last == END)  # [B, K, V]
        scores, chosen = totals.flatten(1).topk(beams)
        parents, words = chosen // totals.shape[-1], chosen % totals.shape[-1]  # [B, K]
        rows = torch.arange(len(origin), device=device)[:, None] * beams + parents
        tokens = torch.cat([tokens.flatten(0, 1)[rows], words[:, :, None]], dim=-1)

        done = (words[:, 0] == END) | (length == max_tokens - 1)
        if done.any():
            for i, best in zip(origin[done].tolist(), tokens[done, 0, 1:].tolist(), strict=True):
                reports[i] = [token for token in best if token != END]
            if done.all():
                break
            origin, tokens, scores, rows = (x[~done] for x in (origin, tokens, scores, rows))
            cache.keep_reports(~done)
        cache.keep_beams(rows.flatten())
    return reports


def _next_token_scores(logits: Tensor, ended: Tensor) -> Tensor:
    scores = logits.float().log_softmax(-1)
    scores[..., PAD] = scores[..., START] = -torch.inf
    end_again = torch.full_like(scores[0, 0], -torch.inf)
    end_again[END] = 0
    return torch.where(ended[..., None], end_again, scores)
