"""Edits a decoder's sentences so that they agree with the cues."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from medcycle.model.compose.editor import content, stock_sentences
from medcycle.model.compose.sentences import names_a_detail, rules_out
from medcycle.model.decoding.decoder import drop_sentences
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import FINDINGS, NEGATIVE, POSITIVE
from medcycle.model.medcycle.config import CuedGenerateSettings
from medcycle.model.scoring.defects import has_contradiction


def edit_to_cues(
    sentences: list[str], cues: Mapping[str, Mapping[str, str]], settings: CuedGenerateSettings
) -> list[str]:
    """Drops the sentences that disagree with the cues, and adds stock ones for unstated findings.

    `cues` holds each finding's predicted size, side and site. The settings turn each edit on.
    """
    wordings = {finding: stock_sentences(finding, details) for finding, details in cues.items()}
    stock = {finding: f"{own[0]} ." for finding, own in wordings.items()}
    if settings.state_cued:
        allowed = {content(wording) for own in wordings.values() for wording in own}
        sentences = [
            sentence
            for sentence in sentences
            if content(sentence.removesuffix(" .")) in allowed or _is_plainly_normal(sentence)
        ]
    if settings.drop_contradictions:
        sentences = [
            sentence
            for sentence in sentences
            if _findings(sentence, POSITIVE) <= stock.keys()
            and _findings(sentence, NEGATIVE).isdisjoint(stock)
            and not rules_out(sentence.removesuffix(" ."), cues)
            and not has_contradiction(" ".join([*stock.values(), sentence]))
        ]
    sentences = drop_sentences(sentences, settings)
    if not settings.state_cued:
        return sentences
    stated = {finding for sentence in sentences for finding in _findings(sentence, POSITIVE)}
    return [stock[finding] for finding in cues if finding not in stated] + sentences


@lru_cache(maxsize=2**14)
def _is_plainly_normal(sentence: str) -> bool:
    """Tells whether a sentence states only what is normal, and names no side, site or size.

    A cue token carries no such detail, so the decoder could only have made one up.
    """
    no_finding, *findings = load_labeller().label([sentence])[0] == POSITIVE
    return no_finding and not any(findings) and not names_a_detail(sentence)


@lru_cache(maxsize=2**14)
def _findings(sentence: str, label: int) -> frozenset[str]:
    """Returns the findings to which the built-in labeller gives this label in the sentence."""
    (labels,) = load_labeller().label([sentence])[:, 1:]
    return frozenset(np.array(FINDINGS)[labels == label].tolist())
