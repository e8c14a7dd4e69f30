"""Keeps defects out of a report, by banning tokens in the search and dropping sentences after it.

The rules are those of the defect metrics. They are imported only when a setting asks for them, so
that a search needs nothing but torch.

Shapes: B reports, K beams, T tokens so far, V token ids.
"""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from medcycle.model.config.trial import GenerateSettings
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.networks.tokens import UNKNOWN

# Takes logits [B, K, V] and the tokens so far [B, K, T]. Marks [B, K, V] what may not come next.
Bans = Callable[[Tensor, Tensor], Tensor]


def token_bans(
    vocabulary: Vocabulary, settings: GenerateSettings, device: torch.device
) -> Bans | None:
    """Returns a function that bans placeholders and repeated n-grams, if the settings ask."""
    if not (settings.ban_placeholders or settings.ban_ngrams):
        return None
    placeholders = []
    if settings.ban_placeholders:
        from medcycle.model.scoring.defects import has_placeholder

        placeholders = [UNKNOWN, *vocabulary.ids(filter(has_placeholder, vocabulary.words))]
    never = torch.tensor(placeholders, dtype=torch.long, device=device)
    n = settings.ban_ngrams

    def banned(logits: Tensor, tokens: Tensor) -> Tensor:
        counts = torch.zeros_like(logits, dtype=torch.int)
        if 0 < n <= tokens.shape[-1]:
            ngrams = tokens.unfold(-1, n, 1)  # [B, K, n-grams, n]
            # An n-gram that starts with the last n - 1 tokens bans its own last token.
            matches = (ngrams[..., :-1] == ngrams[:, :, -1:, 1:]).all(dim=-1)
            counts.scatter_add_(-1, ngrams[..., -1], matches.int())
        return counts.index_fill_(-1, never, 1) > 0

    return banned


def drop_sentences(sentences: Iterable[str], settings: GenerateSettings) -> list[str]:
    """Returns the sentences without those that `generate.drop_*` rule out.

    Of two sentences that repeat or contradict each other, the earlier one stays.
    """
    kept: list[str] = []
    for sentence in sentences:
        # A sentence that was cut short is a repeat too, if an earlier one begins with it.
        if settings.drop_repeats and any(f"{s} ".startswith(f"{sentence} ") for s in kept):
            continue
        if settings.drop_broken or settings.drop_contradictions:
            from medcycle.model.scoring.defects import has_contradiction, is_broken

            report = " ".join([*kept, sentence])
            if settings.drop_broken and (not sentence.endswith(" .") or is_broken(report)):
                continue
            if settings.drop_contradictions and has_contradiction(report):
                continue
        kept.append(sentence)
    return kept
