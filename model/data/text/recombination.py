"""Makes many training reports out of the sentences of a few. It is not in the paper.

A decoder that learns from few reports learns their normal sentences, and takes a finding for part
of the one report that has it. Here each finding's sentence turns up in many reports, and the
report encoder's copy of a report is unreliable in all else. Only the findings are then worth
encoding.

The constants were chosen on the validation splits of IU X-ray and the phantom set.
"""

import random
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from medcycle.model.data.text.vocabulary import sentences_of
from medcycle.model.labels import load_labeller
from medcycle.model.labels.phrases import builtin_phrases
from medcycle.model.labels.schema import POSITIVE
from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.scoring.defects import Stance, has_placeholder, has_prior, stance

SWAPPED_SHARE = 0.7  # of the reports get the findings of other reports in place of their own
SWAPPED_IN = (1, 1, 2, 3)  # how many sentences those get, drawn evenly from this
RARITY_POWER = 0.25  # how much the sentences of rare findings are favoured
UNPLAIN_WEIGHT = 0.3  # of a sentence with a comparison or a placeholder
KEPT_SHARE = 0.4  # of a report's normal sentences stay in the encoder's copy
STRAYS = (0, 1, 2, 3, 4)  # how many normal sentences of other reports that copy gains


class ReportSentence(NamedTuple):
    """A cleaned sentence of a training report, with what it says."""

    text: str
    tokens: int
    findings: frozenset[int]  # those of the 13 that it states
    is_normal: bool  # it states nothing abnormal, not even a hedge or a finding beyond the 13
    stance: Stance

    def fits(self, others: Sequence["ReportSentence"]) -> bool:
        """Returns whether it neither contradicts one of the others nor states its finding."""
        return not any(
            self.findings & other.findings or self.stance.contradicts(other.stance)
            for other in others
        )


class Recombiner:
    """Draws new reports from the sentences of the training reports."""

    def __init__(self, reports: Sequence[str], max_tokens: int) -> None:
        split = [sentences_of(clean_report(report)) for report in reports]
        known = _read(list(dict.fromkeys(text for texts in split for text in texts)))
        self._reports = [[known[text] for text in texts] for texts in split]
        self._stating = [one for report in self._reports for one in report if one.findings]
        self._normal = [one for one in known.values() if one.is_normal]
        self._weights = list(accumulate(_weights(self._stating)))
        # A few findings must not be put into most reports, or the model would state them always.
        self._swapped_share = min(SWAPPED_SHARE, 2 * len(self._stating) / len(reports))
        self._max_tokens = max_tokens
        self._random = random.Random(0)

    def draw(self, count: int) -> dict[str, list[str]]:
        """Returns `count` new reports, and each one's noisy copy. It starts from each in turn.

        If no sentence states a finding, the reports stay as they are.
        """
        reports = [self._reports[number % len(self._reports)] for number in range(count)]
        copies = reports
        if self._stating:
            reports = [self._fitted(self._with_other_findings(one)) for one in reports]
            copies = [self._with_gaps(self._with_strays(one)) for one in reports]
        return {"reports": [*map(_text, reports)], "copies": [*map(_text, copies)]}

    def _with_other_findings(self, report: list[ReportSentence]) -> list[ReportSentence]:
        """Mostly swaps the report's findings for others. Either way, the findings come first.

        A search that had begun with a normal sentence would seldom come back to a finding.
        """
        stating = [one for one in report if one.findings]
        rest = [one for one in report if not one.findings]
        if self._random.random() >= self._swapped_share:
            return stating + rest
        count = self._random.choice(SWAPPED_IN)
        stating = []
        for one in self._random.choices(self._stating, cum_weights=self._weights, k=count):
            if one.fits(stating):
                stating.append(one)
        return stating + [one for one in rest if one.fits(stating)]

    def _fitted(self, report: list[ReportSentence]) -> list[ReportSentence]:
        """Drops whole sentences from the end, so that no report is learned with half of one."""
        ends = accumulate(one.tokens for one in report)
        return report[: sum(end < self._max_tokens for end in ends) or 1]

    def _with_strays(self, report: list[ReportSentence]) -> list[ReportSentence]:
        """Keeps the report's findings, loses and gains normal sentences, and shuffles them all."""
        draw = self._random
        kept = [one for one in report if not one.is_normal or draw.random() < KEPT_SHARE]
        strays = draw.choices(self._normal, k=draw.choice(STRAYS)) if self._normal else []
        copy = self._fitted((kept or report[:1]) + [one for one in strays if one.fits(kept)])
        draw.shuffle(copy)
        return copy

    def _with_gaps(self, report: list[ReportSentence]) -> list[ReportSentence]:
        """Drops a random share of the words that bear on no finding.

        The encoder would else know a finding by the wording around it, which other reports and
        pseudo-reports do not share.
        """
        share = self._random.random()

        def kept(text: str) -> list[str]:
            return [w for w in text.split() if _matters(w) or self._random.random() >= share]

        return [one._replace(text=" ".join(kept(one.text))) for one in report]


@cache
def _matters(word: str) -> bool:
    """Returns whether a word is a full stop, a side, or in any phrase that the labeller reads."""
    return word in (".", "left", "right") or builtin_phrases().knows(word)


def _read(texts: list[str]) -> dict[str, ReportSentence]:
    """Labels distinct sentences, and returns them by their text."""
    sentences = {}
    for text, row in zip(texts, load_labeller().label(texts) == POSITIVE, strict=True):
        findings = frozenset(np.flatnonzero(row[1:]).tolist())  # column 0 is No Finding
        is_normal = row[0] and not findings
        sentences[text] = ReportSentence(text, len(text.split()), findings, is_normal, stance(text))
    return sentences


def _weights(stating: Sequence[ReportSentence]) -> list[float]:
    """Favours the sentences that are short, plain and about a rare finding."""
    counts = Counter(finding for one in stating for finding in one.findings)
    return [
        min(counts[finding] for finding in one.findings) ** -RARITY_POWER
        * (UNPLAIN_WEIGHT if has_prior(one.text) or has_placeholder(one.text) else 1)
        / one.tokens
        for one in stating
    ]


def _text(report: Sequence[ReportSentence]) -> str:
    return " ".join(one.text for one in report)
