"""Makes pseudo-reports out of sentences of the training reports. This is not in the paper.

No image gets its own report: a sentence is chosen only by what the built-in labeller finds in it.
"""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from medcycle.model.data.corpus.phrases import Phrasebook
from medcycle.model.data.text.observations import Flags, Labels, as_findings
from medcycle.model.data.text.pseudo_reports import pseudo_report
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import NEGATIVE, POSITIVE, UNCERTAIN

MOST_REPORTS = 20_000  # evenly spaced, of a larger set
SENTENCE_END = re.compile(r"(?<=\.)\s+")


class Sentence(NamedTuple):
    """A sentence of a training report, with the findings that it states and denies."""

    text: str
    report: int  # the number of the report that it is from
    stated: frozenset[int]  # columns of the 13 findings
    denied: frozenset[int]


class SentenceBank:
    """The training reports' sentences that hold nothing uncertain, indexed by what they state."""

    def __init__(self, reports: Sequence[str], phrases: Phrasebook) -> None:
        sample = reports[:: len(reports) // MOST_REPORTS + 1]
        found = [
            (text, n) for n, report in enumerate(sample) for text in SENTENCE_END.split(report)
        ]
        labels = load_labeller().label([text for text, _ in found])
        self._reports: dict[int, list[Sentence]] = defaultdict(list)
        self._stating: dict[frozenset[int], list[Sentence]] = defaultdict(list)
        for (text, number), row in zip(found, labels, strict=True):
            stated = _columns(row == POSITIVE)
            denied = _columns(row == NEGATIVE)
            if not (row == UNCERTAIN).any():
                sentence = Sentence(text, number, stated, denied)
                self._reports[number].append(sentence)
                self._stating[stated].append(sentence)
        self._normal = [n for n, own in self._reports.items() if not any(s.stated for s in own)]
        self._phrases = phrases.model_copy(update={"absent": []})

    def say(self, flags: Flags | Labels, seed: str) -> str:
        """Writes a pseudo-report for one row of 14 labels.

        It takes a sentence for each finding, and sets them among the normal sentences of a report
        that gave one of them. A finding that no sentence states alone is worded from the phrases. A
        finding that is unknown is never denied.
        """
        generator = random.Random(seed)
        present = _columns(flags == 1)
        undeniable = present | _columns(np.isnan(flags))
        statements = []
        source_reports = []
        for column in sorted(present):
            fitting = self._stating.get(frozenset([column]), [])
            drawn = generator.sample(fitting, min(len(fitting), 8))
            if sentence := next((s for s in drawn if not s.denied & undeniable), None):
                statements.append(sentence.text)
                source_reports.append(sentence.report)
            else:
                alone = as_findings(np.arange(len(flags)) == column)
                statements.append(pseudo_report(alone, seed, self._phrases))
        candidates = source_reports or self._normal
        background = self._reports[generator.choice(candidates)] if candidates else []
        rest = [s.text for s in background if not s.stated and not s.denied & undeniable]
        for text in statements:
            rest.insert(generator.randint(0, len(rest)), text)
        return " ".join(f"{text.rstrip('.')}." for text in rest or self._phrases.normal[:1])


def _columns(flags: Flags) -> frozenset[int]:
    """Returns the positions of the flags that are set, apart from No Finding's."""
    return frozenset(np.flatnonzero(flags).tolist()) - {0}  # column 0 is No Finding
