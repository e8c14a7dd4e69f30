"""Keeps a decoder from what no reader wants: tokens that it may not write, and sentences that are
left out afterwards. The rules are those of the defect metrics, imported late so that torch alone
can run a search.

Shapes: B reports, K beams, T tokens so far, V vocabulary.
"""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from medcycle.model.config.trial import GenerateSettings
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.networks.tokens import UNKNOWN

# Of logits [B, K, V] and tokens [B, K, T]: True [B, K, V] for what may not come next.
Bans = Callable[[Tensor, Tensor], Tensor]


def bans(vocabulary: Vocabulary, settings: GenerateSettings, device: torch.device) -> Bans | None:
    if not (settings.ban_placeholders or settings.ban_ngrams):
        return None
    from medcycle.model.scoring.defects import has_placeholder

    marks = [UNKNOWN, *vocabulary.ids(filter(has_placeholder, vocabulary.words))]
    never = torch.tensor(marks * settings.ban_placeholders, dtype=torch.long, device=device)

    def banned(logits: Tensor, tokens: Tensor) -> Tensor:
        counts, n = torch.zeros_like(logits, dtype=torch.int), settings.ban_ngrams
        if 0 < n <= tokens.shape[-1]:
            runs = tokens.unfold(-1, n, 1)  # [B, K, runs, n]
            alike = (runs[..., :-1] == runs[:, :, -1:, 1:]).all(dim=-1)
            counts.scatter_add_(-1, runs[..., -1], alike.int())
        return counts.index_fill_(-1, never, 1) > 0

    return banned


def kept(sentences: Iterable[str], settings: GenerateSettings) -> list[str]:
    """Of two sentences that do not go together, the earlier stays."""
    said: list[str] = []
    for sentence in sentences:
        report = " ".join([*said, sentence])
        # One that was cut short is a repeat too, if an earlier one begins with it.
        if settings.drop_repeats and any(f"{s} ".startswith(f"{sentence} ") for s in said):
            continue
        if settings.drop_broken or settings.drop_contradictions:
            from medcycle.model.scoring.defects import has_contradiction, is_broken

            if settings.drop_broken and (not sentence.endswith(" .") or is_broken(report)):
                continue
            if settings.drop_contradictions and has_contradiction(report):
                continue
        said.append(sentence)
    return said
